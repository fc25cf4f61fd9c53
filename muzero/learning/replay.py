"""Replay: one ring of rows for each environment. It stores facts, not targets."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.learning.host_ring import HostRing


class Row(NamedTuple):
    """Row t holds observation t, action t, and the reward and flags that follow.

    A truncated row is followed by a `final` row, which holds the episode's true last observation
    and no action. So each observation is stored once, and row t + 1 always follows from row t
    unless the episode terminated.
    """

    observation: Any  # One, with no history.
    player: Array
    action: Array
    reward: Array  # For the player who moved.
    terminated: Array
    truncated: Array
    final: Array
    policy: Array  # [A] the search's policy.
    value: Array  # The search's value, for the player to move.
    probability: Any = None  # With which the planner chose the action.
    legal: Any = None  # [A], kept only for Reanalyse.
    priority: Any = None  # The value's last error, kept only for priorities. Infinite when new.


class Replay(NamedTuple):
    """One ring of rows for each of E environments. It is a pytree, and every method is pure.

    A row's age is how many rows its ring has taken since. No counter grows without bound.
    """

    rows: Row  # [E, capacity, ...]
    cursor: Array  # [E] where the next row goes.
    size: Array  # [E]

    @classmethod
    def empty(cls, example: Row, num_envs: int, capacity: int, on_host: bool = False) -> "Replay":
        """Rings of `capacity` rows shaped like `example`, the observations `on_host` or not."""
        rows = jax.tree.map(lambda x: jnp.zeros((num_envs, capacity, *x.shape), x.dtype), example)
        rows = rows._replace(final=~rows.final)  # So history stops before the very first row.
        if on_host:
            rows = rows._replace(
                observation=HostRing.empty(example.observation, num_envs, capacity)
            )
        return cls(rows, jnp.zeros(num_envs, jnp.int32), jnp.zeros(num_envs, jnp.int32))

    @property
    def capacity(self) -> int:
        return self.rows.action.shape[1]

    def append(self, rows: Row, keep: Array) -> "Replay":
        """Adds, in order, those of `rows` `[E, R, ...]` where `keep` `[E, R]` is true."""
        kept = keep.cumsum(-1, dtype=jnp.int32)
        slot = jnp.where(keep, (self.cursor[:, None] + kept - 1) % self.capacity, self.capacity)
        env = jnp.arange(len(slot))[:, None]

        def write(new: Array, ring: Any) -> Any:
            if isinstance(ring, HostRing):
                return ring.write(slot, new)
            return ring.at[env, slot].set(new.astype(ring.dtype), mode="drop")

        return Replay(
            jax.tree.map(write, rows, self.rows),
            (self.cursor + kept[:, -1]) % self.capacity,
            jnp.minimum(self.size + kept[:, -1], self.capacity),
        )

    def resized(self, capacity: int) -> "Replay":
        """Rings of another length with the newest rows that fit. It works on NumPy arrays."""
        size: Any = np.minimum(self.size, capacity)
        env: Any = np.arange(len(size))[:, None]
        age = size[:, None] - 1 - np.arange(capacity)
        rows = jax.tree.map(lambda ring: ring[env, self.slot_at(env, age)], self.rows)
        return Replay(rows._replace(final=rows.final | (age < 0)), size % capacity, size)

    def with_rows(self, **fields: Any) -> "Replay":
        return self._replace(rows=self.rows._replace(**fields))

    def readable(self, history: int) -> Array:
        """`[E]` how many of the newest rows still have their whole history."""
        return self.size - (history - 1) * (self.size == self.capacity)

    def age_at(self, env: Array, slot: Array) -> Array:
        return (self.cursor[env] - 1 - slot) % self.capacity

    def slot_at(self, env: Array, age: Array) -> Array:
        return self.age_at(env, age)  # Counting back from the cursor is its own inverse.

    def windows(self, env: Array, age: Array, length: int, history: int = 1) -> "Windows":
        """`length` consecutive rows of each ring `env` `[B]`, the first of `age` `[B]`."""
        return Windows(self.rows, env, self.slot_at(env, age), age, length, history)

    def can_start(self, env: Array, age: Array, length: int, history: int = 1) -> Array:
        """Whether such a window can be trained on: it is whole, and starts with an action."""
        is_whole = (age >= length - 1) & (age < self.readable(history)[env])
        return is_whole & ~self.rows.final[env, self.slot_at(env, age)]

    def sample(
        self, key: Array, count: int, length: int, history: int = 1
    ) -> tuple["Windows", Array]:
        """Draws `count` windows of `length` rows uniformly. Also gives `can_start` of each."""
        return self.pick(jax.random.bits(key, (count, 2), jnp.uint32), length, history)

    def pick(self, words: Array, length: int, history: int = 1) -> tuple["Windows", Array]:
        """As `sample`, from random uint32 `words` `[B, 2]`."""
        env = (words[:, 0] % len(self.size)).astype(jnp.int32)
        starts = jnp.maximum(self.readable(history)[env] - length + 1, 1)
        age = (words[:, 1] % starts.astype(jnp.uint32)).astype(jnp.int32) + length - 1
        return self.windows(env, age, length, history), self.can_start(env, age, length, history)


class Windows(NamedTuple):
    """B windows into the rings. Only what is read is copied."""

    rows: Row
    env: Array  # [B]
    start: Array  # [B] the first row's slot.
    age: Array  # [B] the first row's.
    length: int
    history: int = 1

    def read(self, field: str, steps: Array | None = None) -> Array:
        """`[B, S, ...]` one field of `Row`, at `steps` `[S]` or `[B, S]`, or else at all steps."""
        ring = getattr(self.rows, field)
        steps = jnp.arange(self.length) if steps is None else steps
        slot = (self.start[:, None] + steps) % self.rows.action.shape[1]
        if isinstance(ring, HostRing):
            return ring.read(self.env[:, None], slot)
        flat = lax.collapse(ring, 2) if ring.ndim > 3 else ring  # A CPU copies flat rows faster.
        found = flat.at[self.env[:, None], slot].get(
            mode="promise_in_bounds", wrap_negative_indices=False
        )
        return found.reshape(*slot.shape, *ring.shape[2:])

    def observations(self, steps: Array) -> Array:
        """`[B, S, ...]` what the agent saw at `steps`, with its history put together again."""
        if self.history == 1:
            return self.read("observation", steps)

        def read(field: str, at: Array) -> Array:
            found = self.read(field, lax.collapse(at, 1))
            return found.reshape(*at.shape, *found.shape[2:])

        at = jnp.broadcast_to(steps, (len(self.env), steps.shape[-1]))
        at = at[..., None] + jnp.arange(1 - self.history, 1)
        earlier = at[..., :-1]
        ends = read("terminated", earlier) | read("final", earlier)
        first = jnp.where(ends, earlier + 1, at[..., :1]).max(-1, keepdims=True)
        frames = read("observation", jnp.maximum(at, first))
        return lax.collapse(jnp.moveaxis(frames, 2, -2), frames.ndim - 2)
