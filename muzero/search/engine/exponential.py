"""The exponential of the search's softmaxes.

On one number at a time, XLA's `exp` spends most of its time on checks of range that a softmax does
not need. It took half of a descent by Gumbel's rule.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

_LN_2 = math.log(2)
_SERIES = 2 / _LN_2, _LN_2 / 6, -(_LN_2**3) / 360
"""The first terms of f·coth(f·ln 2 / 2) in powers of f². With c for it, 2^f = 1 + 2f / (c - f)."""
_BIAS, _FRACTION_BITS = 127, 23


@jax.jit
def exp_of_negative(x: Array) -> Array:
    """Computes eˣ for float32 x ≤ 0, to within 2e-7. It is exactly 1 at 0, and 0 at -inf."""
    power = jnp.maximum(x * (1 / _LN_2), -_BIAS)
    whole = jnp.floor(power + 0.5)
    f = power - whole
    square = f * f
    c = _SERIES[0] + square * (_SERIES[1] + square * _SERIES[2])
    # Beside 2²³, a whole number lies in a float's lowest bits. A conversion would check its range.
    bits = (
        lax.bitcast_convert_type(whole + (2**_FRACTION_BITS + _BIAS), jnp.int32) << _FRACTION_BITS
    )
    return (1 + (f + f) / (c - f)) * lax.bitcast_convert_type(bits, jnp.float32)
