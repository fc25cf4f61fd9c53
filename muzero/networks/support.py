"""Values and rewards as categorical distributions (MuZero, appendix F)."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero.networks.odds import odds_against
from muzero_envs.base import DEFAULT_EPISODE_LIMIT

EPSILON = 0.001
_HEADROOM = 8


def transform(x: Any) -> Any:
    """h(x) = sign(x)·(√(|x| + 1) - 1) + ε·x, in a form that does not cancel near 0."""
    return x / ((abs(x) + 1) ** 0.5 + 1) + EPSILON * x


def inverse_transform(y: Array) -> Array:
    """h⁻¹(y) = sign(y)·u·(u + 2), where u = √(|x| + 1) - 1 solves ε·u² + (1 + 2ε)·u = |y|.

    The paper's form subtracts nearly equal numbers, and loses about 1e-4 in float32.
    """
    b = 1 + 2 * EPSILON
    u = 2 * y / (b + jnp.sqrt(b * b + 4 * EPSILON * jnp.abs(y)))
    return u * (abs(u) + 2)


@dataclass(frozen=True)
class Support:
    """A categorical distribution over `bins` points that cover x from -limit to limit.

    The points are evenly spaced in sign(x)·ln(1 + |x|), which keeps small values apart however
    large the limit is. A distribution stands for its mean, Σ pᵢ·xᵢ.

    With `averages_transformed` it has the paper's form: the points are evenly spaced in h(x), and
    it stands for h⁻¹(Σ pᵢ·h(xᵢ)). That counts rare large outcomes for less than they are worth.

    x counts in `unit`s of reward. A unit of 0 stands for a task that has paid nothing yet.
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
        odds = odds_against(logits, logits.max(-1, keepdims=True))
        mean = (odds * self._points).sum(-1) / odds.sum(-1)
        return self.unit * (inverse_transform(mean) if self.averages_transformed else mean)

    @property
    def _points(self) -> np.ndarray:
        """`[bins]` what is averaged: each point's x, or its h(x)."""
        even = np.linspace(-1, 1, self.bins)
        if self.averages_transformed:
            return np.asarray(even * transform(self.limit), np.float32)
        return np.asarray(np.sign(even) * np.expm1(abs(even) * np.log1p(self.limit)), np.float32)


def automatic_limit(discount: float) -> float:
    """In units of reward: the return of an endless run of the largest typical rewards."""
    return _HEADROOM * min(max(1 / max(1 - discount, 1e-9), 100), DEFAULT_EPISODE_LIMIT)


def fitted_unit(unit: Array, rewards: Array, limit: float) -> Array:
    """The unit of reward, once `rewards` have been seen.

    It is the mean size of the first rewards that are not 0. A change rescales all that the networks
    have learned, so it grows only when the typical or the largest reward no longer fits the bins.

    A negative unit came with another run's weights. It is kept if the first rewards suit it.
    """
    sizes = jnp.abs(rewards)
    typical = sizes.sum() / jnp.maximum((sizes > 0).sum(), 1)
    suits = typical * _HEADROOM > -unit
    unit = jnp.where((unit < 0) & (typical > 0), -unit * suits, unit)
    least = jnp.maximum(typical / _HEADROOM, 2 * sizes.max() / limit)
    return jnp.where(abs(unit) < least, jnp.maximum(typical * (unit == 0), 2 * least), unit)
