"""Settles what an observation space leaves open: pixels or numbers, the channel axis, offsets."""

import itertools
import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from muzero_envs.errors import InputError
from muzero_envs.settings import Reading
from muzero_envs.spaces import Space, guess_channel_axis
from muzero_envs.trial import Trial

_LEAST_BRIGHT_PIXEL = 64
_LARGEST_BOARD = 32
_LEAST_OFFSET = 1024
_LEAST_TRIED = 16
"""A first value of this size is worth a trial even in float32."""
_MOST_STEPS, _MOST_VALUES = 200, 2**21
_NARROW = 1e-3
"""Standardising damps a feature whose range is less than this fraction of its size."""

Pick = Callable[[Any], Any]
"""Takes one part out of a batch of observations."""


def settle(space: Space, reading: Reading, trial: Trial) -> Space:
    """`space` as the settings say, or else as the environment's observations show."""
    if reading.pixels is not None and not any(leaf.dtype == "uint8" for leaf in space.leaves):
        raise InputError("pixels is for uint8 observations from 0 to 255 with two or more axes.")
    if reading.channel_axis != "auto" and all(len(leaf.shape) < 3 for leaf in space.leaves):
        raise InputError("channel_axis is for observations with three or four axes.")
    axis = reading.channel_axis
    axis = trial.stepper.metadata.get("channel_axis", axis) if axis == "auto" else axis

    def settled(part: Space, declared: Any, pick: Pick) -> Space:
        if part.kind == "group":
            return part.with_parts(
                settled(inner, declared[key], lambda batch, key=key: pick(batch)[key])  # type: ignore[misc]
                for key, inner in zip(part.keys, part.parts, strict=True)
            )
        if part.kind == "integers":
            return part
        if part.dtype == "uint8":
            are_pixels = (
                _are_pixels(part, pick, trial) if reading.pixels is None else reading.pixels
            )
            part = part if are_pixels else replace(part, dtype="float32")
        # A group flattens all but its images, so there the layout does not matter.
        is_flattened = space.kind == "group" and part.dtype != "uint8"
        if len(part.shape) >= 3 and not is_flattened:
            part = part.with_channels(_channel_axis(part.shape) if axis == "auto" else axis)
        if part.dtype == "float32" and reading.centres:
            part = replace(part, offsets=_offsets(part, declared, pick, trial))
        return part

    return settled(space, trial.stepper.observation_space, lambda batch: batch)


def _channel_axis(shape: tuple[int, ...]) -> str:
    axis, is_sure = guess_channel_axis(shape[-3:])
    if not is_sure:
        warnings.warn(
            f"Observations of shape {shape} may have their channels first or last, and are read "
            f"with them {axis}. Set channel_axis=first or channel_axis=last.",
            stacklevel=1,
        )
    return axis


def _are_pixels(space: Space, pick: Pick, trial: Trial) -> bool:
    """Bytes that stay small are codes, which dividing by 255 would all but erase."""
    seen = np.zeros(256, bool)

    def is_picture(observation: Any) -> bool:
        seen[np.asarray(pick(observation))[0].astype(np.uint8)] = True
        # Among small codes, 255 alone is a marker. By itself it is white on black.
        return bool(seen[_LEAST_BRIGHT_PIXEL:255].any() or (seen[255] and not seen[1:255].any()))

    if is_picture(trial.first.observation):
        return True
    if any(is_picture(shown.observation) for shown, _ in trial.play()):
        return True
    return not seen[1:].any() and max(space.shape) > _LARGEST_BOARD  # A screen that stayed black.


def _offsets(space: Space, declared: Any, pick: Pick, trial: Trial) -> tuple[int | float, ...]:
    """The lowest value of each feature, channel or cell that varies little for its size, or 0."""

    def rows(observation: Any) -> np.ndarray:
        arranged = space.arranged(np.asarray(observation))
        return arranged.reshape(-1, arranged.shape[-1])

    def if_narrow(values: np.ndarray, least: float) -> np.ndarray:
        low = values.min(0)
        size = abs(low.astype(float))
        with np.errstate(invalid="ignore", over="ignore"):
            is_narrow = values.max(0).astype(float) - low < _NARROW * size
        return np.where(is_narrow & (size >= least), low, 0)

    offsets = if_narrow(np.concatenate([rows(declared.low), rows(declared.high)]), 0)
    first = rows(pick(trial.first.observation)[0])
    if first.dtype.kind in "iuf" and if_narrow(first, _LEAST_OFFSET)[offsets == 0].any():
        starts = np.concatenate([rows(pick(shown.observation)[0]) for shown in trial.starts()])
        offsets = np.where(offsets == 0, if_narrow(starts, _LEAST_OFFSET), offsets)
    is_real = first.dtype.kind == "f"
    is_fine = is_real and (declared.dtype == np.float64 or abs(first).max() >= _LEAST_TRIED)
    if is_fine or (first.dtype.kind in "iu" and abs(first).max() >= _LEAST_OFFSET):
        played = itertools.islice(trial.play(), steps_to_keep(space))
        playing = (shown for shown, step in played if step is None or not step.waiting[0])
        seen = np.stack([rows(pick(shown.observation)[0]).copy() for shown in playing])
        # A channel keeps one offset where that will do, so that its cells stay comparable.
        for values in (np.concatenate(seen), seen):
            found = np.where((offsets == 0) & varies(values), if_narrow(values, 0), 0)
            offsets = np.where(found == 0, offsets, found) if found.any() else offsets
    return tuple(offsets.ravel().tolist()) if offsets.any() else ()


def steps_to_keep(space: Space) -> int:
    """How many of these observations may be held at once."""
    return min(max(_MOST_VALUES // math.prod(space.encoded_shape), 4), _MOST_STEPS)


def varies(values: np.ndarray) -> np.ndarray:
    """Whether each feature changes along the first axis by more than rounding errors."""
    rounding = max(4 * np.finfo(values.dtype).eps, 1e-14) if values.dtype.kind == "f" else 0
    with np.errstate(invalid="ignore", over="ignore"):
        return np.ptp(values, axis=0) > rounding * abs(values).max(0)
