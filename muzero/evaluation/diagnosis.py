"""`muzero.diagnose`: what the learned model predicts along real trajectories, by unroll depth."""

import contextlib
import functools
import os
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from matplotlib.figure import Figure

from muzero.agent import Agent
from muzero.environments import env_source, playing_envs
from muzero.evaluation.plots import picture_path, save
from muzero.evaluation.trajectory import Episode, play_episode
from muzero.learning.targets import n_step_targets
from muzero.models.learned import LearnedModel
from muzero.networks.networks import Params
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource

MOST_DEPTH, MOST_STEPS = 200, 100_000
_CHUNK = 128
_STEPS_DRAWN = 200


class Forecast(NamedTuple):
    """Predictions of one quantity at N real states, each for the player concerned."""

    real: np.ndarray  # [N]
    predicted: np.ndarray  # [depth + 1, N]; row k saw the state k moves earlier. NaN if none was.

    @property
    def errors(self) -> np.ndarray:
        """`[depth + 1]` mean absolute errors; NaN at a depth with no prediction."""
        return np.ma.masked_invalid(np.abs(self.predicted - self.real)).mean(-1).filled(np.nan)


class Diagnosis(NamedTuple):
    rewards: Forecast  # Of the move that led to each state.
    values: Forecast  # The real one is the discounted return, bootstrapped if the episode was cut.


def diagnose(
    agent: Agent,
    env: EnvSource | None = None,
    *,
    depth: int | None = None,
    steps: int = 2000,
    seed: int = 0,
    out: str | os.PathLike[str] | None = None,
) -> Diagnosis:
    """Plays `steps` steps as in training, and unrolls the model from each along the real actions.

    Args:
        agent: one with a learned model.
        env: an id or a factory; by default the agent's.
        depth: by default twice the depth that was trained.
        steps: over as many episodes as that takes.
        seed: for the episodes.
        out: where to draw the result.
    """
    if not isinstance(agent, Agent):
        raise InputError("Only a trained agent has a learned model.")
    model, trained = agent.learned_model, agent.config.targets.unroll
    depth = 2 * trained if depth is None else depth
    if not (1 <= depth <= MOST_DEPTH and 1 <= steps <= MOST_STEPS):
        raise InputError(f"depth runs from 1 to {MOST_DEPTH}, and steps from 1 to {MOST_STEPS:,}.")
    path = None if out is None else picture_path(out)
    source, rng = env_source(agent.config, env), np.random.default_rng(seed)
    envs = playing_envs(agent.config, agent.spec, source, 1, whole_games=False)
    found = []
    with contextlib.closing(envs):
        agent.check_fits(envs)
        while steps > 0:
            episode = play_episode(agent, envs, int(rng.integers(2**31)), steps)
            steps -= len(episode.actions)
            found.append(forecasts(model, agent.params, episode, depth))
    diagnosis = jax.tree.map(lambda *parts: np.concatenate(parts, -1), *found)
    if path is not None:
        save(_draw(diagnosis, trained), path)
    return diagnosis


def forecasts(model: LearnedModel, params: Params, episode: Episode, depth: int) -> Diagnosis:
    """For the T + 1 states of an episode."""
    moves = len(episode.actions)
    chunks = []
    for first in range(0, moves + 1, _CHUNK):
        starts = np.arange(first, first + _CHUNK)
        observations = episode.observations.take(starts, 0, mode="clip")
        actions = episode.actions.take(starts + np.arange(depth)[:, None], 0, mode="clip")
        chunks.append(_imagine(model, params, observations, actions))
    rewards, values = np.concatenate(chunks, -1)

    def by_state(by_start: np.ndarray) -> np.ndarray:
        start = np.arange(moves + 1) - np.arange(depth + 1)[:, None]
        return np.where(start >= 0, np.take_along_axis(by_start, start.clip(0), 1), np.nan)

    last = 0.0 if episode.terminated else values[0, moves]
    # Padding at the front lets episodes of many lengths share one compilation.
    padding = (2 ** moves.bit_length() - moves, 0)
    returns = n_step_targets(
        np.pad(episode.rewards, padding),
        np.full(moves + padding[0] + 1, last),
        discount=model.discount,
        n=moves + padding[0],
        players=np.pad(episode.players, padding),
    )
    return Diagnosis(
        Forecast(np.append(np.nan, episode.rewards), by_state(rewards)),
        Forecast(np.append(np.asarray(returns)[-moves:], last), by_state(values)),
    )


@functools.partial(jax.jit, static_argnums=0)
def _imagine(model: LearnedModel, params: Params, observations: Array, actions: Array) -> Array:
    """`[2, depth + 1, B]` rewards and values, after each of `actions` `[depth, B]`."""

    def step(embedding: Array, action: Array) -> tuple[Array, Array]:
        output, embedding = model.step(params, None, action, embedding)
        return embedding, jnp.stack([output.reward, output.value])

    root = model.root(params, observations)
    first = jnp.stack([root.value * np.nan, root.value])
    later = lax.scan(step, root.embedding, actions)[1]
    return jnp.concatenate([first[None], later]).swapaxes(0, 1)


def _draw(diagnosis: Diagnosis, trained: int) -> Figure:
    figure = Figure(figsize=(11, 6), layout="constrained")
    panels = figure.subplots(2, 2, width_ratios=(2, 1))
    for (along, by_depth), name, forecast in zip(
        panels, ("reward", "value"), diagnosis, strict=True
    ):
        deepest = len(forecast.predicted) - 1
        along.plot(forecast.real[:_STEPS_DRAWN], color="black", linewidth=2, label="real")
        for depth in sorted({int(name == "reward"), min(trained, deepest), deepest}):
            along.plot(forecast.predicted[depth, :_STEPS_DRAWN], lw=1, label=f"depth {depth}")
        along.set(xlabel="state, over the first episodes", ylabel=name)
        by_depth.plot(forecast.errors, "o-", label="the model")
        constant = np.nanmean(np.abs(forecast.real - np.nanmedian(forecast.real)))
        by_depth.axhline(constant, color="grey", linestyle="--", label="the best constant")
        by_depth.axvline(trained, color="grey", linestyle=":", label="depth trained")
        by_depth.set(xlabel="unroll depth", ylabel=f"mean absolute {name} error", ylim=(0, None))
        for axes in (along, by_depth):
            axes.grid(alpha=0.3)
            axes.legend(fontsize="small")
    return figure
