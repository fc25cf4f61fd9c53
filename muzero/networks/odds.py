"""The exponentials of a softmax. Over the value's bins they are a large part of a CPU's work."""

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.engine.exponential import exp_of_negative


@jax.custom_jvp
def odds_against(logits: Array, largest: Array) -> Array:
    """exp(logits - largest), for logits `[..., n]` and their maxima `[..., 1]`, held fixed."""
    shifted = logits - largest
    if jax.default_backend() != "cpu" or shifted.dtype != jnp.float32:
        return jnp.exp(shifted)
    # XLA's own is slower, by ten times in rows that it does not vectorise.
    # The choice changes nothing, but keeps the subtraction out of a slow library kernel.
    return exp_of_negative(jnp.where(logits > largest, 0.0, shifted))


@odds_against.defjvp
def _odds_and_change(at: tuple[Array, Array], along: tuple[Array, Array]) -> tuple[Array, Array]:
    odds = odds_against(*at)
    return odds, odds * along[0]
