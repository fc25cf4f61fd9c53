"""From stored observations to the real numbers that a representation network is given."""

import math
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero_envs.spaces import Space

STATISTICS = "statistics"
_STATISTICS_MEMORY = 1000  # In updates.


class Mixed(NamedTuple):
    """A Dict or Tuple observation that holds images."""

    images: list[Array]  # Each [B, H, W, C], in the order of their keys.
    features: Array  # [B, F] everything else.


def unpack(packed: Array, space: Space) -> Mixed:
    """Undoes `Space.encode` for bytes `[B, history · size]`. History goes along the last axes."""
    frames = packed.reshape(len(packed), -1, space.encoded_shape[0])
    images, start = [], 0
    for shape in space.image_shapes:
        pixels = frames[..., start : start + math.prod(shape)].reshape(*frames.shape[:2], *shape)
        images.append(lax.collapse(jnp.moveaxis(pixels, 1, -2), 3))
        start += math.prod(shape)
    words = frames[..., start:].reshape(len(packed), frames[0, :, start:].size // 4, 4)
    return Mixed(images, lax.bitcast_convert_type(words, jnp.float32))


def as_real(x: Array, dtype: Any) -> Array:
    """Pixels run from 0 to 1."""
    return x.astype(dtype) * (1 / 255 if x.dtype == jnp.uint8 else 1)


class Standardize(nn.Module):
    """(x - mean) / deviation for each feature or channel, by running statistics.

    The statistics live in their own collection, and move only while it is mutable.
    """

    by_pixel: bool = False
    """A mean for each pixel and one deviation for all: it removes an image's still background."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shape = x.shape[1:] if self.by_pixel else x.shape[-1:]
        mean = self.variable(STATISTICS, "mean", jnp.zeros, shape, jnp.float32)
        variance = self.variable(STATISTICS, "variance", jnp.ones, shape, jnp.float32)
        count = self.variable(STATISTICS, "count", jnp.zeros, (), jnp.float32)
        if self.is_mutable_collection(STATISTICS) and not self.is_initializing():
            count.value = jnp.minimum(count.value + 1, _STATISTICS_MEMORY)
            rate, rows = 1 / count.value, x.reshape(-1, *shape)
            shift = rows.mean(0) - mean.value
            mean.value += rate * shift
            variance.value = (1 - rate) * (variance.value + rate * shift**2) + rate * rows.var(0)
        # The floor keeps the rounding error of a constant feature from being magnified.
        floor = jnp.square(1e-4 * mean.value) + 1e-16
        spread = (variance.value + floor).mean() if self.by_pixel else variance.value + floor
        return jnp.clip((x - mean.value) * jax.lax.rsqrt(spread), -10, 10)
