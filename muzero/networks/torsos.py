"""The bodies of the networks. A latent state is a vector `[B, width]` or planes `[B, H, W, C]`."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.networks.convolution import convolution
from muzero.networks.inputs import Mixed
from muzero.networks.products import activation_type, dense

PLANAR_TORSOS = ("residual", "pixel")
_ACTION_PLANES = 8
LARGEST_SIDE = 20
"""Larger images are halved until they fit. No board is."""


class MlpBlocks(nn.Module):
    """Residual blocks on vectors."""

    blocks: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array, extra: Array | float = 0.0) -> Array:
        width = x.shape[-1]
        for _ in range(self.blocks):
            hidden = nn.relu(dense(width, self.dtype)(x) + extra)
            x = x + dense(width, self.dtype)(hidden)
        return x


class ConvBlocks(nn.Module):
    """Residual blocks of 3x3 convolutions on planes."""

    blocks: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array, extra: Array | float = 0.0) -> Array:
        channels = x.shape[-1]
        for block in range(self.blocks):
            hidden = nn.LayerNorm(dtype=activation_type(self.dtype))(x) if block else x
            hidden = nn.relu(convolution(channels, self.dtype)(hidden) + extra)
            x = x + convolution(channels, self.dtype)(hidden)
        return x


class ConvStem(nn.Module):
    """Turns an image into planes that are at most `LARGEST_SIDE` wide and high."""

    channels: int
    kernel: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        if max(x.shape[1:3]) <= LARGEST_SIDE:
            return nn.relu(convolution(self.channels, self.dtype, self.kernel)(x))
        while max(x.shape[1:3]) > LARGEST_SIDE:
            x = nn.relu(convolution(self.channels, self.dtype, self.kernel, stride=2)(x))
        return x


class PixelStem(nn.Module):
    """EfficientZero's downsampling by 16: two strided convolutions, then two poolings."""

    channels: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array) -> Array:
        for channels in (self.channels // 2, self.channels):
            x = convolution(channels, self.dtype, stride=2)(x)
            x = ConvBlocks(1, self.dtype)(
                nn.relu(nn.LayerNorm(dtype=activation_type(self.dtype))(x))
            )
        x = ConvBlocks(1, self.dtype)(nn.avg_pool(x, (3, 3), (2, 2), "SAME"))
        return nn.avg_pool(x, (3, 3), (2, 2), "SAME")


def in_patches(image: Array, side: int) -> Array:
    """`[B, H / side, W / side, side² · C]`: each square of pixels as the channels of one cell."""
    size, height, width, _ = image.shape
    squares = image.reshape(size, height // side, side, width // side, -1)
    return lax.collapse(squares.swapaxes(2, 3), 3)


def with_surroundings(features: Array, flags: Array) -> Array:
    """`[B, F]`: features `[B, H, W, C]`, then their mean over each plane of `flags`' set cells.

    What it means to have an enemy beside the player is then learned once, and not for each place.
    """
    features, flags = lax.collapse(features, 1, 3), lax.collapse(flags, 1, 3)
    shares = flags / jnp.maximum(flags.sum(1, keepdims=True), 1)
    pooled = jnp.einsum("bxp,bxc->bpc", shares, features)
    # Scaled so that the few pooled features are not drowned by the many others.
    return jnp.hstack([lax.collapse(features, 1) / 4, lax.collapse(pooled, 1) * 4])


def centred_view(flags: Array, radius: int) -> Array:
    """`[B, 2r + 1, 2r + 1, C]`: planes `[B, H, W, C]` around the first plane's first set cell."""
    width, channels = flags.shape[2:]
    rows, columns = jnp.divmod(lax.collapse(flags[..., 0], 1).argmax(-1), width)
    padded = jnp.pad(flags, ((0, 0), (radius, radius), (radius, radius), (0, 0)))
    # With each row's cells and channels along one axis, a CPU copies it as a whole.
    side, starts = 2 * radius + 1, jnp.stack([rows, columns * channels], 1)
    numbers = lax.GatherDimensionNumbers((1, 2), (), (1, 2), (0,), (0,))
    sizes = 1, side, side * channels
    view = lax.gather(lax.collapse(padded, 2), starts, numbers, sizes, mode="promise_in_bounds")
    return view.reshape(len(flags), side, side, channels)


class Representation(nn.Module):
    """Observations `[B, ...]`, as real numbers, to latent states."""

    torso: str
    width: int
    channels: int
    kernel: int
    patch: int
    blocks: int
    pooling: bool
    view_radius: int
    has_magnitude: bool  # Whether observations are real numbers, and not flags or pixels.
    dtype: Any

    @nn.compact
    def __call__(self, x: Any) -> Array:
        def stem(image: Array) -> Array:
            if self.torso == "pixel":
                return PixelStem(self.channels, self.dtype)(image)
            if self.torso == "mlp":
                return image
            return ConvStem(self.channels, self.kernel, self.dtype)(in_patches(image, self.patch))

        view = centred_view(x, self.view_radius) if self.view_radius else None
        if isinstance(x, Mixed):
            x = jnp.hstack([*(lax.collapse(stem(image), 1) for image in x.images), x.features])
        elif self.pooling and self.torso == "conv_mlp":
            x = with_surroundings(stem(x), x)
        else:
            x = stem(x)
        if view is not None:
            x = jnp.hstack([lax.collapse(x, 1) / (4 if x.ndim == 4 else 1), lax.collapse(view, 1)])
        if x.ndim == 4 and self.torso in PLANAR_TORSOS:
            return ConvBlocks(self.blocks, self.dtype)(x)
        # With no bias, normalising the latent state would erase a real vector's magnitude.
        bias = nn.initializers.normal(1.0 if self.has_magnitude and self.torso == "mlp" else 0.01)
        x = dense(self.width, self.dtype, bias_init=bias)(x.reshape(len(x), -1))
        return MlpBlocks(self.blocks, self.dtype)(x)


class Dynamics(nn.Module):
    """Latent states and actions to the next latent states.

    Actions are numbers `[B]` below `num_actions`, or so many features `[B, num_actions]`.
    """

    num_actions: int
    blocks: int
    dtype: Any

    @nn.compact
    def __call__(self, latent: Array, action: Array) -> Array:
        # On a board each action gets its own pattern of planes, so it can mark where it plays.
        on_planes = latent.ndim == 4
        shape = (*latent.shape[1:3], _ACTION_PLANES) if on_planes else latent.shape[1:]
        table = self.param(
            "actions", nn.initializers.normal(1.0, jnp.float32), (self.num_actions, *shape)
        )
        table = table.astype(activation_type(self.dtype))
        if action.ndim == 1:
            code = table.at[action].get(mode="promise_in_bounds")
        else:
            code = jnp.tensordot(action.astype(table.dtype), table, 1)
        if not on_planes:
            return MlpBlocks(self.blocks, self.dtype)(latent, code)
        code = dense(latent.shape[-1], self.dtype, use_bias=False)(code)
        return ConvBlocks(self.blocks, self.dtype)(latent, code)


def normalise(latent: Array, method: str) -> Array:
    """Scales each latent state: to [0, 1] as in the paper, or to mean 0 and variance 1."""
    x, axes = latent.astype(jnp.float32), tuple(range(1, latent.ndim))
    if method == "layer":
        return jax.nn.standardize(x, axes).astype(latent.dtype)
    low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    return ((x - low) / jnp.maximum(high - low, 1e-5)).astype(latent.dtype)
