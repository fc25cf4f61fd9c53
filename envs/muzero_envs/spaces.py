"""Observation spaces as plain data, and their encoding as one array for the networks."""

import functools
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from muzero_envs.errors import InputError

MOST_OBSERVATION_VALUES = 2**24
MASKED_OBSERVATION = {"observation", "action_mask"}
"""The keys of the dictionary in which PettingZoo pairs an observation with its legal moves."""


@dataclass(frozen=True)
class Space:
    """An array, integers to one-hot encode, or a group of spaces to join into one vector.

    A group that holds images is packed as bytes, so that its pixels stay uint8 in replay: first
    the images, then the float32 vector of everything else.
    """

    kind: Literal["array", "integers", "group"]
    shape: tuple[int, ...] = ()
    dtype: Literal["float32", "uint8", "bool"] = "float32"  # Once encoded. uint8 means pixels.
    channels_first: bool = False
    starts: tuple[int, ...] = ()
    sizes: tuple[int, ...] = ()
    keys: tuple[str | int, ...] = ()
    parts: tuple["Space", ...] = ()
    offsets: tuple[int | float, ...] = ()
    """Taken off each feature, channel or cell in its own precision, before it becomes float32."""
    stacked_channels_first: bool | None = None
    """The layout of each image in a stack. Runs that stored None went by the shape alone."""

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        """`[features]` or `[height, width, channels]`."""
        if self.kind == "integers":
            return (sum(self.sizes),)
        if self.kind == "group":
            total = sum(math.prod(leaf.encoded_shape) for leaf in self.leaves)
            pixels = sum(map(math.prod, self.image_shapes))
            return (pixels + 4 * (total - pixels) if pixels else total,)
        if self.channels_first:
            shape = self._layered_shape
            return (*shape[1:3], shape[0] * math.prod(shape[3:]))
        return self.shape if len(self.shape) in (1, 3) else (*self.shape, 1)

    @property
    def image_shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of the images that a group packs."""
        leaves = self.leaves if self.kind == "group" else []
        return tuple(leaf.encoded_shape for leaf in leaves if leaf.dtype == "uint8")

    def stacked_shape(self, history: int) -> tuple[int, ...]:
        """Of `history` encoded observations joined along their last axis, the oldest first."""
        *sides, depth = self.encoded_shape
        return (*sides, depth * history)

    def encode(
        self, observation: Any, batch: tuple[int, ...] = (), clips: Any = None, library: Any = np
    ) -> Any:
        """A new array `[*batch, *encoded_shape]`, from observations in the environment's form.

        A value that the encoding cannot hold is refused, except where `clips` `[*batch]` is true.
        With `jax.numpy` as the `library` it can be traced, and only shapes are checked.
        """
        if self.kind == "group":
            leaves = self._encode_leaves(observation, batch, clips, library)
            images = [leaf for leaf in leaves if leaf.dtype == np.uint8]
            rest = [np.zeros((*batch, 0)), *(leaf for leaf in leaves if leaf.dtype != np.uint8)]
            vector = library.concatenate(rest, axis=-1, dtype=np.float32)
            return library.concatenate([*images, vector.view(np.uint8)], -1) if images else vector

        array = _numbers(observation, batch + self.shape, library)
        if self.kind == "integers":
            low, values = np.array(self.starts), array.reshape(*batch, -1)
            if library is np:
                values = _whole(values, low, low + self.sizes - 1, clips)
            parts, choices = self._one_hot_columns
            return values[..., parts] == choices
        array = self.arranged(array, batch)
        if self.offsets:
            if library is not np and array.dtype == np.float32:
                warnings.warn(
                    "Traced observations are float32 before their offsets are taken off, which "
                    "merges float64 values that differ little. Pass NumPy arrays outside jax.jit.",
                    stacklevel=1,
                )
            array = self.centred(array)
        elif self.dtype != "float32" and array.dtype != self.dtype and library is np:
            array = _whole(array, 0, 1 if self.dtype == "bool" else 255, clips)
        return array.astype(self.dtype)

    def centred(self, arranged: np.ndarray) -> np.ndarray:
        """Values in the encoded layout without their offsets, in their own precision."""
        return (arranged.astype(int) if arranged.dtype.kind == "u" else arranged) - self._offsets

    @functools.cached_property
    def _offsets(self) -> np.ndarray:
        offsets, shape = np.array(self.offsets or 0), self.encoded_shape
        return offsets.reshape(shape) if offsets.size > shape[-1] else offsets

    @functools.cached_property
    def _one_hot_columns(self) -> tuple[Any, np.ndarray]:
        """For each column of a one-hot encoding, the integer that it describes and its value."""
        ranges = zip(self.starts, self.sizes, strict=True)
        choices = np.concatenate([np.arange(start, start + size) for start, size in ranges])
        parts = np.repeat(np.arange(len(self.sizes)), self.sizes)
        return parts if len(self.sizes) > 1 else slice(None), choices

    def arranged(self, array: np.ndarray, batch: tuple[int, ...] = ()) -> np.ndarray:
        """An array's own values in the encoded layout `[*batch, *encoded_shape]`."""
        if self.channels_first:
            layers = array.reshape(*batch, *self._layered_shape)
            array = np.moveaxis(layers, len(batch), len(batch) + 2)
        return array.reshape(*batch, *self.encoded_shape)

    def is_finite(self, encoded: Any) -> Any:
        """`[...]` from encoded observations in NumPy or JAX, with or without history."""
        batch = encoded.shape[: encoded.ndim - len(self.encoded_shape)]
        pixels = sum(map(math.prod, self.image_shapes))
        if 0 < pixels < self.encoded_shape[0]:
            frames = encoded.reshape(*batch, -1, self.encoded_shape[0])
            encoded = frames[..., pixels:].view(np.float32)
        elif self.dtype != "float32":
            return np.ones(batch, bool)
        return (abs(encoded) < np.inf).reshape(*batch, -1).all(-1)

    def read_as(self, stored: "Space") -> "Space":
        """This space as a stored run read it, where it could be the same. See `describe`."""
        if self.kind == "group" and self.keys == stored.keys:
            return self.with_parts(map(Space.read_as, self.parts, stored.parts))
        dtypes = ("uint8", "float32") if self.dtype == "uint8" else (self.dtype,)
        is_same = self.kind == stored.kind == "array" and self.shape == stored.shape
        return stored if is_same and stored.dtype in dtypes else self

    def with_parts(self, parts: Iterable["Space"]) -> "Space":
        """This group with other parts. It is packed as bytes if one of them holds pixels."""
        parts = tuple(parts)
        has_pixels = any(part.dtype == "uint8" for part in parts)
        return replace(self, parts=parts, dtype="uint8" if has_pixels else "float32")

    def with_channels(self, axis: str) -> "Space":
        """This array of three or four axes, with the channels of its images "first" or "last"."""
        if len(self.shape) == 4:
            return replace(self, channels_first=True, stacked_channels_first=axis == "first")
        return replace(self, channels_first=axis == "first")

    @property
    def _layered_shape(self) -> tuple[int, ...]:
        """A stack of images that have their channels first is one deep image."""
        if len(self.shape) != 4:
            return self.shape
        stack, first, middle, last = self.shape
        is_first = self.stacked_channels_first
        if is_first is None and (first == middle) != (middle == last):
            is_first = middle == last
        elif is_first is None:
            is_first = first <= 4 < last or 4 * first <= min(middle, last)
        return (stack * first, middle, last) if is_first else self.shape

    @property
    def leaves(self) -> list["Space"]:
        """The spaces inside a group, at any depth. Any other space is its own only leaf."""
        if self.kind != "group":
            return [self]
        return [leaf for part in self.parts for leaf in part.leaves]

    def _encode_leaves(
        self, observation: Any, batch: tuple[int, ...], clips: Any, library: Any
    ) -> list[np.ndarray]:
        if self.kind != "group":
            return [self.encode(observation, batch, clips, library).reshape(*batch, -1)]
        try:
            values = [observation[key] for key in self.keys]
        except (LookupError, TypeError):
            raise InputError(f"Expected an observation with the parts {self.keys}.") from None
        pairs = zip(self.parts, values, strict=True)
        return [
            leaf
            for part, value in pairs
            for leaf in part._encode_leaves(value, batch, clips, library)
        ]


def _numbers(observation: Any, shape: tuple[int, ...], library: Any) -> Any:
    try:
        array = library.asarray(observation)
        if library is np and array.dtype.kind not in "biuf":
            array = np.array([value + 0 for value in array.flat], float).reshape(array.shape)
    except (TypeError, ValueError):
        raise InputError(f"Expected an observation of numbers, got {observation!r:.80}.") from None
    if array.shape != shape and array.squeeze().shape != tuple(n for n in shape if n != 1):
        raise InputError(f"Expected an observation of shape {shape}, got {array.shape}.")
    return array.reshape(shape)


def _whole(array: np.ndarray, low: Any, high: Any, clips: Any) -> np.ndarray:
    """`array` once its values are known to be whole numbers from `low` to `high`."""
    is_real = array.dtype.kind == "f"
    outside = (array < low) | (array > high)
    if is_real:
        outside |= array != array.round()
    if not outside.any():
        return array
    if clips is not None:
        outside[clips] = False
    if outside.any():
        raise InputError(
            f"An observation holds {array[outside][0]}, which lies outside the observation space."
        )
    return np.nan_to_num(array.astype(float)).round().clip(low, high)


def describe(space: Any) -> Space:
    """The `Space` for a Gymnasium observation space, as far as that space alone tells.

    Bytes up to 255 on a grid are taken for pixels, and the shape suggests the channel axis.
    """
    described = _describe(space)
    if not 0 < math.prod(described.encoded_shape) <= MOST_OBSERVATION_VALUES:
        raise InputError(
            f"Observations must encode to between 1 and {MOST_OBSERVATION_VALUES:,} values."
        )
    return described


def _describe(space: Any) -> Space:
    from gymnasium import spaces

    if isinstance(space, spaces.Box) and len(space.shape) <= 4:
        is_grid = len(space.shape) >= 2
        is_pixels = is_grid and space.dtype == np.uint8 and space.high.max() == 255
        dtype: Any = "uint8" if is_pixels else "float32"
        return _array(space.shape, dtype)
    if isinstance(space, spaces.MultiBinary) and len(space.shape) <= 4:
        return _array(space.shape, "bool")
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        starts, counts = (tuple(np.ravel(x).tolist()) for x in (space.start, sizes))
        return Space("integers", np.shape(sizes), "bool", starts=starts, sizes=counts)
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = sorted(space.keys()) if isinstance(space, spaces.Dict) else range(len(space))
        parts = tuple(_describe(space[key]) for key in keys)  # type: ignore[index]
        return Space("group", keys=tuple(keys)).with_parts(parts)
    raise InputError(
        f"The observation space {space} is not supported. Use Box (up to 4 axes), Discrete, "
        "MultiDiscrete, MultiBinary, or a Dict or Tuple of these. "
        "gymnasium.wrappers.FilterObservation drops a part."
    )


def _array(shape: tuple[int, ...], dtype: Any) -> Space:
    space = Space("array", shape, dtype)
    return space.with_channels(guess_channel_axis(shape[-3:])[0]) if len(shape) >= 3 else space


def guess_channel_axis(shape: tuple[int, ...]) -> tuple[str, bool]:
    """Whether an image of three axes has its channels "first" or "last", and whether that is sure.

    It is sure if just two neighbours are equal, or if the shorter end also leaves clearly the
    squarer image.
    """
    first, middle, last = (max(side, 1) for side in shape)
    if (first == middle) != (middle == last):
        return "first" if middle == last else "last", True
    stretch = {
        "last": max(first / middle, middle / first),
        "first": max(middle / last, last / middle),
    }
    squarer, other = sorted(stretch, key=stretch.__getitem__)
    shorter = "first" if first < last else "last"
    is_clearly_squarer = 1.25 * stretch[squarer] <= stretch[other]
    if squarer != shorter and is_clearly_squarer and stretch[squarer] <= 2:
        return squarer, False
    return shorter, squarer == shorter and is_clearly_squarer
