"""`muzero.check_env`: plays an environment at random, and says what would hinder training."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import gymnasium as gym
import numpy as np

from muzero_envs.actions import describe_actions
from muzero_envs.base import HostEnv, Outcome, Turn, faults_of
from muzero_envs.catalogue import is_atari_id
from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.make import EnvSource, factory_for, make_host_envs, never_repeating
from muzero_envs.pettingzoo_env import is_pettingzoo
from muzero_envs.pure import random_action, random_moves

_REPLAYED_STEPS = 100


class Finding(NamedTuple):
    level: Literal["error", "warning"]  # An error stops training; a warning may spoil it.
    message: str


def check_env(env: EnvSource, steps: int = 2000) -> list[Finding]:
    """What is wrong with an id's or a factory's environment, within `steps` random steps."""
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    findings: list[Finding] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            env = env if isinstance(env, str) else never_repeating(env)
            if not (isinstance(env, str) and is_atari_id(env)):
                findings.extend(_of_the_interface(factory_for(env)()))
            with contextlib.closing(make_host_envs(env, 1)) as envs:
                findings.extend(_of_play(envs, steps))
        findings += [Finding("warning", str(warning.message)) for warning in caught]
    except (InputError, EnvironmentFault) as error:
        findings.append(Finding("error", str(error)))
    except Exception as error:  # The user's own code may raise anything.
        findings.append(Finding("error", f"It raised {type(error).__name__}: {error}"))
    return list(dict.fromkeys(findings))


def _of_the_interface(env: Any) -> Iterator[Finding]:
    """Checks single Gymnasium environments, whose faults a vector environment would disguise."""
    is_single = hasattr(env, "action_space") and not isinstance(env, gym.vector.VectorEnv)
    if not is_single or is_pettingzoo(env) or not hasattr(env, "observation_space"):
        return
    try:
        result = env.reset(seed=0, options=None)
    except TypeError as error:
        raise InputError(f"reset must take the keywords seed and options: {error}") from error
    if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
        raise InputError("reset must return (observation, info), with a dict as info.")
    vectors = describe_actions(env.action_space).get("vectors")
    observation, info = result
    rng = np.random.default_rng(0)
    for _ in range(_REPLAYED_STEPS):
        if not env.observation_space.contains(observation):
            yield Finding(
                "warning",
                f"An observation's values, shape or dtype do not fit {env.observation_space}.",
            )
        if vectors is None:
            masked = observation if isinstance(observation, dict) else {}
            legal = np.asarray((masked | info).get("action_mask", np.ones(env.action_space.n))) != 0
            action = int(random_action(legal, rng.random(())) + env.action_space.start)
        else:
            action = vectors.decode(vectors.uniform(rng.random(len(vectors.low))))
        result = env.step(action)
        if not (isinstance(result, tuple) and len(result) == 5):
            raise InputError("step must return (observation, reward, terminated, truncated, info).")
        observation, reward, terminated, truncated, info = result
        if np.ndim(reward) or reward is None:
            raise InputError(f"A reward must be one number, not {reward!r}.")
        if terminated or truncated:
            observation, info = env.reset()
    getattr(env, "close", lambda: None)()


def _of_play(envs: HostEnv, steps: int) -> Iterator[Finding]:
    rewarded = ended = varied = False
    first: list[np.ndarray] = []
    for step, (turn, outcome) in enumerate(_random_steps(envs, steps), start=1):
        for what, where in faults_of(envs.spec, turn, outcome).items():
            if where.any():
                raise InputError(f"At step {step:,} it gave {what}.")
        if step <= _REPLAYED_STEPS:
            first.append(turn.observation)
        rewarded |= outcome.reward.any()
        ended |= outcome.game_over.any()
        varied |= (turn.observation != first[0]).any()

    again = [turn.observation for turn, _ in _random_steps(envs, len(first))]
    for is_sound, message in (
        (rewarded, f"Every reward was 0 in {steps:,} random steps, so exploring may find none."),
        (ended, f"No episode ended in {steps:,} steps. max_episode_steps sets a time limit."),
        (varied, "The observation never changed, so the agent cannot tell states apart."),
        (
            np.array_equal(first, again),
            "The same seed and actions gave other observations, so runs will not repeat. "
            "Draw all randomness from the seed that reset is given.",
        ),
    ):
        if not is_sound:
            yield Finding("warning", message)


def _random_steps(envs: HostEnv, steps: int) -> Iterator[tuple[Turn, Outcome]]:
    rng, turn = np.random.default_rng(0), envs.reset(0)
    for _ in range(steps):
        outcome, following = envs.step(random_moves(envs.spec, turn.legal, rng))
        yield turn, outcome
        turn = following
