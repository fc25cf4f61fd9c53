"""The exponentials of a softmax. Over the value's bins they are a large part of a CPU's work."""

import jax
import jax.numpy as jnp
from jax import Array, lax

_LOG2_E = 1.442695041
_LOWEST = -80.0  # Its exponential is still a normal float32.
_ROUNDER = 1.5 * 2**23 + 127
"""Added to a float32, it leaves the nearest integer in the low bits, with an exponent's offset."""
_ROUNDER_BITS = 0x4B400000 + 127
_POWER_OF_TWO = (0.00132187, 0.00967171, 0.05550893, 0.24022238, 0.69314686, 1.0)
"""A polynomial that is within 2e-7 of 2ˣ, for x from -0.5 to 0.5."""


@jax.custom_jvp
def odds_against(logits: Array, largest: Array) -> Array:
    """exp(logits - largest), for logits `[..., n]` and their maxima `[..., 1]`, held fixed."""
    shifted = logits - largest
    if jax.default_backend() != "cpu" or shifted.dtype != jnp.float32:
        return jnp.exp(shifted)
    # XLA's own takes twice as long, and ten times as long in rows that it does not vectorise.
    # The choice changes nothing, but keeps the subtraction out of a slow library kernel.
    exponent = jnp.maximum(jnp.where(logits > largest, 0.0, shifted), _LOWEST) * _LOG2_E
    bits = lax.bitcast_convert_type(exponent + _ROUNDER, jnp.int32)
    fraction = exponent - (bits - _ROUNDER_BITS).astype(jnp.float32)
    power = jnp.float32(_POWER_OF_TWO[0])
    for coefficient in _POWER_OF_TWO[1:]:
        power = power * fraction + coefficient
    return power * lax.bitcast_convert_type(bits << 23, jnp.float32)


@odds_against.defjvp
def _odds_and_change(at: tuple[Array, Array], along: tuple[Array, Array]) -> tuple[Array, Array]:
    odds = odds_against(*at)
    return odds, odds * along[0]
