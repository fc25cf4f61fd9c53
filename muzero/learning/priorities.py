"""Prioritised replay: P(i) ∝ pᵢ^α, corrected by the weights (min P / P(i))^β."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
from jax import Array

from muzero.devices import Devices
from muzero.learning.replay import Replay, Windows
from muzero.search import noise
from muzero_envs.pure import random_action

_FAN_OUT = 32


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Priorities:
    """A tree of sums over the windows' masses. It is built afresh, so no rounding error lingers."""

    levels: list[Array]  # Each [nodes, fan-out], the root first.
    least: Array  # [1] the mass whose importance weight is 1: the smallest that can be drawn.
    length: int = field(metadata={"static": True})
    history: int = field(metadata={"static": True})

    @classmethod
    def of(
        cls, replay: Replay, exponent: float, floor: Array | float, length: int, history: int = 1
    ) -> "Priorities":
        """p is the stored error plus `floor`. A row never trained on gets the largest error."""
        env, slot = jnp.indices(replay.rows.priority.shape)
        can_start = replay.can_start(env, replay.age_at(env, slot), length, history).ravel()
        errors = replay.rows.priority.ravel()
        is_new = jnp.isinf(errors)
        errors = jnp.where(is_new, jnp.max(errors, where=can_start & ~is_new, initial=0), errors)
        largest = jnp.max(errors, where=can_start, initial=0) + floor
        masses = jnp.where(largest > 0, ((errors + floor) / largest) ** exponent, 1.0)
        masses = jnp.where(can_start, masses, 0.0)
        least = jnp.min(masses, where=masses > 0, initial=1)
        levels: list[Array] = []
        while not levels or len(masses) > 1:
            levels.insert(0, jnp.pad(masses, (0, -len(masses) % _FAN_OUT)).reshape(-1, _FAN_OUT))
            masses = levels[0].sum(-1)
        return cls(levels, least[None], length, history)

    def among(self, devices: Devices) -> "Priorities":
        """With min P over all devices, each of which draws equally many windows from its own."""
        total = self.levels[0].sum()
        return replace(self, least=total * devices.least(self.least / total))

    def sample(
        self, replay: Replay, key: Array, count: int, exponent: Array | float
    ) -> tuple[Windows, Array]:
        """Windows, and their weights `[count]` for β = `exponent`: 0 where one cannot be used."""
        index = jnp.zeros(count, jnp.int32)
        draws = noise.uniform(key, (len(self.levels), count), stream=0)
        for level, draw in zip(self.levels, draws, strict=True):
            index = index * _FAN_OUT + random_action(level[index], draw)
        mass = self.levels[-1].ravel()[index]
        env, slot = jnp.divmod(index, replay.capacity)
        windows = replay.windows(env, replay.age_at(env, slot), self.length, self.history)
        return windows, jnp.where(mass > 0, (self.least / mass) ** exponent, 0.0)
