"""Makes the instances of an environment that Python steps, as far as it allows several."""

import contextlib
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv

from muzero_envs.copies import Copies, close
from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.gymnasium_env import GymnasiumEnv, stepper_for
from muzero_envs.pettingzoo_env import FromAec, is_pettingzoo
from muzero_envs.settings import Reading
from muzero_envs.stepping import Stepper, call

MOST_HOST_ENVS = 16_384

_open: "weakref.WeakValueDictionary[Hashable, Stepper]" = weakref.WeakValueDictionary()
"""The environments in use, by where they came from."""


def check_count(num_envs: int) -> None:
    if num_envs > MOST_HOST_ENVS:
        raise InputError(
            f"num_envs={num_envs} is too many: a process steps at most {MOST_HOST_ENVS:,} "
            "environments from Python. Only pure JAX environments may be more."
        )


def open_envs(
    first: Any,
    factory: Callable[[], Any],
    origin: Hashable,
    num_envs: int,
    episode_limit: int | None,
    reading: Reading,
) -> GymnasiumEnv:
    """`first` with further instances from `factory`, or alone if they cannot run beside it."""
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(close, first)
        if not isinstance(first, VectorEnv):
            check_count(num_envs)
            envs = _together(first, factory, num_envs, episode_limit, reading)
        elif episode_limit:
            raise InputError("A vector environment sets its own limit: unset max_episode_steps.")
        else:
            envs = GymnasiumEnv(stepper_for(first), reading)
        on_failure.pop_all()
    if not is_open(origin):
        _open[origin] = envs.stepper
    return envs


def is_refusal(error: Exception) -> bool:
    """Whether the error is one of our own checks, and so no sign of a limit on instances."""
    return isinstance(error, InputError) and not isinstance(error.__cause__, gym.error.Error)


def is_open(origin: Hashable) -> bool:
    return origin in _open and bool(_open[origin].users)


def share(origin: Hashable, reading: Reading) -> GymnasiumEnv:
    """The environments that are open already. Playing in them interrupts their other users."""
    return GymnasiumEnv(_open[origin], reading)


def _together(
    first: Any, factory: Callable[[], Any], count: int, limit: int | None, reading: Reading
) -> GymnasiumEnv:
    envs = [_as_gymnasium(first)]
    alone = Copies(envs, limit)  # Its checks come before the work of making the others.
    with contextlib.ExitStack() as on_failure:
        try:
            while len(envs) < count:
                on_failure.callback(close, env := call("factory", factory))
                envs.append(_as_gymnasium(env))
                _check_same_spaces(envs[0], envs[-1])
            together = GymnasiumEnv(Copies(envs, limit), reading)
        except (EnvironmentFault, InputError) as error:
            # An emulator may refuse when it is made, or only when it is reset.
            if count == 1 or is_refusal(error):
                raise
            cause = error.__cause__
            shortage = f"{type(cause).__name__}: {cause}".rstrip(".")
        else:
            on_failure.pop_all()
            return together
    # If the environment is simply broken, it fails again here.
    single = GymnasiumEnv(alone, reading)
    single.shortage = shortage
    return single


def _as_gymnasium(env: Any) -> Any:
    return FromAec(env) if is_pettingzoo(env) else env


def _check_same_spaces(first: Any, other: Any) -> None:
    for name in ("observation_space", "action_space"):
        ours, theirs = getattr(first, name), getattr(other, name)
        if ours is not theirs and ours != theirs:
            raise InputError(f"The factory's environments differ in {name}: {ours} and {theirs}.")
