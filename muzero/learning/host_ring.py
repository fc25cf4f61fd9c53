"""Observations in the host's memory, read and written from compiled code."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.experimental import io_callback


class _Store:
    """One process's rings. It is hashed by identity, as compiled functions hold it."""

    def __init__(self, frames: np.ndarray):
        self.frames = frames

    def write(self, rings: Array, slot: Array, new: Array) -> np.ndarray:
        places, slots = np.asarray(rings), np.asarray(slot)
        env, row = np.nonzero(slots < self.frames.shape[1])
        self.frames[places[env], slots[env, row]] = np.asarray(new)[env, row]
        return places

    def read(self, ring: Array, slot: Array) -> np.ndarray:
        return self.frames[np.asarray(ring), np.asarray(slot)]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class HostRing:
    """Stands for an array `[E, capacity, ...]` that does not fit on the device."""

    store: _Store = field(metadata={"static": True})
    rings: Array
    """`[E]` each environment's place in the store.

    Each write yields it and each read takes it, so XLA keeps reads after their writes.
    """

    @classmethod
    def empty(cls, example: Array, num_envs: int, capacity: int) -> "HostRing":
        local_envs = num_envs // jax.process_count()
        frames = np.zeros((local_envs, capacity, *example.shape), example.dtype)
        return cls(_Store(frames), jnp.arange(num_envs) % local_envs)

    def write(self, slot: Array, new: Array) -> "HostRing":
        """Puts `new` `[E, R, ...]` at `slot` `[E, R]`. Slots past the end are dropped."""
        result = jax.ShapeDtypeStruct(self.rings.shape, self.rings.dtype)
        return replace(self, rings=io_callback(self.store.write, result, self.rings, slot, new))

    def read(self, env: Array, slot: Array) -> Array:
        frames = self.store.frames
        result = jax.ShapeDtypeStruct((*slot.shape, *frames.shape[2:]), frames.dtype)
        return jax.pure_callback(self.store.read, result, self.rings[env], slot)
