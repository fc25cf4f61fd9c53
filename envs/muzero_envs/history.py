"""Observation history: the last few observations as one, for tasks that are partly observed."""

from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_envs.base import Batch, EnvSpec, HostEnv, HostWrapper, Outcome, PureEnv, Turn
from muzero_envs.errors import InputError
from muzero_envs.pure import PureBatch


def with_history(envs: HostEnv | PureBatch, length: int) -> HostEnv | PureBatch:
    """Observations become stacks, as in `Space.stacked_shape`. An episode's first one is repeated.

    The spec still describes one observation.
    """
    if length == 1:
        return envs
    if envs.spec.num_players != 1:
        raise InputError("history is for one player: the games for two hide nothing.")
    if isinstance(envs, PureBatch):
        return replace(envs, env=_PureHistory(envs.env, envs.spec, length))
    return _HostHistory(envs, length)


def push(stack: Batch, observation: Batch, library: Any = np) -> Batch:
    """`stack` without its oldest observation, and with a new one."""
    return library.concatenate([stack[..., observation.shape[-1] :], observation], axis=-1)


@dataclass(frozen=True)
class _PureHistory(PureEnv):
    env: PureEnv
    spec: EnvSpec
    length: int

    def reset(self, key: Array) -> tuple[Any, Turn]:
        state, turn = self.env.reset(key)
        stack = jnp.tile(turn.observation, self.length)
        return (state, stack), turn._replace(observation=stack)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Turn, Array, Array]:
        inner, turn, reward, terminated = self.env.step(state[0], action, key)
        stack = push(state[1], turn.observation, jnp)
        return (inner, stack), turn._replace(observation=stack), reward, terminated

    def has_timed_out(self, state: Any) -> Any:
        return self.env.has_timed_out(state[0])


class _HostHistory(HostWrapper):
    def __init__(self, envs: HostEnv, length: int):
        super().__init__(envs)
        self.steps_in_background = envs.steps_in_background
        self._length = length

    def reset(self, seed: int) -> Turn:
        turn = self._envs.reset(seed)
        self._stack = np.tile(turn.observation, self._length)
        return turn._replace(observation=self._stack)

    def begin_step(self, action: Batch) -> None:
        self._envs.begin_step(action)

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        outcome, turn = self._envs.step(action)
        self._stack = following = push(self._stack, outcome.observation)
        starts = outcome.terminated | outcome.truncated | ~outcome.happened
        if starts.any():
            self._stack = following.copy()
            self._stack[starts] = np.tile(turn.observation[starts], self._length)
        return outcome._replace(observation=following), turn._replace(observation=self._stack)
