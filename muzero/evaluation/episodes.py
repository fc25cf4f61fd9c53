"""The returns of whole episodes. In a two-player game the opponent moves at random."""

import contextlib
import warnings
from collections.abc import Callable

import numpy as np

from muzero.acting.player import Player
from muzero.environments import env_source, playing_envs
from muzero_envs.base import HostEnv, Outcome, Turn, faults_of
from muzero_envs.errors import InputError, TrainingError
from muzero_envs.make import EnvSource
from muzero_envs.pure import random_action

Policy = Callable[[Turn], np.ndarray]
"""Chooses actions `[E]`, counted from 0."""
MOST_EPISODES = 10**7
_MOST_ENVS = 128


def evaluate(
    agent: Player, env: EnvSource | None = None, *, episodes: int = 100, seed: int = 0
) -> np.ndarray:
    """`[episodes]` returns with no exploration, in an id or a factory; by default the agent's."""
    if not (isinstance(episodes, int | np.integer) and 1 <= episodes <= MOST_EPISODES):
        raise InputError(f"episodes must be a whole number from 1 to {MOST_EPISODES:,}.")
    source = env_source(agent.config, env)
    envs = playing_envs(agent.config, agent.spec, source, min(episodes, _MOST_ENVS))
    with contextlib.closing(envs):
        agent.check_fits(envs)
        return episode_returns(agent.choose, envs, episodes, seed)


def episode_returns(
    policy: Policy,
    envs: HostEnv,
    episodes: int,
    seed: int,
    watch: Callable[[Outcome], None] | None = None,
) -> np.ndarray:
    """`[episodes]` undiscounted returns. The policy takes the two seats equally often.

    Each environment plays a fixed share, because the first episodes to finish are the short ones.
    `watch` is called after each step.
    """
    index = np.arange(envs.num_envs)
    left = (episodes + index[::-1]) // envs.num_envs
    seat = index % envs.spec.num_players
    running, lengths, cut = np.zeros(envs.num_envs), np.zeros(envs.num_envs, int), 0
    returns: list[float] = []
    rng = np.random.default_rng(seed)
    turn = envs.reset(seed)
    while left.any():
        ours, draws = turn.player == seat, rng.random(envs.num_envs)
        action = policy(turn)
        if not ours.all():
            action = np.where(ours, action, random_action(turn.legal, draws))
        before, (outcome, turn) = turn, envs.step(action)
        for what, where in faults_of(envs.spec, before, outcome).items():
            if where.any():
                raise TrainingError(f"In evaluation, the environment gave {what}.")
        if watch is not None:
            watch(outcome)
        running += np.where(ours, outcome.reward, -outcome.reward)
        ended = outcome.game_over
        returns.extend(running[ended & (left > 0)])
        lengths += 1
        cut += (was_cut(envs, outcome, lengths) & (left > 0)).sum()
        left = np.maximum(left - ended, 0)
        running[ended] = lengths[ended] = 0
        seat = (seat + ended) % envs.spec.num_players
    report_cut(envs, cut, episodes)
    return np.array(returns)


def was_cut(envs: HostEnv, outcome: Outcome, lengths: np.ndarray | int) -> np.ndarray:
    """`[E]` true where our default time limit has ended an episode of that many steps."""
    return outcome.truncated & ~outcome.terminated & (lengths == envs.default_limit)


def report_cut(envs: HostEnv, cut: int, episodes: int) -> None:
    """Warns of scores that only cover the beginnings of their episodes."""
    if cut:
        warnings.warn(
            f"{cut:,} of {episodes:,} scored episodes were cut short at the default limit of "
            f"{envs.default_limit:,} steps, so their scores are not whole. Set max_episode_steps.",
            stacklevel=1,
        )
