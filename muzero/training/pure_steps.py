"""The compiled steps of pure environments in training. They serve every algorithm."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero.compilation import Program
from muzero.devices import SHARED, SPLIT, SPLIT_STEPS, Devices
from muzero.keys import subkey
from muzero.search.planners import Plan
from muzero.training.recording import Transitions
from muzero_envs.base import Turn
from muzero_envs.pure import PureBatch


class Collection(NamedTuple):
    """What acting carries from one iteration to the next."""

    turn: Any  # [E, ...]
    # For pure environments only:
    games: Any = None  # [E, ...] a `BatchState` without its key.
    key: Any = None


COLLECTION_LAYOUT = Collection(SPLIT, SPLIT, SHARED)


class UnderWay(NamedTuple):
    """What the steps carry within an iteration."""

    taken: Transitions
    steps: Array  # Taken so far.
    words: Array  # The next search's key.
    seen: Turn  # What that search is shown.


_UNDER_WAY_LAYOUT = UnderWay(SPLIT_STEPS, SHARED, SPLIT, SPLIT)  # type: ignore[arg-type]


class Steps(NamedTuple):
    reset: Program  # From a seed to a `Collection`.
    begin: Program  # From a `Collection` to an iteration's first `UnderWay`.
    step: Program  # From both and a `Plan` to the next two. It consumes the `UnderWay`.


@functools.lru_cache(maxsize=8)
def compiled_steps(all_envs: PureBatch, shapes: Transitions, devices: Devices) -> Steps:
    """`shapes` are those of one device's transitions in an iteration."""
    envs = replace(all_envs, num_envs=all_envs.num_envs // devices.count)

    def reset(seed: Array) -> Collection:
        games, turn = all_envs.reset(jax.random.key(seed))
        return Collection(turn, games._replace(key=None), games.key)

    def before_search(taken: Transitions, steps: Array, collection: Collection) -> UnderWay:
        key = devices.device_key(subkey(collection.key, 2))
        turn = envs.with_state(collection.games, collection.turn)
        seen = Turn(turn.observation, turn.legal, None)
        return UnderWay(taken, steps, jax.random.key_data(key)[:2], seen)

    def begin(collection: Collection) -> UnderWay:
        blank = jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), shapes)
        return before_search(blank, jnp.int32(0), collection)

    def step(
        under_way: UnderWay, collection: Collection, plan: Plan
    ) -> tuple[UnderWay, Collection]:
        games = collection.games._replace(key=devices.device_key(subkey(collection.key, 1)))
        turn = envs.with_state(games, collection.turn)._replace(state=None)
        games, outcome, next_turn = envs.step(games, plan.action)
        collection = Collection(next_turn, games._replace(key=None), subkey(collection.key, 0))
        taken = jax.tree.map(
            lambda rows, row: rows.at[under_way.steps].set(row),
            under_way.taken,
            Transitions(turn, plan, outcome),
        )
        return before_search(taken, under_way.steps + 1, collection), collection

    layouts = _UNDER_WAY_LAYOUT, COLLECTION_LAYOUT
    return Steps(
        Program(reset, runs_once=True, out_shardings=devices.shardings(COLLECTION_LAYOUT)),
        Program(devices.each(begin, (COLLECTION_LAYOUT,), _UNDER_WAY_LAYOUT)),
        Program(devices.each(step, (*layouts, SPLIT), layouts), donate_argnums=0),
    )
