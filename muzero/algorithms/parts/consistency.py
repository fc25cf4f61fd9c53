"""The consistency loss: an imagined latent state should be that of the real observation."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.learning.batch import Batch
from muzero.learning.losses import Unroll, from_step_one
from muzero.models.learned import on_all_steps
from muzero.networks.products import dense


def with_consistency(algorithm: Algorithm, config: Config) -> Algorithm:
    """Adds the squared distance, or SimSiam's loss if `network.projection` is above 0."""
    weight, size = config.loss.consistency, config.network.projection
    if not size:
        return algorithm.with_losses(consistency=(weight, squared_consistency_loss))
    dtype = jnp.dtype(config.network.dtype)
    learned = algorithm.learned.with_networks(
        projector=Projector((size, size), size, dtype),
        predictor=Predictor((max(size // 2, 1),), size, dtype),
    )
    return algorithm.with_learned(learned).with_losses(consistency=(weight, simsiam_loss))


def squared_consistency_loss(unrolled: Unroll, batch: Batch) -> Array:
    """The mean of (ŝ - s)², for imagined latent states ŝ and observed ones s, held fixed."""
    error = unrolled.latents[:, 1:] - unrolled.model.observed_latents(unrolled.params, batch)
    distance = lax.collapse(jnp.square(error.astype(jnp.float32)), 2).mean(-1)
    return from_step_one(jnp.where(batch.observed[:, 1:], distance, 0.0))


def simsiam_loss(unrolled: Unroll, batch: Batch) -> Array:
    """1 - cos(predictor(projector(ŝ)), projector(s)), whose second argument is held fixed."""

    def projection(latent: Array) -> Array:
        # Standardising over the batch keeps the projections from collapsing to one point.
        return jax.nn.standardize(
            unrolled.model.networks.apply(unrolled.params, "projector", latent), 0
        )

    guess = unrolled.apply("predictor", on_all_steps(projection, unrolled.latents[:, 1:]))
    target = lax.stop_gradient(
        on_all_steps(projection, unrolled.model.observed_latents(unrolled.params, batch))
    )
    distance = optax.cosine_distance(guess, target, epsilon=1e-6)
    return from_step_one(jnp.where(batch.observed[:, 1:], distance, 0.0))


class Projector(nn.Module):
    """SimSiam's projector, a small MLP. It runs only in training, so the batch normalises it."""

    hidden_sizes: tuple[int, ...]
    size: int
    dtype: Any

    @nn.compact
    def __call__(self, latent: Array) -> Array:
        x = lax.collapse(latent, 1)
        for size in self.hidden_sizes:
            x = dense(size, self.dtype, use_bias=False)(x)
            x = nn.relu(jax.nn.standardize(x.astype(jnp.float32), 0))
        return dense(self.size, self.dtype)(x).astype(jnp.float32)


class Predictor(Projector):
    """SimSiam's predictor, which takes projections."""

    def example_inputs(self, latent: Array) -> tuple[Array]:
        return (jnp.zeros((len(latent), self.size), jnp.float32),)
