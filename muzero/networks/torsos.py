"""The bodies of the networks. A latent state is a vector `[B, width]` or planes `[B, H, W, C]`."""

import math
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.networks.convolution import convolution
from muzero.networks.inputs import Mixed

PLANAR_TORSOS = ("residual", "pixel")
_ACTION_PLANES = 8
_HEAD_PLANES = 8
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
            hidden = nn.relu(nn.Dense(width, dtype=self.dtype)(x) + extra)
            x = x + nn.Dense(width, dtype=self.dtype)(hidden)
        return x


class ConvBlocks(nn.Module):
    """Residual blocks of 3x3 convolutions on planes."""

    blocks: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Array, extra: Array | float = 0.0) -> Array:
        channels = x.shape[-1]
        for block in range(self.blocks):
            hidden = nn.LayerNorm(dtype=self.dtype)(x) if block else x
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
            x = ConvBlocks(1, self.dtype)(nn.relu(nn.LayerNorm(dtype=self.dtype)(x)))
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
    size = (2 * radius + 1, 2 * radius + 1, channels)
    return jax.vmap(lambda x, i, j: lax.dynamic_slice(x, (i, j, 0), size))(padded, rows, columns)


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
    dtype: Any

    @nn.compact
    def __call__(self, x: Any, has_magnitude: bool) -> Array:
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
        bias = nn.initializers.normal(1.0 if has_magnitude and self.torso == "mlp" else 0.01)
        x = nn.Dense(self.width, bias_init=bias, dtype=self.dtype)(x.reshape(len(x), -1))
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
        table = self.param("actions", nn.initializers.normal(1.0), (self.num_actions, *shape))
        if action.ndim == 1:
            code = table.astype(self.dtype).at[action].get(mode="promise_in_bounds")
        else:
            code = jnp.tensordot(action.astype(self.dtype), table.astype(self.dtype), 1)
        if not on_planes:
            return MlpBlocks(self.blocks, self.dtype)(latent, code)
        code = nn.Dense(latent.shape[-1], use_bias=False, dtype=self.dtype)(code)
        return ConvBlocks(self.blocks, self.dtype)(latent, code)


class Heads(nn.Module):
    """Latent states to one group of logits `[B, size]` for each of `sizes`, all zero at first."""

    sizes: tuple[int, ...]
    width: int
    blocks: int
    dtype: Any
    body: nn.Module | None = None  # In place of the hidden layers.

    @nn.compact
    def __call__(self, latent: Array) -> list[Array]:
        if self.body is None:
            vector = _as_vector(latent, self.dtype)
            hidden = nn.Dense(self.width, dtype=self.dtype)(vector)
            hidden = nn.relu(MlpBlocks(self.blocks, self.dtype)(hidden))
        else:
            hidden = lax.collapse(self.body(latent), 1)
        return [_logits(hidden, size, self.dtype) for size in self.sizes]


class RewardMemory(nn.Module):
    """An LSTM over latent states, which predicts logits `[B, bins]` of the rewards' sum so far."""

    width: int
    bins: int
    dtype: Any

    @nn.compact
    def __call__(self, memory: Array, latent: Array) -> tuple[Array, Array]:
        """`memory` `[B, 2, width]` holds the cell and the hidden state."""
        vector = _as_vector(latent, self.dtype)
        cell = nn.OptimizedLSTMCell(self.width, dtype=self.dtype)
        carry, hidden = cell((memory[:, 0], memory[:, 1]), vector)
        hidden = nn.relu(nn.Dense(self.width, dtype=self.dtype)(hidden))
        return jnp.stack(carry, 1).astype(memory.dtype), _logits(hidden, self.bins, self.dtype)


class ChanceEncoder(nn.Module):
    """Logits `[B, codes]` of what chance did, from an afterstate and what followed it."""

    codes: int
    width: int
    dtype: Any

    @nn.compact
    def __call__(self, afterstate: Array, observed: Array, facts: Array) -> Array:
        x = jnp.hstack([lax.collapse(afterstate, 1), lax.collapse(observed, 1), facts])
        hidden = nn.relu(nn.Dense(self.width, dtype=self.dtype)(x))
        logits = nn.Dense(self.codes, use_bias=False, dtype=self.dtype)(hidden)
        # It runs only in training. Standardised over the batch, no code can take over for good.
        return jax.nn.standardize(logits.astype(jnp.float32), 0)


class Projector(nn.Module):
    """One of SimSiam's two small MLPs. It runs only in training, so the batch normalises it."""

    hidden_sizes: tuple[int, ...]
    size: int
    dtype: Any

    @nn.compact
    def __call__(self, latent: Array) -> Array:
        x = lax.collapse(latent, 1)
        for size in self.hidden_sizes:
            x = nn.Dense(size, use_bias=False, dtype=self.dtype)(x)
            x = nn.relu(jax.nn.standardize(x.astype(jnp.float32), 0))
        return nn.Dense(self.size, dtype=self.dtype)(x).astype(jnp.float32)


def _as_vector(latent: Array, dtype: Any) -> Array:
    if latent.ndim == 4:
        latent = nn.relu(nn.Dense(_HEAD_PLANES, dtype=dtype)(latent))
    return lax.collapse(latent, 1)


def _logits(hidden: Array, size: int, dtype: Any) -> Array:
    layer = nn.Dense(size, kernel_init=nn.initializers.zeros, dtype=dtype)
    return layer(hidden).astype(jnp.float32)


class Decoder(nn.Module):
    """Latent states to observations `[B, *shape]`, linearly, and cell by cell where it can."""

    shape: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, latent: Array) -> Array:
        by_cell = latent.shape[1:-1] == self.shape[:-1]
        x = latent if by_cell else latent.reshape(len(latent), -1)
        size = self.shape[-1] if by_cell else math.prod(self.shape)
        return _logits(x, size, self.dtype).reshape(len(latent), *self.shape)


def normalise(latent: Array, method: str) -> Array:
    """Scales each latent state: to [0, 1] as in the paper, or to mean 0 and variance 1."""
    x, axes = latent.astype(jnp.float32), tuple(range(1, latent.ndim))
    if method == "layer":
        return jax.nn.standardize(x, axes).astype(latent.dtype)
    low, high = x.min(axes, keepdims=True), x.max(axes, keepdims=True)
    return ((x - low) / jnp.maximum(high - low, 1e-5)).astype(latent.dtype)
