"""Dirichlet noise for the root."""

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.qtransforms import Number

_PROPOSALS = 4
WORDS_PER_ACTION = _PROPOSALS + 1


def dirichlet(bits: Array, alpha: Number, legal: Array) -> Array:
    """`[B, A]` one draw from Dir(alpha) over each row's legal actions, from random words `[B, 5A]`.

    `jax.random.dirichlet` loops until every Gamma draw is accepted, which can cost more than a
    small search. This is the same method (Marsaglia and Tsang, 2000) with a fixed number of
    proposals. Each is accepted with probability above 0.95; the 6 draws in a million that are
    left take the proposal's centre.
    """
    words = jnp.moveaxis(bits.reshape(len(bits), WORDS_PER_ACTION, -1), 1, 0)
    # Half a word proposes and the other half accepts: random words are the main cost.
    normal = 2**0.5 * jax.lax.erf_inv(2 * _uniform(words[:-1] >> 16, bits=16) - 1)
    log_threshold = jnp.log(_uniform(words[:-1] & 0xFFFF, bits=16))
    d = alpha + 2 / 3
    cube_root = 1 + normal / jnp.sqrt(9 * d)
    log_v = 3 * jnp.log(jnp.maximum(cube_root, 1e-12))
    accepted = log_threshold < normal**2 / 2 + d * (1 - cube_root**3 + log_v)
    log_gamma = jnp.zeros(legal.shape, jnp.float32)
    for proposal in range(_PROPOSALS):
        log_gamma = jnp.where(accepted[proposal], log_v[proposal], log_gamma)

    # Gamma(α) = Gamma(α + 1) · U^(1/α), in logarithms because the power underflows.
    log_gamma += jnp.log(_uniform(words[-1] >> 9, bits=23)) / alpha
    return jax.nn.softmax(log_gamma.astype(jnp.float32), where=legal)


def _uniform(integers: Array, bits: int) -> Array:
    """Uniform on (0, 1), ends excluded."""
    return (integers.astype(jnp.float32) + 0.5) * 2.0**-bits
