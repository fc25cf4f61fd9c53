"""Reanalyse: searches stored positions again with the current weights."""

from dataclasses import dataclass
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from muzero.algorithms.base import Algorithm
from muzero.devices import Devices
from muzero.keys import subkey
from muzero.learning.learner import Weights
from muzero.learning.replay import Replay
from muzero_envs.base import Turn


class Sweep(NamedTuple):
    slot: Array  # [E] the next row of each ring.
    key: Array


class Reanalysed(NamedTuple):
    """New targets for R rows of each ring. Fields are `[E · R, ...]`."""

    env: Array
    slot: Array
    policy: Array
    value: Array


@dataclass(frozen=True, eq=False)
class Reanalyser:
    """Sweeps each ring from its newest row to its oldest, and replaces policies and values.

    A result is stored, so one search serves every window that covers its row until the next sweep.
    """

    algorithm: Algorithm
    rows_at_once: int  # Of each ring.
    history: int
    devices: Devices

    def reanalyse(
        self, replay: Replay, sweep: Sweep, weights: Weights, number: Array, progress: Array
    ) -> tuple[Reanalysed, Sweep]:
        """Searches the batch that lies `number` batches after `sweep`, and gives the sweep past it.

        No batch needs another's result, so several cores can share them.
        """
        rings = jnp.arange(len(sweep.slot))
        env, here = jnp.repeat(rings, self.rows_at_once), jnp.zeros(1, jnp.int32)
        readable = jnp.maximum(replay.readable(self.history), 1)[:, None]
        first = replay.age_at(rings, sweep.slot)[:, None]
        first = first * (first < readable) + number * self.rows_at_once
        ages = (first + jnp.arange(self.rows_at_once + 1)) % readable
        rows = replay.windows(env, ages[:, :-1].ravel(), 1, self.history)
        turn = Turn(rows.observations(here)[:, 0], rows.read("legal")[:, 0], None)
        key = self.devices.device_key(subkey(sweep.key, number + 1))
        plan = self.algorithm.plan(weights, key, turn, 1.0, progress)
        # Nothing tells a final row's legal moves, so it gets the network's value.
        unsearched = self.algorithm.learned.root(weights.params, turn.observation).value
        is_final = rows.read("final")[:, 0]
        value = jnp.where(is_final, unsearched, self.algorithm.stored_value(weights, plan))
        following = replay.slot_at(rings, ages[:, -1]).astype(jnp.int32)
        return Reanalysed(env, rows.start, plan.policy, value), Sweep(
            following, subkey(sweep.key, 0)
        )


def renew_targets(policies: Array, values: Array, new: Reanalysed) -> tuple[Array, Array]:
    """Replay's policies and values `[E, capacity, ...]`, with a batch's written into them."""
    place = new.env, new.slot
    return policies.at[place].set(new.policy), values.at[place].set(new.value)
