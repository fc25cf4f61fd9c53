"""Noise for the search: Dirichlet draws at the root, the order of tied actions, and rollouts.

All of it comes from a hash of the caller's key and a counter. Each call of `jax.random` compiles to
a separate loop and costs several times more to run, which shows in small searches.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search.qtransforms import Number

_PROPOSALS = 4


def scramble(words: Array) -> Array:
    """Hashes uint32 one to one, so that every input bit affects every output bit (MurmurHash3)."""
    words = (words ^ (words >> 16)) * jnp.uint32(0x85EBCA6B)
    words = (words ^ (words >> 13)) * jnp.uint32(0xC2B2AE35)
    return words ^ (words >> 16)


def random_words(key: Array, shape: tuple[int, ...], stream: Array | int) -> Array:
    """Draws uniform uint32.

    Args:
        key: is read and not consumed, so it may serve several streams.
        shape: of the result.
        stream: a number. Draws are unrelated between keys and between streams.

    Returns:
        An array of that shape.
    """
    words = jax.random.key_data(key)[:2]  # Some generators' keys are one word long.
    first, second = words[0], words[-1]
    counter = jnp.arange(math.prod(shape), dtype=jnp.uint32).reshape(shape)
    return scramble(scramble(counter + first) + scramble(second + jnp.uint32(stream)))


def uniform(key: Array, shape: tuple[int, ...], stream: Array | int) -> Array:
    """Draws float32 uniformly from (0, 1). The arguments are those of `random_words`."""
    return _uniform(random_words(key, shape, stream) >> 9, bits=23)


@jax.jit
def dirichlet(key: Array, alpha: Number, legal: Array) -> Array:
    """Draws from the Dirichlet distribution over each row's legal actions.

    `jax.random.dirichlet` loops until every Gamma draw is accepted, which can cost more than a
    small search. This is the same method (Marsaglia and Tsang, 2000) with a fixed number of
    proposals. Each is accepted with probability above 0.95; the 6 draws in a million that are left
    take the proposal's centre.

    Args:
        key: the draw uses its stream 0.
        alpha: the concentration.
        legal: `[B, A]`. An illegal action gets 0, unless its row has no legal one.

    Returns:
        `[B, A]` rows that sum to 1.
    """
    words = random_words(key, (_PROPOSALS + 1, *legal.shape), stream=0)
    # Half a word proposes and the other half accepts.
    normal = 2**0.5 * lax.erf_inv(2 * _uniform(words[:-1] >> 16, bits=16) - 1)
    log_threshold = jnp.log(_uniform(words[:-1] & 0xFFFF, bits=16))
    if jnp.ndim(alpha):
        alpha = jnp.broadcast_to(alpha, legal.shape)
    d = lax.broadcast_to_rank(jnp.asarray(alpha + 2 / 3), words.ndim)
    cube_root = 1 + normal / jnp.sqrt(9 * d)
    log_v = 3 * jnp.log(jnp.maximum(cube_root, 1e-12))
    accepted = log_threshold < normal**2 / 2 + d * (1 - cube_root**3 + log_v)
    log_gamma = jnp.zeros(legal.shape, jnp.float32)
    for proposal in range(_PROPOSALS):
        log_gamma = jnp.where(accepted[proposal], log_v[proposal], log_gamma)

    # Gamma(α) = Gamma(α + 1) · U^(1/α), in logarithms because the power underflows.
    log_gamma += jnp.log(_uniform(words[-1] >> 9, bits=23)) / alpha
    lowest = jnp.finfo(jnp.float32).min  # Finite, so that a row with no legal action has no NaN.
    return jax.nn.softmax(jnp.where(legal, log_gamma.astype(jnp.float32), lowest))


def _uniform(integers: Array, bits: int) -> Array:
    """Maps integers of so many bits onto (0, 1), ends excluded."""
    return (integers.astype(jnp.float32) + 0.5) * 2.0**-bits


def key_words(rng: np.random.Generator, keys: int = 1) -> np.ndarray:
    """Draws the data of JAX keys on the host, where splitting a key would cost a compiled call.

    Args:
        rng: NumPy's generator.
        keys: how many keys.

    Returns:
        `[2 · keys]` uint32, two for each key.
    """
    return rng.bit_generator.random_raw(keys).view(np.uint32)
