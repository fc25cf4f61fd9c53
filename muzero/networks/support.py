"""Scalars as categorical distributions, through MuZero's invertible transform (appendix F)."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_envs.base import DEFAULT_EPISODE_LIMIT

EPSILON = 0.001
_HEADROOM = 8


def transform(x: Any) -> Any:
    """h(x) = sign(x)·(√(|x| + 1) - 1) + ε·x, in a form that does not cancel near 0."""
    return x / ((abs(x) + 1) ** 0.5 + 1) + EPSILON * x


def inverse_transform(y: Any) -> Any:
    """h⁻¹(y) = sign(y)·u·(u + 2), where u = √(|x| + 1) - 1 solves ε·u² + (1 + 2ε)·u = |y|.

    The paper's form subtracts nearly equal numbers, and loses about 1e-4 in float32.
    """
    b = 1 + 2 * EPSILON
    u = 2 * y / (b + (b * b + 4 * EPSILON * abs(y)) ** 0.5)
    return u * (abs(u) + 2)


@dataclass(frozen=True)
class Support:
    """`bins` points, evenly spaced in h(x), that cover x from -limit to limit.

    x counts in `unit`s of reward. A unit of 0 stands for a task that has paid nothing yet.

    A distribution stands for its mean, Σ pᵢ·xᵢ. With `averages_transformed` it stands for the
    paper's h⁻¹(Σ pᵢ·h(xᵢ)), which counts rare large outcomes for less than they are worth.
    """

    bins: int
    limit: float
    unit: Array | float = 1.0
    averages_transformed: bool = False

    @property
    def reach(self) -> Array | float:
        """The largest scalar that is not clipped."""
        return self.limit * self.unit

    def two_hot(self, x: Array) -> Array:
        """`[..., bins]` weights on the two points around x, which stand for x."""
        x = x / jnp.where(self.unit > 0, self.unit, 1.0)
        x = transform(x) if self.averages_transformed else x
        points = self._points
        x, gaps = jnp.clip(x, points[0], points[-1])[..., None], np.diff(points)
        rising = (x - points) / np.append(gaps[0], gaps)
        falling = (points - x) / np.append(gaps, gaps[-1])
        return jnp.maximum(1 + jnp.minimum(rising, falling), 0)

    def mean(self, logits: Array) -> Array:
        """`[...]` the scalar that logits `[..., bins]` stand for."""
        odds = jnp.exp(logits - logits.max(-1, keepdims=True))
        mean = (odds * self._points).sum(-1) / odds.sum(-1)
        return self.unit * (inverse_transform(mean) if self.averages_transformed else mean)

    @property
    def _points(self) -> np.ndarray:
        """`[bins]` what is averaged: each point's x, or its h(x)."""
        edge = transform(np.float64(self.limit))
        heights = np.linspace(-edge, edge, self.bins)
        points = heights if self.averages_transformed else inverse_transform(heights)
        return np.asarray(points, np.float32)


def automatic_limit(discount: float) -> float:
    """In units of reward: the return of an endless run of the largest typical rewards."""
    return _HEADROOM * min(max(1 / max(1 - discount, 1e-9), 100), DEFAULT_EPISODE_LIMIT)


def fitted_unit(unit: Array, rewards: Array, limit: float) -> Array:
    """The unit of reward, once `rewards` have been seen.

    It is the mean size of the first rewards that are not 0. A change rescales all that the networks
    have learned, so it grows only when the typical or the largest reward no longer fits the bins.
    """
    sizes = jnp.abs(rewards)
    typical = sizes.sum() / jnp.maximum((sizes > 0).sum(), 1)
    least = jnp.maximum(typical / _HEADROOM, 2 * sizes.max() / limit)
    return jnp.where(unit < least, jnp.maximum(typical * (unit == 0), 2 * least), unit)
