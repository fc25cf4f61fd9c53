"""Convolutions as matrix products, which is the fast way on a CPU.

Inside a compiled loop, such as the learner's, XLA's CPU backend computes a convolution's gradients
with a naive kernel that is about 20 times slower, and it has no convolution in bfloat16.
"""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.networks.products import (
    activation_type,
    multiplied,
    product,
    rounding_pays,
    rounds_operands,
    with_rounded_inputs,
)

Padding = tuple[int, int]


def convolution(channels: int, dtype: Any, side: int = 3, stride: int = 1) -> nn.Conv:
    """A layer for planes `[B, H, W, C]`, padded so that stride 1 keeps their size."""

    def on_a_cpu(planes: Array, kernel: Array, *_: Any, **__: Any) -> Array:
        return _convolve(planes, kernel, stride, rounds_operands())

    return nn.Conv(
        channels,
        (side, side),
        stride,
        [_padding(side)] * 2,
        dtype=activation_type(dtype),
        conv_general_dilated=on_a_cpu if jax.default_backend() == "cpu" else None,
    )


@functools.partial(jax.custom_vjp, nondiff_argnums=(2, 3))
def _convolve(planes: Array, kernel: Array, stride: int, may_round: bool) -> Array:
    if may_round and stride == 1 and _rounding_pays(planes, kernel):
        return with_rounded_inputs(_row_by_row)(planes, kernel)
    padding, layout = [_padding(len(kernel))] * 2, ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        planes, kernel, (stride, stride), padding, dimension_numbers=layout
    )


def _row_by_row(planes: Array, kernel: Array) -> Array:
    """Applies each row of the kernel to each row of the planes, then shifts and adds the results.

    That copies a third as much as whole 3x3 patches would.
    """
    side, _, inputs, outputs = kernel.shape
    padding, rows = _padding(side), kernel.transpose(1, 2, 0, 3).reshape(side * inputs, -1)
    sums = multiplied(_patches(planes, (2,), padding), rows)
    parts = jnp.split(sums.reshape(*planes.shape[:3], side * outputs), side, -1)
    return functools.reduce(jnp.add, (_shifted(x, 1, padding)[i] for i, x in enumerate(parts)))


def _forward(planes: Array, kernel: Array, stride: int, may_round: bool) -> tuple[Array, Any]:
    return _convolve(planes, kernel, stride, may_round), (planes, kernel)


def _backward(
    stride: int, may_round: bool, inputs: tuple[Array, Array], gradient: Array
) -> tuple[Array, Array]:
    def as_product(planes: Array, kernel: Array) -> Array:
        patches = _patches(planes, (1, 2), _padding(len(kernel)), stride)
        return product(patches, lax.collapse(kernel, 0, 3), may_round)

    if stride > 1 or inputs[0].shape[-1] < gradient.shape[-1]:
        return jax.vjp(as_product, *inputs)[1](lax.collapse(gradient, 0, 3))
    if may_round and _rounding_pays(*inputs):
        return with_rounded_inputs(_gradients)(*inputs, gradient)
    return _gradients(*inputs, gradient)


def _gradients(planes: Array, kernel: Array, gradient: Array) -> tuple[Array, Array]:
    """At stride 1 the gradient's patches serve both products, with the kernel turned half round."""
    side, _, inputs, _ = kernel.shape
    patches = _patches(gradient, (1, 2), _padding(side)[::-1])
    turned = kernel[::-1, ::-1].swapaxes(2, 3).reshape(-1, inputs)
    of_turned = multiplied(lax.collapse(planes, 0, 3), patches, (0, 0))
    of_kernel = jnp.moveaxis(of_turned.reshape(inputs, side, side, -1), 0, 2)[::-1, ::-1]
    return multiplied(patches, turned).reshape(planes.shape), of_kernel


_convolve.defvjp(_forward, _backward)


def _padding(side: int) -> Padding:
    return (side - 1) // 2, side // 2


def _rounding_pays(planes: Array, kernel: Array) -> bool:
    side, _, inputs, outputs = kernel.shape
    return rounding_pays(planes.size // inputs, side * inputs, side * outputs)


def _patches(planes: Array, axes: tuple[int, ...], padding: Padding, stride: int = 1) -> Array:
    """`[cells, neighbours · C]` each cell's neighbours along `axes`, in the kernel's order."""
    copies = [planes]
    for axis in axes:
        copies = [x for copy in copies for x in _shifted(copy, axis, padding, stride)]
    return lax.collapse(jnp.concatenate(copies, -1), 0, 3)


def _shifted(planes: Array, axis: int, padding: Padding, stride: int = 1) -> list[Array]:
    """The planes as each position of the kernel along one axis sees them."""
    padded = jnp.pad(planes, [padding if i == axis else (0, 0) for i in range(planes.ndim)])
    size, side = planes.shape[axis], sum(padding) + 1
    return [lax.slice_in_dim(padded, start, start + size, stride, axis) for start in range(side)]
