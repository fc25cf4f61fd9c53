"""Batches of pure JAX environments, with automatic resets and a time limit."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero_envs.base import Batch, EnvSpec, HostEnv, Outcome, PureEnv, Turn


class BatchState(NamedTuple):
    states: Any  # [E, ...]
    steps: Array  # [E] since each episode began.
    key: Array


@dataclass(frozen=True)
class PureBatch:
    """`num_envs` copies of `env`. Both methods can be compiled."""

    env: PureEnv
    num_envs: int
    episode_limit: int
    opening_moves: int = 0
    """Each episode starts after a random number of random moves, from none to this many."""

    @property
    def spec(self) -> EnvSpec:
        return self.env.spec

    def reset(self, key: Array) -> tuple[BatchState, Turn]:
        keys = jax.random.split(key, self.num_envs + 1)
        states, turn = jax.vmap(self._start)(keys[1:])
        return BatchState(states, jnp.zeros(self.num_envs, jnp.int32), keys[0]), turn

    def step(self, batch: BatchState, action: Array) -> tuple[BatchState, Outcome, Turn]:
        keys = jax.random.split(batch.key, (3, self.num_envs))
        states, turn, reward, terminated = jax.vmap(self.env.step)(batch.states, action, keys[1])
        steps = batch.steps + 1
        truncated = (steps >= self.episode_limit) & ~terminated
        outcome = Outcome(
            reward.astype(jnp.float32),
            terminated,
            truncated,
            turn.observation,
            turn.player,
            jnp.ones_like(terminated),
        )
        ended = terminated | truncated
        states, turn = jax.vmap(_choose)(ended, jax.vmap(self._start)(keys[2]), (states, turn))
        return BatchState(states, jnp.where(ended, 0, steps), keys[0, 0]), outcome, turn

    def _start(self, key: Array) -> tuple[Any, Turn]:
        if not self.opening_moves:
            return self.env.reset(key)
        keys = jax.random.split(key, self.opening_moves + 2)
        draws = jax.random.uniform(keys[0], (self.opening_moves + 1,))
        wanted = jnp.arange(self.opening_moves) < jnp.floor(draws[0] * (self.opening_moves + 1))

        def move(position: tuple[Any, Turn], inputs: tuple[Array, ...]) -> tuple[Any, None]:
            key, draw, wanted = inputs
            state, turn, _, terminated = self.env.step(
                position[0], random_action(position[1].legal, draw), key
            )
            return _choose(wanted & ~terminated, (state, turn), position), None

        return jax.lax.scan(move, self.env.reset(keys[1]), (keys[2:], draws[1:], wanted))[0]


def random_action(legal: Batch, draw: Batch) -> Batch:
    """A uniform legal action `[...]`, from masks `[..., A]` and uniform draws in [0, 1)."""
    rank = legal.cumsum(-1)
    return (rank > draw[..., None] * rank[..., -1:]).argmax(-1)


def _choose(condition: Array, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


_reset = jax.jit(PureBatch.reset, static_argnums=0)
_step = jax.jit(PureBatch.step, static_argnums=0)


class SteppedFromHost(HostEnv):
    """A `PureBatch` behind the host interface, for evaluation."""

    def __init__(self, batch: PureBatch):
        self.spec, self.num_envs = batch.spec, batch.num_envs
        self._batch = batch

    def reset(self, seed: int) -> Turn:
        self._state, turn = _reset(self._batch, jax.random.key(seed))
        return jax.device_get(turn)

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        self._state, outcome, turn = _step(self._batch, self._state, action)
        return jax.device_get((outcome, turn))

    def close(self) -> None:
        """There is nothing to release."""
