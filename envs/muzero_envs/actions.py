"""Actions with several parts. The agent's own form is a flat vector `[D]`."""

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
    dtype: str
    low: tuple[float, ...]  # [D] in the environment's own units. Both ends are allowed.
    high: tuple[float, ...]

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of choices for each integer part."""
        return tuple(int(high - low) + 1 for low, high in zip(self.low, self.high, strict=True))

    def decode(self, action: Any) -> Any:
        """`[..., *shape]` in the environment's range and dtype, from NumPy or JAX `[..., D]`."""
        low, high = np.array(self.low), np.array(self.high)
        own = low + action if self.kind == "integer" else (low + high + action * (high - low)) / 2
        own = own if np.dtype(self.dtype).kind == "f" else own.round()
        return own.clip(low, high).astype(self.dtype).reshape(*action.shape[:-1], *self.shape)

    def uniform(self, draws: Any) -> Any:
        """Random actions `[..., D]` in the agent's form, from uniform draws in [0, 1)."""
        if self.kind == "real":
            return (2 * draws - 1).astype(np.float32)
        return (draws * np.array(self.sizes, np.float32)).astype(np.int32)


def describe_actions(space: Any) -> dict[str, Any]:
    """The fields of an `EnvSpec` for a Gymnasium action space."""
    from gymnasium import spaces

    kind: Any = "integer"
    if isinstance(space, spaces.Discrete):
        return {"num_actions": int(space.n), "first_action": int(space.start)}
    if isinstance(space, spaces.Box):
        kind, low, high = "real", space.low, space.high
        if not (space.is_bounded() and (abs(np.stack([low, high]).astype(float)) < 1e30).all()):
            raise InputError(
                f"The action space {space} has no finite bounds, so there is no range to search."
            )
    elif isinstance(space, spaces.MultiDiscrete):
        low, high = space.start, space.start + (space.nvec - 1)
    elif isinstance(space, spaces.MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        raise InputError(
            f"The action space {space} is not supported. Use Discrete, MultiDiscrete, MultiBinary "
            "or a bounded Box."
        )
    if not 1 <= low.size <= MOST_PARTS:
        raise InputError(f"An action must have from 1 to {MOST_PARTS:,} parts, not {low.size:,}.")
    ends = (tuple(end.astype(float).ravel().tolist()) for end in (low, high))
    return {"num_actions": 1, "vectors": VectorActions(kind, low.shape, str(space.dtype), *ends)}
