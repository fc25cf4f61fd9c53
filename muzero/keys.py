"""Random keys that cost nothing to compile."""

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search import noise

_GOLDEN_RATIO = 0x9E3779B9  # Spreads small numbers over all 32 bits.


def subkey(key: Array, number: Array | int) -> Array:
    """As `jax.random.fold_in`, each call of which compiles to a loop of its own on a CPU."""
    stream = (jnp.uint32(number) + 1) * jnp.uint32(_GOLDEN_RATIO)
    words = noise.random_words(key, jax.random.key_data(key).shape, stream)
    return jax.random.wrap_key_data(words, impl=jax.random.key_impl(key))
