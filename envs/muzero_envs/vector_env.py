"""A user's Gymnasium vector environment, in any of the three autoreset modes."""

import copy
from collections.abc import Callable, Container, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array

from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.places import IN_INFO, Facts, Place
from muzero_envs.stepping import (
    Ending,
    Shown,
    Step,
    Stepper,
    call,
    has_attribute,
    layers,
    member,
    read_attribute,
)

_CALLED_IN_WORKERS = ("action_masks", "legal_actions", "current_player", "to_play")
"""A worker dies of a call that fails, and by convention these methods take no arguments."""


class Vector(Stepper):
    """Gives the steps of every autoreset mode in one form."""

    def __init__(self, envs: VectorEnv):
        super().__init__(
            envs.num_envs, envs.single_observation_space, envs.single_action_space, envs.metadata
        )
        self._envs, inner = envs, envs.unwrapped
        self.first_env = inner.envs[0] if isinstance(inner, SyncVectorEnv) else envs
        # Instances may share their `metadata`, so an attribute at any depth comes first.
        modes = [getattr(layer, "autoreset_mode", None) for layer in layers(envs)]
        declared = next(filter(None, [*modes, envs.metadata.get("autoreset_mode")]), None)
        self._is_mode_declared = declared is not None
        self._mode = AutoresetMode(declared or AutoresetMode.NEXT_STEP)
        self._readers: dict[Place, Callable[[], Any]] = {}

    @property
    def first_info(self) -> Mapping[Any, Any]:  # type: ignore[override]
        info = self._info
        return _info_of(info, 0, info) if isinstance(info, Mapping) else info[0]

    def reset(self, seed: int) -> Shown:
        observation, info = self._call("reset", self._envs.reset, seed=seed)
        self._waiting = np.zeros(self.num_envs, bool)
        self._info = info
        return Shown(observation, self._all_facts(observation, info))

    def step(self, actions: np.ndarray) -> Step:
        if isinstance(self.action_space, spaces.Tuple | spaces.Dict):
            blank: Any = create_empty_array(self.action_space, self.num_envs)
            actions = concatenate(self.action_space, actions, blank)  # type: ignore[assignment]
        observation, *numbers, info = self._call("step", self._envs.step, actions)
        reward, terminated, truncated = map(self._one_each, numbers, (np.float32, bool, bool))
        self._info = info
        ended, happened = terminated | truncated, ~self._waiting
        rows, facts = np.flatnonzero(ended).tolist(), self._all_facts(observation, info)
        if self._mode is AutoresetMode.SAME_STEP:
            endings = {row: self._final(info, row) for row in rows}
        else:
            endings = {
                row: Ending(*copy.deepcopy((member(observation, row), facts[row]))) for row in rows
            }
        starts = ended
        if self._mode is AutoresetMode.NEXT_STEP:
            self._check_only_resets(reward, ended)
            starts, self._waiting = self._waiting, ended
        elif self._mode is AutoresetMode.DISABLED and rows:
            observation, info = self._call("reset", self._envs.reset, options={"reset_mask": ended})
            restarted = self._all_facts(observation, info)
            facts = [restarted[row] if ended[row] else old for row, old in enumerate(facts)]
        shown = Shown(observation, facts)
        return Step(reward, terminated, truncated, happened, starts, shown, endings)

    def attribute(self, place: Place) -> Any:
        envs, inner = self._envs, self._envs.unwrapped
        if self._call(place.name, has_attribute, envs, place):
            self._readers[place] = lambda: read_attribute(envs, place)
        elif isinstance(inner, SyncVectorEnv) and call(
            place.name, has_attribute, inner.envs[0], place
        ):
            self._readers[place] = lambda: [read_attribute(env, place) for env in inner.envs]
        elif isinstance(inner, AsyncVectorEnv) and self._workers_have(inner, place):
            self._readers[place] = lambda: inner.call(place.name)
        else:
            return None
        values = self._call(place.name, self._readers[place])
        has_rows = isinstance(values, Sequence) or np.ndim(values) > 0
        return values[0] if has_rows and len(values) == self.num_envs else None

    def render(self) -> Any:
        frames: Any = self._envs.render() if self._envs.render_mode == "rgb_array" else [None]
        return frames[0]

    def close(self) -> None:
        self._envs.close()

    def _workers_have(self, workers: AsyncVectorEnv, place: Place) -> bool:
        if place.name not in _CALLED_IN_WORKERS:
            return False
        return self._call(place.name, workers.call, "has_wrapper_attr", place.name)[0]

    def _all_facts(self, observation: Any, info: Any) -> list[Facts]:
        rows = range(self.num_envs)
        if isinstance(info, Mapping):
            has_keys = not IN_INFO.keys().isdisjoint(info)
            info = [_info_of(info, row, IN_INFO) if has_keys else None for row in rows]
        parts = {place.name: observation[place.name] for place in self._in_observation}
        facts = [self._facts(member(parts, row) if parts else None, info[row]) for row in rows]
        for place in self.attributes:
            for given, value in zip(
                facts, self._call(place.name, self._readers[place]), strict=True
            ):
                given[place] = value
        return facts

    def _final(self, info: Any, row: int) -> Ending:
        if isinstance(info, Mapping):
            last = _info_of(info, row, ("final_obs",))
            last["final_info"] = _info_of(info.get("final_info", {}), row, IN_INFO)
        else:
            last = info[row]
        if "final_obs" not in last:
            raise InputError("Under SAME_STEP, info['final_obs'] must hold the last observations.")
        return Ending(last["final_obs"], self._facts(last["final_obs"], last.get("final_info")))

    def _one_each(self, numbers: Any, dtype: Any) -> np.ndarray:
        array = np.array(numbers, dtype)
        if array.size != self.num_envs:
            raise InputError(
                f"A reward or a flag must be one number for each of the {self.num_envs} "
                f"environments, not an array of shape {array.shape}."
            )
        return array.reshape(-1)

    def _check_only_resets(self, reward: np.ndarray, ended: np.ndarray) -> None:
        if not self._is_mode_declared and (self._waiting & (ended | (reward != 0))).any():
            raise InputError(
                "The vector environment declares no autoreset mode, and the step after an ending "
                "did more than reset. Set its metadata['autoreset_mode']."
            )

    def _call(self, name: str, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return call(name, method, *arguments, **options)
        except EnvironmentFault as fault:
            workers = self._envs.unwrapped
            if isinstance(workers, AsyncVectorEnv):
                is_silent = isinstance(fault.__cause__, EOFError | ConnectionError)
                if is_silent and None not in workers.parent_pipes:
                    fault.args = ("A worker process of the environments has died.",)
                # Its own `close` would wait for the failed worker's answer.
                for process in workers.processes:
                    process.kill()
                workers.closed = True
            raise


def _info_of(info: Mapping[Any, Any], row: int, keys: Container[Any]) -> dict[Any, Any]:
    """One environment's values for `keys`. Gymnasium marks under `_key` which have a value."""
    given: dict[Any, Any] = {}
    for key, values in info.items():
        if key not in keys or (f"_{key}" in info and not info[f"_{key}"][row]):
            continue
        if isinstance(values, Mapping):
            given[key] = _info_of(values, row, values)
        elif isinstance(values, list) or getattr(values, "shape", ()) != ():
            given[key] = values[row] if row < len(values) else None
    return given
