"""Steps of environments that Python drives, in the environments' own form and not yet read."""

import inspect
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.places import IN_INFO, IN_OBSERVATION, LEGAL_NAMES, Facts, Place

_PLAIN_NUMBERS = {float, int, bool, np.float64, np.float32, np.int64, np.bool_}


class Shown(NamedTuple):
    """What E environments show."""

    observation: Any  # An array `[E, ...]`, or a dict or tuple of them.
    facts: list[Facts]


class Ending(NamedTuple):
    """What one environment showed as its episode ended."""

    observation: Any
    facts: Facts


class Step(NamedTuple):
    """One step of E environments."""

    reward: np.ndarray  # [E]
    terminated: np.ndarray  # [E]
    truncated: np.ndarray  # [E]
    happened: np.ndarray  # [E] false where the environment ignored the action in order to reset.
    starts: np.ndarray  # [E] true where `shown` belongs to a new episode.
    shown: Shown
    endings: dict[int, Ending]  # By environment.

    @property
    def waiting(self) -> np.ndarray:
        """`[E]` true where `shown` still belongs to an episode that has ended."""
        return (self.terminated | self.truncated) & ~self.starts


class Stepper(ABC):
    """E environments with the same spaces, whose finished episodes restart by themselves."""

    default_limit: int | None = None
    """The time limit, if it is ours and nobody asked for it."""
    first_info: Mapping[Any, Any]
    """The whole `info` of the first environment's latest `reset` or `step`."""
    first_env: Any
    """The first environment, or the vector environment if its members are out of reach."""

    def __init__(
        self, num_envs: int, observation_space: Any, action_space: Any, metadata: Mapping[str, Any]
    ):
        self.num_envs, self.metadata = num_envs, metadata
        self.observation_space, self.action_space = observation_space, action_space
        self.attributes: list[Place] = []
        """The attributes that are read into the facts."""
        self.users: list[object] = []
        """The adapters that share these environments. The last one is playing in them."""
        keys = observation_space.keys() if isinstance(observation_space, gym.spaces.Dict) else ()
        self._in_observation = [place for key, place in IN_OBSERVATION.items() if key in keys]

    @abstractmethod
    def reset(self, seed: int) -> Shown:
        """Starts environment i with seed + i."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> Step:
        """Takes one action `[E, ...]` for each environment, in the environment's own form."""

    @abstractmethod
    def attribute(self, place: Place) -> Any:
        """The first environment's value for an attribute, or None if it has none to read."""

    def for_trial(self) -> "Stepper":
        """The fewest of these environments that can be stepped by themselves."""
        return self

    @abstractmethod
    def render(self) -> Any:
        """The first environment's picture, or None if it was not made to draw one."""

    @abstractmethod
    def close(self) -> None: ...

    def _facts(self, observation: Any, info: Mapping[Any, Any] | None) -> Facts:
        """Nothing else in one environment's `info` is touched, so it may hold anything."""
        facts = {IN_INFO[key]: info[key] for key in info if key in IN_INFO} if info else {}
        if self._in_observation and isinstance(observation, Mapping):
            facts |= {place: observation.get(place.name) for place in self._in_observation}
        return facts


def call(name: str, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Runs the user's own code, and blames the environment for what it raises."""
    try:
        return method(*arguments, **options)
    except InputError:
        raise
    except Exception as error:
        cause = f"The environment's {name} raised {type(error).__name__}: {error}"
        raise EnvironmentFault(f"{cause.rstrip('.')}.") from error


def one_number(value: Any, what: str) -> float:
    """A reward or a flag, which may come as an array or a list of one."""
    if type(value) in _PLAIN_NUMBERS:
        return value
    try:
        number = np.asarray(value).item()
        if not isinstance(number, str | bytes):
            return float(number)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be one number, not {value!r}.")


def member(batch: Any, row: int) -> Any:
    """One environment's part of an array, or of a dict or tuple of arrays."""
    if isinstance(batch, Mapping):
        return {key: member(part, row) for key, part in batch.items()}
    return tuple(member(part, row) for part in batch) if isinstance(batch, tuple) else batch[row]


def layers(env: Any) -> Iterable[Any]:
    """An environment's wrappers from the outermost, and then the environment."""
    yield env
    if isinstance(env, gym.Wrapper | gym.vector.VectorWrapper):
        yield from layers(env.env)


def read_attribute(env: Any, place: Place) -> Any:
    """An attribute's value or a method's result, under any wrappers. None if there is neither."""
    for layer in layers(env):
        if (value := getattr(layer, place.name, None)) is not None:
            return value() if callable(value) else value
    return None


def has_attribute(env: Any, place: Place) -> bool:
    """Whether `read_attribute` would read a value, or call a method that is safe to call."""
    try:
        owners = (layer for layer in layers(env) if getattr(layer, place.name, None) is not None)
        owner = next(owners, None)
        if owner is None or not _is_readable(owner, place):
            return False
        read_attribute(env, place)
    except NotImplementedError:  # A base class only declares it.
        return False
    if place.name in LEGAL_NAMES and _count_actions(owner) != _count_actions(env):
        warnings.warn(
            f"{place} is not read, because a wrapper changes the action space. To mask actions, "
            "give that wrapper an action_masks method.",
            stacklevel=1,
        )
        return False
    return True


def _is_readable(owner: Any, place: Place) -> bool:
    if not callable(value := getattr(owner, place.name)):
        return place.may_be_data or isinstance(getattr(type(owner), place.name, None), property)
    try:
        inspect.signature(value).bind()
    except TypeError:  # It needs arguments.
        return False
    except ValueError:  # A compiled method may have no signature.
        pass
    return place.may_be_called


def _count_actions(env: Any) -> int:
    return gym.spaces.flatdim(env.action_space)
