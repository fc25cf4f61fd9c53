"""Batches of pure JAX environments, with automatic resets and a time limit."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_envs.base import (
    DEFAULT_EPISODE_LIMIT,
    Batch,
    EnvSpec,
    HostEnv,
    Outcome,
    PureEnv,
    Simulator,
    Turn,
)
from muzero_envs.errors import InputError


class BatchState(NamedTuple):
    states: Any  # [E, ...]
    steps: Array  # [E] since each episode began.
    key: Any


@dataclass(frozen=True)
class PureBatch:
    """`num_envs` copies of `env`. Both methods can be compiled."""

    env: PureEnv
    num_envs: int
    episode_limit: int | None  # None stands for `DEFAULT_EPISODE_LIMIT`.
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
        step = jax.vmap(functools.partial(checked_step, self.env))
        states, turn, reward, terminated = step(batch.states, action, keys[1])
        steps = batch.steps + 1
        timed_out = jax.vmap(lambda state, _: self.env.has_timed_out(state))(states, steps)
        terminated &= ~timed_out
        is_late = steps >= (self.episode_limit or DEFAULT_EPISODE_LIMIT)
        truncated = (timed_out | is_late) & ~terminated
        observation, _, player, _ = self._in_spec_types(turn)
        happened = jnp.ones_like(terminated)
        outcome = Outcome(reward, terminated, truncated, observation, player, happened)
        ended = terminated | truncated
        fresh = jax.vmap(self._start)(keys[2])
        states, turn = jax.vmap(_choose)(ended, fresh, (states, turn))
        _check_same_types(fresh, (states, turn))
        return BatchState(states, jnp.where(ended, 0, steps), keys[0, 0]), outcome, turn

    def with_state(self, batch: BatchState, turn: Turn) -> Turn:
        """`turn` as an agent is shown it, with the state that a simulator lets it plan from."""
        turn = self._in_spec_types(turn)
        return turn._replace(state=batch.states) if self.simulator else turn

    def _in_spec_types(self, turn: Turn) -> Turn:
        """The networks tell pixels, flags and real numbers apart by their dtypes."""
        space, legal = self.spec.observations, turn.legal
        (*sides, depth), shape = space.encoded_shape, turn.observation.shape[1:]
        # With history the last axis holds several observations.
        if len(shape) != len(sides) + 1 or list(shape[:-1]) != sides or shape[-1] % depth:
            raise InputError(
                f"An observation has shape {shape}, but the spec declares {space.encoded_shape}."
            )
        if legal.shape[1:] != (self.spec.num_actions,):
            raise InputError(
                f"Turn.legal has shape {legal.shape[1:]}, not ({self.spec.num_actions},)."
            )
        return turn._replace(
            observation=turn.observation.astype(space.dtype),
            legal=legal if legal.dtype == bool else legal == 1,
            player=turn.player.astype(np.int32).reshape(len(legal)),
        )

    def _start(self, key: Array) -> tuple[Any, Turn]:
        if not self.opening_moves:
            return self.env.reset(key)
        keys = jax.random.split(key, self.opening_moves + 2)
        draws = jax.random.uniform(keys[0], (self.opening_moves + 1,))
        wanted = jnp.arange(self.opening_moves) < jnp.floor(draws[0] * (self.opening_moves + 1))

        def move(position: tuple[Any, Turn], inputs: tuple[Array, ...]) -> tuple[Any, None]:
            key, draw, wanted = inputs
            state, turn, _, terminated = checked_step(
                self.env, position[0], random_action(position[1].legal, draw), key
            )
            return _choose(wanted & ~terminated, (state, turn), position), None

        return jax.lax.scan(move, self.env.reset(keys[1]), (keys[2:], draws[1:], wanted))[0]


def checked_step(
    env: PureEnv, state: Any, action: Any, key: Array
) -> tuple[Any, Turn, Array, Array]:
    """`env.step`, with the reward as one float32 and the ending as one flag."""
    state, turn, reward, terminated = env.step(state, action, key)
    return (
        state,
        turn,
        _scalar(reward, jnp.float32, "A reward"),
        _scalar(terminated, bool, "A flag"),
    )


def _check_same_types(after_reset: Any, after_step: Any) -> None:
    """A compiled loop cannot carry values whose types change."""
    for first, later in zip(*map(jax.tree.leaves, (after_reset, after_step)), strict=True):
        if (first.dtype, first.shape) != (later.dtype, later.shape):
            raise InputError(
                "reset and step must give states and turns of the same types, but one gave "
                f"{first.dtype}{list(first.shape[1:])} and the other "
                f"{later.dtype}{list(later.shape[1:])}."
            )


def _scalar(value: Any, dtype: Any, what: str) -> Array:
    array = jnp.asarray(value)
    if array.size != 1:
        raise InputError(f"{what} must be one number, not an array of shape {array.shape}.")
    return array.astype(dtype).reshape(())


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
    if spec.vectors is None:
        return random_action(legal, draws)
    if spec.has_masked_parts:
        return random_action(spec.by_part(legal) & spec.by_part(spec.vectors.choices), draws)
    return spec.vectors.uniform(draws)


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
    state, turn, reward, terminated = checked_step(env, state, action, jax.random.key(0))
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
        self.default_limit = None if batch.episode_limit else DEFAULT_EPISODE_LIMIT
        self._batch = batch

    def reset(self, seed: int) -> Turn:
        self._state, turn = _reset(self._batch, jax.random.key(seed))
        return jax.device_get(self._batch.with_state(self._state, turn))

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        self._state, outcome, turn = _step(self._batch, self._state, action)
        return jax.device_get((outcome, self._batch.with_state(self._state, turn)))

    def close(self) -> None:
        """There is nothing to release."""
