"""Dense layers whose matrix products use a CPU's bfloat16 instructions.

Such a processor multiplies bfloat16 matrices about three times as fast as float32 ones, and is
slower at everything else in bfloat16. So training rounds only the operands of large products.
Their sums, and all other arrays, are float32. That is also how a TPU multiplies float32 matrices.
"""

import contextlib
import functools
import math
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

_FEWEST_MULTIPLICATIONS = 2**18  # Below either limit, rounding costs more than it saves.
_SHORTEST_SIDE = 32
# JAX traces anew when one of these changes.
_is_training = jax.make_user_context(False)
_keeps_forward_mode = jax.make_user_context(False)


@functools.cache
def cpu_has_bfloat16() -> bool:
    """Whether Linux lists bfloat16 instructions among the processor's features."""
    features = Path("/proc/cpuinfo")
    return features.exists() and bool(re.search(r"\b(avx512_|amx_)?bf16\b", features.read_text()))


@contextlib.contextmanager
def training_precision() -> Iterator[None]:
    """Lets the layers that are traced within round their operands. An agent's own never do."""
    with _is_training(True):
        yield


def keeping_forward_mode() -> Any:
    """A context for users' code, in which dense layers' derivatives are float32 and in any mode."""
    return _keeps_forward_mode(True)


def rounds_operands() -> bool:
    """Whether large products are in bfloat16, on this processor and at JAX's chosen precision."""
    precision = jax.config.values["jax_default_matmul_precision"]
    is_allowed = _is_training.value and precision in (None, "default", "bfloat16")
    return is_allowed and jax.default_backend() == "cpu" and cpu_has_bfloat16()


def activation_type(dtype: Any) -> Any:
    """The type of the arrays between the layers of a network of type `dtype`."""
    return jnp.dtype(jnp.float32 if jax.default_backend() == "cpu" else dtype)


def dense(features: int, dtype: Any, **options: Any) -> nn.Dense:
    """Flax's dense layer, for a network of type `dtype`. `options` are those of `nn.Dense`."""

    def dot(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
        rows = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])
        return product(rows, kernel, rounds_operands()).reshape(*x.shape[:-1], features)

    return nn.Dense(features, dtype=activation_type(dtype), dot_general=dot, **options)


def product(x: Array, kernel: Array, may_round: bool) -> Array:
    """`[M, K]` times `[K, N]`. If it pays, it and its gradients round their operands."""
    if not (may_round and rounding_pays(x.shape[0], x.shape[1], kernel.shape[1])):
        return x @ kernel
    if _keeps_forward_mode.value:
        return with_rounded_inputs(multiplied)(x, kernel)
    return _rounded_product(x, kernel)


def rounding_pays(rows: int, inner: int, columns: int) -> bool:
    """Whether a product of these sizes is faster in bfloat16, the rounding included."""
    sides = rows, inner, columns
    return min(sides) >= _SHORTEST_SIDE and math.prod(sides) >= _FEWEST_MULTIPLICATIONS


def with_rounded_inputs(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function that only moves its inputs and calls `multiplied` work in bfloat16.

    The inputs reach it as uint16 bits. XLA's own conversion takes twice as long, and is repeated
    for each copy that is made of it. Derivatives are those of the float32 function.
    """

    @jax.custom_jvp
    def on_bits(*inputs: Array) -> Any:
        words = (lax.bitcast_convert_type(x, jnp.uint32) for x in inputs)
        return function(*(((word + 0x8000) >> 16).astype(jnp.uint16) for word in words))

    on_bits.defjvp(lambda at, along: (on_bits(*at), jax.jvp(function, at, along)[1]))
    return on_bits


def multiplied(left: Array, right: Array, axes: tuple[int, int] = (1, 0)) -> Array:
    """The product of two matrices of floats or of bfloat16's bits, summed over `axes`."""
    if left.dtype != jnp.uint16:
        return jnp.tensordot(left, right, axes)
    if axes[0] == 0:
        # XLA would fold the transposition into a product, which it can only compute in float32.
        # Padding that is cut off again keeps the two apart.
        left = jnp.pad(left, ((0, 0), (0, 8))).T[:-8]
    left, right = (lax.bitcast_convert_type(x, jnp.bfloat16) for x in (left, right))
    result = jnp.tensordot(left, right, (1, axes[1]), preferred_element_type=jnp.float32)
    # With jax 0.10 the product fails to run if XLA folds a later transposition into it.
    return lax.optimization_barrier(result)


@jax.custom_vjp
def _rounded_product(x: Array, kernel: Array) -> Array:
    return with_rounded_inputs(multiplied)(x, kernel)


@with_rounded_inputs
def _gradients(x: Array, kernel: Array, gradient: Array) -> tuple[Array, Array]:
    return multiplied(gradient, kernel, (1, 1)), multiplied(x, gradient, (0, 0))


_rounded_product.defvjp(
    lambda *inputs: (_rounded_product(*inputs), inputs),
    lambda inputs, gradient: _gradients(*inputs, gradient),
)
