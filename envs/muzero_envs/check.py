"""`muzero.check_env`: plays an environment at random, and says what would hinder training.

It plays through the adapters that training uses, so the two accept the same environments.
"""

import contextlib
import pickle
import random
import warnings
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
import pydantic

from muzero_envs.base import HostEnv, Outcome, Simulator, Turn, faults_of
from muzero_envs.copies import Copies
from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.gymnasium_env import GymnasiumEnv
from muzero_envs.make import EnvSource, make_host_envs
from muzero_envs.pure import random_moves
from muzero_envs.settings import EnvSettings

_REPLAYED_STEPS = 100
_CONVINCING_REWARDS = 10


class Finding(NamedTuple):
    level: Literal["error", "warning"]  # An error stops training; a warning may spoil it.
    message: str


def check_env(env: EnvSource, steps: int = 2000, **settings: Any) -> list[Finding]:
    """Lists what is wrong with an environment.

    Args:
        env: an id, or a function that makes a new environment.
        steps: how many random steps to take.
        settings: `players`, `channel_axis`, `pixels` or `max_episode_steps`, as in training.

    Returns:
        The errors and warnings. The list is empty if nothing was found.
    """
    if steps < 1:
        raise InputError(f"steps must be at least 1, not {steps}.")
    given = _validated(settings)
    findings: list[Finding] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            # Training runs instances side by side, and some faults show only then.
            envs = make_host_envs(env, 2, given.max_episode_steps, given.reading())
            with contextlib.closing(envs):
                for message in _doubts(envs, steps):
                    findings.append(Finding("warning", message))
        except (InputError, EnvironmentFault) as error:
            findings.append(Finding("error", str(error)))
        except Exception as error:  # The user's own code may raise anything.
            findings.append(Finding("error", f"It raised {type(error).__name__}: {error}"))
    findings += [Finding("warning", str(warning.message)) for warning in caught]
    return list(dict.fromkeys(findings))


def _validated(settings: dict[str, Any]) -> EnvSettings:
    keys = [key for key in EnvSettings.model_fields if key != "env"]
    if unknown := [key for key in settings if key not in keys]:
        raise InputError(f"A check takes only {', '.join(keys)}, not '{unknown[0]}'.")
    try:
        return EnvSettings(**settings)
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        shown = f"{problem['loc'][0]}={problem['input']!r}"
        raise InputError(f"Invalid {shown}: {problem['msg']}.") from None


def _doubts(envs: HostEnv, steps: int) -> Iterator[str]:
    """The warnings from random play. A fault that would stop training is raised."""
    ended = varied = misfits = False
    signs = np.zeros((2, 3), int)  # By seat, how many rewards were negative, zero and positive.
    first: list[np.ndarray] = []
    for step, (turn, outcome) in enumerate(_random_steps(envs, steps), start=1):
        for what, where in faults_of(envs.spec, turn, outcome).items():
            if where.any():
                raise InputError(f"At step {step:,} it gave {what}.")
        if step == 1:
            _check_shape(envs, turn)
        if step <= _REPLAYED_STEPS:
            first.append(turn.observation)
            misfits |= isinstance(envs, GymnasiumEnv) and envs.shows_misfit()
        real = outcome.happened
        np.add.at(signs, (turn.player[real], np.sign(outcome.reward[real]).astype(int) + 1), 1)
        ended |= outcome.game_over.any()
        varied |= (turn.observation != first[0]).any()

    if misfits and isinstance(envs, GymnasiumEnv):
        space = envs.stepper.observation_space
        yield f"An observation's values, shape or dtype do not fit {space}."
    if not signs[:, ::2].any():
        yield f"Every reward was 0 in {steps:,} random steps, so exploring may find none."
    if any(_is_one_sided(*seats) for seats in (signs, signs[::-1])):
        yield (
            "One player's moves only ever gained, and the other's only lost. A reward must be "
            "that of the player who moved, and not always the same player's."
        )
    if not ended:
        yield (
            f"No episode ended in {steps:,} steps. max_episode_steps sets a time limit, except in "
            "a vector environment, which must end its own episodes."
        )
    if not varied:
        yield "The observation never changed, so the agent cannot tell states apart."
    yield from _doubts_on_repeating(envs, np.array(first))
    if envs.simulator is not None and _has_undeclared_chance(envs, envs.simulator):
        yield "step uses its key, so a search would plan with one fixed draw. Set is_stochastic."


def _check_shape(envs: HostEnv, turn: Turn) -> None:
    shape, declared = turn.observation.shape[1:], envs.spec.observations.encoded_shape
    if shape != declared:
        raise InputError(f"An observation has shape {shape}, but the spec declares {declared}.")


def _is_one_sided(winner: np.ndarray, loser: np.ndarray) -> bool:
    return min(winner[2], loser[0]) >= _CONVINCING_REWARDS and not (winner[0] or loser[2])


def _doubts_on_repeating(envs: HostEnv, seen: np.ndarray) -> Iterator[str]:
    """Plays the first steps again, and then with other actions in all but the first instance."""

    def replayed(others_seed: int | None) -> np.ndarray:
        steps = _random_steps(envs, len(seen), others_seed)
        return np.array([turn.observation for turn, _ in steps])

    before = _global_generators()
    if not np.array_equal(seen, replayed(None), equal_nan=True):
        yield (
            "The same seed and actions gave other observations, so runs will not repeat. "
            "Draw all randomness from the seed that reset is given."
        )
    # Sharing a random generator is harmless, and a vector environment often does.
    elif isinstance(envs, GymnasiumEnv) and isinstance(envs.stepper, Copies):
        differs = not np.array_equal(seen[:, 0], replayed(1)[:, 0], equal_nan=True)
        if differs and before == _global_generators():
            yield (
                "One instance's observations depend on another's actions, so they share state. "
                "Keep the state on each instance, or return an AsyncVectorEnv."
            )


def _global_generators() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002


def _has_undeclared_chance(envs: HostEnv, simulator: Simulator) -> bool:
    """Whether two keys lead from one state and action to different results."""
    if simulator.is_stochastic or envs.spec.vectors is not None:
        return False
    turns = [turn for turn, _ in _random_steps(envs, _REPLAYED_STEPS)]
    turn = jax.tree.map(lambda *fields: np.concatenate(fields), *turns)
    actions = random_moves(envs.spec, turn.legal, np.random.default_rng(0)).astype(np.int32)
    step = jax.jit(jax.vmap(lambda *arguments: simulator.step(*arguments)[1:]))
    keys = jax.random.split(jax.random.key(0), (2, len(actions)))
    one, other = (jax.tree.leaves(step(turn.state, actions, key)) for key in keys)
    return not all(map(np.array_equal, one, other))


def _random_steps(
    envs: HostEnv, steps: int, others_seed: int | None = None
) -> Iterator[tuple[Turn, Outcome]]:
    """Given `others_seed`, only the first environment gets the actions that it gets without."""
    rng, others, turn = np.random.default_rng(0), np.random.default_rng(others_seed), envs.reset(0)
    for _ in range(steps):
        action = random_moves(envs.spec, turn.legal, rng)
        if others_seed is not None:
            action[1:] = random_moves(envs.spec, turn.legal, others)[1:]
        outcome, following = envs.step(action)
        yield turn, outcome
        turn = following
