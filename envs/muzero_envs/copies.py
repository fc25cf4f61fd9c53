"""Single environments, stepped one after another in this process."""

import copy
import math
from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from muzero_envs.base import DEFAULT_EPISODE_LIMIT
from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.places import Facts, Place
from muzero_envs.stepping import (
    Ending,
    Shown,
    Step,
    Stepper,
    call,
    has_attribute,
    layers,
    one_number,
    read_attribute,
)

_USUAL_TYPES = {(reward, bool, bool, dict) for reward in (float, int, np.float64, np.float32)}
"""Of a step's reward, flags and `info`. These need no closer look."""


class Copies(Stepper):
    """Each environment needs only its two spaces, `reset` and `step`.

    Gymnasium's own vector classes batch every key of `info` and cast each observation to its
    space's dtype, so they fail on habits that do no harm here.
    """

    def __init__(
        self,
        envs: Sequence[Any],
        episode_limit: int | None,
        default_limit: int | None = DEFAULT_EPISODE_LIMIT,
    ):
        first = envs[0]
        for name in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(first, name):
                raise InputError(f"The environment {type(first).__name__} has no '{name}'.")
        metadata = getattr(first, "metadata", None) or {}
        super().__init__(len(envs), first.observation_space, first.action_space, metadata)
        own_limit = _own_limit(first)
        if own_limit and episode_limit and own_limit < episode_limit:
            raise InputError(
                f"max_episode_steps={episode_limit} cannot raise the environment's own limit of "
                f"{own_limit}. Set it where the environment is made."
            )
        self.default_limit = None if own_limit or episode_limit else default_limit
        self._limit = episode_limit or self.default_limit or math.inf
        self._envs, self.first_env = list(envs), first
        self._happened = np.ones(len(envs), bool)

    def reset(self, seed: int) -> Shown:
        self._lengths = [0] * self.num_envs
        observations, facts = [], []
        for row, env in enumerate(self._envs):
            observation, info = _reset(env, seed + row)
            if row == 0:
                self.first_info = info or {}
            observations.append(observation)
            facts.append(self._facts_of(env, observation, info))
        return Shown(_stack(self.observation_space, observations), facts)

    def step(self, actions: np.ndarray) -> Step:
        observations, facts, numbers, endings = [], [], [], {}
        looks_further = bool(self.attributes or self._in_observation)
        for row, (env, action) in enumerate(zip(self._envs, actions, strict=True)):
            observation, reward, terminated, truncated, info = _step(env, action)
            self._lengths[row] += 1
            truncated = truncated or self._lengths[row] >= self._limit
            numbers.append((reward, terminated, truncated))
            if terminated or truncated:
                last = {} if terminated else self._facts_of(env, observation, info)
                # The environment may write its next episode into the same arrays.
                endings[row] = Ending(copy.deepcopy(observation), last and copy.deepcopy(last))
                observation, info = _reset(env, None)
                self._lengths[row] = 0
            if row == 0:
                self.first_info = info or {}
            observations.append(observation)
            facts.append(self._facts_of(env, observation, info) if info or looks_further else {})
        rewards, *flags = zip(*numbers, strict=True)
        reward_array, (is_terminal, is_cut) = np.array(rewards, np.float32), np.array(flags, bool)
        shown = Shown(_stack(self.observation_space, observations), facts)
        starts = is_terminal | is_cut
        return Step(reward_array, is_terminal, is_cut, self._happened, starts, shown, endings)

    def attribute(self, place: Place) -> Any:
        env = self._envs[0]
        is_there = call(place.name, has_attribute, env, place)
        return call(place.name, read_attribute, env, place) if is_there else None

    def for_trial(self) -> Stepper:
        first = copy.copy(self)
        first.num_envs, first._envs, first._happened = 1, self._envs[:1], self._happened[:1]
        return first

    def render(self) -> Any:
        env = self._envs[0]
        return env.render() if getattr(env, "render_mode", None) == "rgb_array" else None

    def close(self) -> None:
        while self._envs:
            close(self._envs.pop())

    def _facts_of(self, env: Any, observation: Any, info: Mapping[Any, Any] | None) -> Facts:
        facts = self._facts(observation, info)
        for place in self.attributes:
            facts[place] = call(place.name, read_attribute, env, place)
        return facts


def close(env: Any) -> None:
    """Closes an environment, which need not have a `close`."""
    if hasattr(env, "close"):
        env.close()


def _reset(env: Any, seed: int | None, takes_options: bool = True) -> tuple[Any, Any]:
    try:
        result = call("reset", env.reset, seed=seed, **{"options": None} if takes_options else {})
    except EnvironmentFault as fault:
        if takes_options and "keyword argument 'options'" in str(fault):
            return _reset(env, seed, takes_options=False)
        if any(f"keyword argument '{name}'" in str(fault) for name in ("seed", "options")):
            cause = fault.__cause__
            raise InputError(f"reset must take the keywords seed and options: {cause}") from cause
        raise
    if not (isinstance(result, tuple | list) and len(result) == 2 and _is_info(result[1])):
        raise InputError("reset must return (observation, info), with a dict as info.")
    return result[0], result[1]


def _step(env: Any, action: Any) -> tuple[Any, float, float, float, Any]:
    result = call("step", env.step, action)
    if type(result) is tuple and tuple(map(type, result))[1:] in _USUAL_TYPES:
        return result
    if not (isinstance(result, tuple | list) and len(result) == 5 and _is_info(result[4])):
        raise InputError(
            "step must return (observation, reward, terminated, truncated, info), with a dict as "
            "info."
        )
    observation, reward, terminated, truncated, info = result
    return (
        observation,
        one_number(reward, "A reward"),
        terminated is not None and one_number(terminated, "terminated"),
        truncated is not None and one_number(truncated, "truncated"),
        info,
    )


def _is_info(info: Any) -> bool:
    return type(info) is dict or info is None or isinstance(info, Mapping)


def _stack(space: Any, observations: list[Any]) -> Any:
    """A batch in the observations' own dtype, so that nothing is rounded before it is read."""
    if isinstance(space, gym.spaces.Dict | gym.spaces.Tuple):
        keys: list[Any] = list(
            space.keys() if isinstance(space, gym.spaces.Dict) else range(len(space))
        )
        try:
            columns = {key: [observation[key] for observation in observations] for key in keys}
        except (LookupError, TypeError):
            raise InputError(f"Expected an observation with the parts {tuple(keys)}.") from None
        parts = {key: _stack(space[key], column) for key, column in columns.items()}
        return parts if isinstance(space, gym.spaces.Dict) else tuple(parts.values())
    try:
        batch = np.array(observations)
        if batch.shape[1:] == space.shape:
            return batch
    except ValueError:  # Their shapes differ.
        pass
    return np.array([_in_shape(observation, space.shape) for observation in observations])


def _in_shape(observation: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Axes of length 1 may be missing or spare."""
    array = np.asarray(observation)
    if array.squeeze().shape != tuple(side for side in shape if side != 1):
        raise InputError(f"Expected an observation of shape {shape}, got {array.shape}.")
    return array.reshape(shape)


def _own_limit(env: Any) -> int | None:
    """The most steps that an episode can last, by a `TimeLimit` or by the Atari emulator's own."""
    limits = []
    for layer in layers(env):
        if isinstance(layer, gym.wrappers.TimeLimit):
            limits.append(layer._max_episode_steps)
        elif type(layer).__module__.startswith("ale_py."):
            limits.append(layer.ale.getInt("max_num_frames_per_episode"))
    return min((limit for limit in limits if limit > 0), default=None)
