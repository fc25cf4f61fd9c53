"""The exponential of the search's softmaxes.

On one number at a time, XLA's `exp` spends most of its time on checks of range that a softmax does
not need. It took half of a descent by Gumbel's rule.
"""

import math

import jax
import jax.numpy as jnp
from jax import Array, lax

_COEFFICIENTS = 0.693147, 0.24022242, 0.055507336, 0.009671513, 0.0013264727
"""Of f to f⁵ in the polynomial 1 + ... that is closest to 2^f for |f| ≤ ½, relative to 2^f."""
_BIAS, _FRACTION_BITS = 127, 23


@jax.jit
def exp_of_negative(x: Array) -> Array:
    """Computes eˣ for float32 x ≤ 0, to within 3e-7. It is exactly 1 at 0, and 0 at -inf."""
    power = jnp.maximum(x * math.log2(math.e), -_BIAS)
    whole = jnp.floor(power + 0.5)
    f = power - whole
    a, b, c, d, e = _COEFFICIENTS
    square = f * f
    of_fraction = (1 + a * f) + square * ((b + c * f) + square * (d + e * f))
    # Beside 2²³, a whole number lies in a float's lowest bits. A conversion would check its range.
    bits = (
        lax.bitcast_convert_type(whole + (2**_FRACTION_BITS + _BIAS), jnp.int32) << _FRACTION_BITS
    )
    return of_fraction * lax.bitcast_convert_type(bits, jnp.float32)
