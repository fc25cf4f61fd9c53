"""Actions with several parts. The agent's own form is a flat vector `[D]`."""

import functools
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from muzero_envs.errors import InputError

MOST_PARTS = 4096


@dataclass(frozen=True)
class VectorActions:
    """To the agent, "real" parts run from -1 to 1, and "integer" parts count from 0."""

    kind: Literal["real", "integer"]
    shape: tuple[int, ...]
    dtype: str  # NumPy's name for it, or "tuple" or "dict".
    low: tuple[float, ...]  # [D] in the environment's own units. Both ends are allowed.
    high: tuple[float, ...]
    keys: tuple[str | int, ...] = ()  # Of a Dict or Tuple of actions, whose `parts` are joined.
    parts: tuple["VectorActions", ...] = ()

    @functools.cached_property
    def sizes(self) -> tuple[int, ...]:
        """The number of choices for each integer part."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    @functools.cached_property
    def choices(self) -> np.ndarray:
        """`[D · largest size]` the layout of a mask: true where a part has that choice."""
        return (np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]).ravel()

    def decode(self, action: Any) -> Any:
        """`[..., *shape]` in the environment's range and dtype, from NumPy or JAX `[..., D]`.

        A Dict or Tuple space gives a dict or tuple of such arrays.
        """
        if self.parts:
            ends = np.cumsum([len(part.low) for part in self.parts]).tolist()
            values = tuple(
                part.decode(action[..., end - len(part.low) : end])[()]
                for part, end in zip(self.parts, ends, strict=True)
            )
            is_tuple = self.dtype == "tuple"
            return values if is_tuple else dict(zip(self.keys, values, strict=True))
        low, high = np.array(self.low), np.array(self.high)
        x = low + action if self.kind == "integer" else (low + high + action * (high - low)) / 2
        x = x if np.dtype(self.dtype).kind == "f" else x.round()
        return x.clip(low, high).astype(self.dtype).reshape((*action.shape[:-1], *self.shape))

    def encode(self, actions: Any, size: int, library: Any = np) -> Any:
        """Undoes `decode` for a batch of `size` actions. `library` is NumPy or `jax.numpy`."""
        if self.parts:
            pairs = zip(self.keys, self.parts, strict=True)
            return library.hstack([part.encode(actions[key], size, library) for key, part in pairs])
        given, shape = library.asarray(actions), (size, *self.shape)
        if given.shape != shape:
            raise InputError(f"actions must have the shape {shape}, not {given.shape}.")
        low, high = np.array(self.low), np.array(self.high)
        steps = given.reshape(size, -1) - low
        if self.kind == "integer":
            return steps.astype(np.int32)
        return (2 * steps / np.where(high > low, high - low, 1) - 1).astype(np.float32)

    def uniform(self, draws: Any) -> Any:
        """Random actions `[..., D]` in the agent's form, from uniform draws in [0, 1)."""
        if self.kind == "real":
            return (2 * draws - 1).astype(np.float32)
        return (draws * np.array(self.sizes, np.float32)).astype(np.int32)


def describe_actions(space: Any) -> dict[str, Any]:
    """The fields of an `EnvSpec` for a Gymnasium action space."""
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return {"num_actions": int(space.n), "first_action": int(space.start)}
    vectors = _describe(space)
    if not 1 <= len(vectors.low) <= MOST_PARTS:
        raise InputError(
            f"An action must have from 1 to {MOST_PARTS:,} parts, not {len(vectors.low):,}."
        )
    return {"num_actions": 1, "vectors": vectors}


def _describe(space: Any) -> VectorActions:
    from gymnasium import spaces

    kind: Any = "integer"
    if isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
        is_tuple = isinstance(space, spaces.Tuple)
        keys = tuple(range(len(space)) if is_tuple else space)
        parts = tuple(_describe(space[key]) for key in keys)  # type: ignore[index]
        if len({part.kind for part in parts}) > 1:
            raise InputError(
                f"The action space {space} mixes a Box with discrete parts, which is not "
                "supported. Give it as one Box, and round the discrete parts in a wrapper."
            )
        lows, highs = (sum((getattr(part, end) for part in parts), ()) for end in ("low", "high"))
        container = "tuple" if is_tuple else "dict"
        return VectorActions(parts[0].kind, (len(lows),), container, lows, highs, keys, parts)
    if isinstance(space, spaces.Box):
        kind, low, high = "real", space.low, space.high
        if not (space.is_bounded() and (abs(np.stack([low, high]).astype(float)) < 1e30).all()):
            raise InputError(
                f"The action space {space} has no finite bounds, so there is no range to search."
            )
    elif isinstance(space, spaces.Discrete):
        low, high = np.array(space.start), np.array(space.start + (space.n - 1))
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + (space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(
            f"The action space {space} is not supported. Use Discrete, MultiDiscrete, MultiBinary, "
            "a bounded Box, or a Tuple or Dict of these."
        )
    own_low, own_high = (tuple(end.astype(float).ravel().tolist()) for end in (low, high))
    return VectorActions(kind, low.shape, str(space.dtype), own_low, own_high)
