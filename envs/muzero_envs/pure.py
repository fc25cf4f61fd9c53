"""Batches of pure JAX environments, with automatic resets and a time limit."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_envs.base import Batch, EnvSpec, HostEnv, Outcome, PureEnv, Simulator, Turn


class BatchState(NamedTuple):
    states: Any  # [E, ...]
    steps: Array  # [E] since each episode began.
    key: Any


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

    @property
    def simulator(self) -> Simulator | None:
        return self.env if isinstance(self.env, Simulator) else None

    def reset(self, key: Array) -> tuple[BatchState, Turn]:
        keys = jax.random.split(key, self.num_envs + 1)
        states, turn = jax.vmap(self._start)(keys[1:])
        return BatchState(states, jnp.zeros(self.num_envs, jnp.int32), keys[0]), turn

    def step(self, batch: BatchState, action: Array) -> tuple[BatchState, Outcome, Turn]:
        keys = jax.random.split(batch.key, (3, self.num_envs))
        if self.spec.vectors is not None:
            action = self.spec.vectors.decode(action)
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

    def with_state(self, batch: BatchState, turn: Turn) -> Turn:
        """`turn`, with the state that a simulator lets an agent plan from."""
        return turn._replace(state=batch.states) if self.simulator else turn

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
    """An action `[...]` for each uniform draw in [0, 1), by masks or odds `[..., A]`.

    An action whose odds are 0 is never drawn. A compiled sum of floats may rise or fall over zeros,
    so only the sums at the other actions count.
    """
    rank = legal.cumsum(-1) * (legal > 0)
    return ((rank >= draw[..., None] * rank.max(-1, keepdims=True)) & (legal > 0)).argmax(-1)


def random_moves(spec: EnvSpec, legal: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A uniform action of any kind for each of the masks `[E, A]`."""
    draws = rng.random((len(legal), *spec.blank_action.shape))
    return random_action(legal, draws) if spec.vectors is None else spec.vectors.uniform(draws)


def _choose(condition: Array, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)


_reset = jax.jit(PureBatch.reset, static_argnums=0)
_step = jax.jit(PureBatch.step, static_argnums=0)


@functools.partial(jax.jit, static_argnums=0)
def _begin(env: PureEnv) -> Turn:
    state, turn = env.reset(jax.random.key(0))
    return turn._replace(state=state)


@functools.partial(jax.jit, static_argnums=0)
def _move(env: PureEnv, state: Any, action: Array) -> tuple[Turn, Array, Array]:
    state, turn, reward, terminated = env.step(state, action, jax.random.key(0))
    return turn._replace(state=state), reward, terminated


def first_turn(env: PureEnv) -> Turn:
    """The start of one deterministic game, on the host, with its state and no batch axis."""
    return jax.device_get(_begin(env))


def after_move(env: PureEnv, turn: Turn, action: int) -> tuple[Turn, float, bool]:
    """The turn that follows such a one, the mover's reward, and whether the game is over."""
    turn, reward, terminated = jax.device_get(_move(env, turn.state, np.int32(action)))
    return turn, float(reward), bool(terminated)


class SteppedFromHost(HostEnv):
    """A `PureBatch` behind the host interface, for evaluation."""

    def __init__(self, batch: PureBatch):
        self.spec, self.num_envs, self.simulator = batch.spec, batch.num_envs, batch.simulator
        self._batch = batch

    def reset(self, seed: int) -> Turn:
        self._state, turn = _reset(self._batch, jax.random.key(seed))
        return jax.device_get(self._batch.with_state(self._state, turn))

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        self._state, outcome, turn = _step(self._batch, self._state, action)
        return jax.device_get((outcome, self._batch.with_state(self._state, turn)))

    def close(self) -> None:
        """There is nothing to release."""
