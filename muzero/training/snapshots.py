"""A `TrainState` as named arrays and back, whatever devices and processes hold it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero.devices import SHARED, SPLIT
from muzero.learning.host_ring import HostRing
from muzero.runs.archives import Arrays, from_arrays, read_archive, to_arrays
from muzero.runs.checkpoints import part_path
from muzero.training.iteration import LAYOUT, TrainState
from muzero.training.trainer import Trainer


def take_snapshot(state: TrainState) -> tuple[Arrays, Arrays]:
    """Copies of what all processes share, and of what belongs to this process's environments."""
    if isinstance(ring := state.replay.rows.observation, HostRing):
        state = _with_frames(state, ring.store.frames)
    if state.collection.key is None:  # A host environment may count its players in any integers.
        turn = state.collection.turn
        turn = turn._replace(player=np.asarray(turn.player, np.int32))
        state = state._replace(collection=state.collection._replace(turn=turn))
    return to_arrays(_only(SHARED, state)), to_arrays(_only(SPLIT, state))


def restore_snapshot(trainer: Trainer, shared: Arrays, part: Arrays) -> TrainState:
    """Undoes `take_snapshot`. The rings take the trainer's length."""
    shapes = trainer.shapes()
    ring = shapes.replay.rows.observation
    if isinstance(ring, HostRing):
        shapes = _with_frames(shapes, ring.store.frames)
    num_envs, stored_rows = trainer.envs.num_envs, part["replay/rows/action"].shape[1]
    rows = _with_axis(shapes.replay.rows, 1, stored_rows)
    split = _with_axis(
        _only(SPLIT, shapes._replace(replay=shapes.replay._replace(rows=rows))), 0, num_envs
    )
    # Format 3 kept no acting probabilities, and none of its algorithms reads them.
    part = {"replay/rows/probability": np.ones_like(part["replay/rows/value"])} | part
    split = from_arrays(part, split)
    if stored_rows != trainer.ring_rows:
        split = split._replace(replay=split.replay.resized(trainer.ring_rows))
    if isinstance(ring, HostRing):
        ring.store.frames = split.replay.rows.observation
        split = _with_frames(split, HostRing(ring.store, np.arange(num_envs, dtype=np.int32)))  # type: ignore[arg-type]

    def place(layout: Any, if_shared: Any, if_split: Any) -> Any:
        return trainer.devices.place(if_shared if layout == SHARED else if_split, layout)

    return _by_layout(place, from_arrays(shared, _only(SHARED, shapes)), split)


def read_process_part(folder: Path, parts: int, num_envs: int) -> Arrays:
    """This process's environments, from a checkpoint that any number of processes wrote."""
    stored, wanted = num_envs // parts, num_envs // jax.process_count()
    first = wanted * jax.process_index()
    pieces = []
    for index in range(first // stored, (first + wanted - 1) // stored + 1):
        rows = slice(max(first - index * stored, 0), first + wanted - index * stored)
        arrays = read_archive(part_path(folder, index))
        pieces.append({name: array[rows] for name, array in arrays.items()})
    if len(pieces) == 1:
        return pieces[0]
    # Each array's pieces are freed once they are joined, so replay is not held twice.
    return {name: np.concatenate([p.pop(name) for p in pieces]) for name in list(pieces[0])}


def _only(wanted: Any, state: TrainState) -> TrainState:
    """`state` with None for each part of another layout."""
    return _by_layout(lambda layout, part: part if layout == wanted else None, state)


def _by_layout(function: Callable[..., Any], *states: TrainState) -> TrainState:
    return jax.tree.map(function, LAYOUT, *states)


def _with_frames(state: TrainState, frames: Any) -> TrainState:
    return state._replace(replay=state.replay.with_rows(observation=frames))


def _with_axis(shapes: Any, axis: int, size: int) -> Any:
    def resized(leaf: Any) -> jax.ShapeDtypeStruct:
        shape = (*leaf.shape[:axis], size, *leaf.shape[axis + 1 :])
        return jax.ShapeDtypeStruct(shape, leaf.dtype)

    return jax.tree.map(resized, shapes)
