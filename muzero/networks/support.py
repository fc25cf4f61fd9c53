"""Scalars as categorical distributions, through MuZero's invertible transform (appendix F)."""

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array

EPSILON = 0.001


def transform(x: Array) -> Array:
    """h(x) = sign(x)·(√(|x| + 1) - 1) + ε·x, in a form that does not cancel near 0."""
    return x / (jnp.sqrt(jnp.abs(x) + 1) + 1) + EPSILON * x


def inverse_transform(y: Array) -> Array:
    """h⁻¹(y) = sign(y)·u·(u + 2), where u = √(|x| + 1) - 1 solves ε·u² + (1 + 2ε)·u = |y|.

    The paper's form subtracts nearly equal numbers, and loses about 1e-4 in float32.
    """
    b = 1 + 2 * EPSILON
    u = 2 * y / (b + jnp.sqrt(b * b + 4 * EPSILON * jnp.abs(y)))
    return u * (jnp.abs(u) + 2)


@dataclass(frozen=True)
class Support:
    """`bins` points, evenly spaced in h(x), that cover x from -limit to limit."""

    bins: int
    limit: float

    @property
    def _edge(self) -> float:
        return math.sqrt(self.limit + 1) - 1 + EPSILON * self.limit

    def two_hot(self, x: Array) -> Array:
        """`[..., bins]` weights on the two points around h(x), whose mean is h(x)."""
        position = (transform(x) / self._edge + 1) * ((self.bins - 1) / 2)
        position = jnp.clip(position, 0, self.bins - 1)
        return jnp.maximum(
            1 - jnp.abs(position[..., None] - np.arange(self.bins, dtype=np.float32)), 0
        )

    def mean(self, logits: Array) -> Array:
        """`[...]` the scalar that logits `[..., bins]` stand for."""
        points = np.linspace(-self._edge, self._edge, self.bins, dtype=np.float32)
        odds = jnp.exp(logits - logits.max(-1, keepdims=True))
        return inverse_transform((odds * points).sum(-1) / odds.sum(-1))
