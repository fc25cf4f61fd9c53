"""Reanalyse: searches stored positions again with the current weights."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.algorithms.base import Algorithm
from muzero.devices import Devices
from muzero.learning.learner import Weights
from muzero.learning.replay import Replay
from muzero.networks.products import training_precision
from muzero_envs.base import Turn


class Sweep(NamedTuple):
    slot: Array  # [E] the next row of each ring.
    key: Array


@dataclass(frozen=True, eq=False)
class Reanalyser:
    """Sweeps each ring from its newest row to its oldest, and replaces policies and values.

    A result is stored, so one search serves every window that covers its row until the next sweep.
    """

    algorithm: Algorithm
    rows_at_once: int  # Of each ring.
    history: int
    devices: Devices

    @training_precision()
    def __call__(
        self, replay: Replay, sweep: Sweep, weights: Weights, searches: Array, progress: Array
    ) -> tuple[Replay, Sweep]:
        """Makes `searches` batched searches. The number is traced, so it does not recompile."""
        rings = jnp.arange(len(sweep.slot))
        env, here = jnp.repeat(rings, self.rows_at_once), jnp.zeros(1, jnp.int32)
        readable = jnp.maximum(replay.readable(self.history), 1)[:, None]

        def search(_: Array, carry: tuple[Array, Array, Sweep]) -> tuple[Array, Array, Sweep]:
            policies, values, sweep = carry
            key, search_key = jax.random.split(sweep.key)
            first = replay.age_at(rings, sweep.slot)[:, None]
            ages = (first * (first < readable) + jnp.arange(self.rows_at_once + 1)) % readable
            rows = replay.windows(env, ages[:, :-1].ravel(), 1, self.history)
            turn = Turn(rows.observations(here)[:, 0], rows.read("legal")[:, 0], None)
            search_key = self.devices.device_key(search_key)
            plan = self.algorithm.plan(weights, search_key, turn, 1.0, progress)
            # Nothing tells a final row's legal moves, so it gets the network's value.
            unsearched = self.algorithm.learned.root(weights.params, turn.observation).value
            is_final = rows.read("final")[:, 0]
            value = jnp.where(is_final, unsearched, self.algorithm.stored_value(weights, plan))
            return (
                policies.at[env, rows.start].set(plan.policy),
                values.at[env, rows.start].set(value),
                Sweep(replay.slot_at(rings, ages[:, -1]).astype(jnp.int32), key),
            )

        carry = (replay.rows.policy, replay.rows.value, sweep)
        policies, values, sweep = lax.fori_loop(0, searches, search, carry)
        return replay.with_rows(policy=policies, value=values), sweep
