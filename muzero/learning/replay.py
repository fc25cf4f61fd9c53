"""Replay on the device: one ring of rows for each environment. It stores facts, not targets."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Row(NamedTuple):
    """Row t holds observation t, action t, and the reward and flags that follow.

    A truncated row is followed by a `final` row, which holds the episode's true last observation
    and no action. So each observation is stored once, and row t + 1 always follows from row t
    unless the episode terminated.
    """

    observation: Array
    player: Array
    action: Array
    reward: Array  # For the player who moved.
    terminated: Array
    truncated: Array
    final: Array
    policy: Array  # [A] the search's policy.
    value: Array  # The search's value, for the player to move.


class Replay(NamedTuple):
    """No counter grows without bound, so none can overflow."""

    rows: Row  # [E, capacity, ...]
    cursor: Array  # [E] where the next row goes.
    size: Array  # [E]

    @classmethod
    def empty(cls, example: Row, num_envs: int, capacity: int) -> "Replay":
        """Rings of `capacity` rows, each shaped like `example`."""
        rows = jax.tree.map(lambda x: jnp.zeros((num_envs, capacity, *x.shape), x.dtype), example)
        return cls(rows, jnp.zeros(num_envs, jnp.int32), jnp.zeros(num_envs, jnp.int32))

    @property
    def capacity(self) -> int:
        return self.rows.action.shape[1]

    def append(self, rows: Row, keep: Array) -> "Replay":
        """Adds, in order, those of `rows` `[E, R, ...]` where `keep` `[E, R]` is true."""
        kept = keep.cumsum(-1, dtype=jnp.int32)
        slot = jnp.where(keep, (self.cursor[:, None] + kept - 1) % self.capacity, self.capacity)
        env = jnp.arange(len(slot))[:, None]

        def write(ring: Array, new: Array) -> Array:
            return ring.at[env, slot].set(new.astype(ring.dtype), mode="drop")

        return Replay(
            jax.tree.map(write, self.rows, rows),
            (self.cursor + kept[:, -1]) % self.capacity,
            jnp.minimum(self.size + kept[:, -1], self.capacity),
        )

    def sample(self, words: Array, length: int) -> tuple["Windows", Array]:
        """Windows of `length` consecutive rows, chosen uniformly by random uint32 `words` `[B, 2]`.

        Also returns `[B]` whether each can be trained on: it is whole, and starts with an action.
        """
        env = (words[:, 0] % len(self.size)).astype(jnp.int32)
        starts = self.size[env] - length + 1
        age = (words[:, 1] % jnp.maximum(starts, 1).astype(jnp.uint32)).astype(jnp.int32)
        windows = Windows(self.rows, env, self.cursor[env] - length - age, length)
        return windows, (starts > 0) & ~windows.read(self.rows.final)[:, 0]


class Windows(NamedTuple):
    """B windows into the rings. Only what is read is copied."""

    rows: Row
    env: Array  # [B]
    start: Array  # [B]
    length: int

    def read(self, ring: Array, steps: Array | None = None) -> Array:
        """`[B, S, ...]` one field of `rows`, at `steps` `[S]` or `[B, S]`, or else at all steps."""
        steps = jnp.arange(self.length) if steps is None else steps
        slot = (self.start[:, None] + steps) % ring.shape[1]
        return ring.at[self.env[:, None], slot].get(mode="promise_in_bounds")
