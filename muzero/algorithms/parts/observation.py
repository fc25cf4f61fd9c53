"""The observation loss: each latent state should tell the flags of the real observation."""

import math
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.learning.batch import Batch
from muzero.learning.losses import Unroll
from muzero.networks.heads import head
from muzero_envs.errors import InputError


def with_observation_loss(algorithm: Algorithm, config: Config) -> Algorithm:
    """Adds a decoder and its loss. The search never decodes."""
    learned = algorithm.learned
    if learned.spec.observations.dtype != "bool":
        raise InputError("loss.observation needs observations that are flags. Set it to 0.")
    decoder = Decoder(learned.input_shape, jnp.dtype(config.network.dtype))
    algorithm = algorithm.with_learned(learned.with_networks(decoder=decoder))
    return algorithm.with_losses(observation=(config.loss.observation, observation_loss))


def observation_loss(unrolled: Unroll, batch: Batch) -> Array:
    """The mean cross-entropy of each latent state's decoded flags with the real observation's."""
    logits = lax.collapse(unrolled.apply("decoder", unrolled.latents), 2)
    against = jnp.where(lax.collapse(batch.observations, 2), -logits, logits)
    # ln(1 + eˣ) without log1p, which a CPU computes ten times as slowly.
    error = (against + abs(against)) / 2 + jnp.log(1 + jnp.exp(-abs(against)))
    return jnp.where(batch.observed, error.mean(-1), 0.0)


class Decoder(nn.Module):
    """Maps latent states to logits `[B, *shape]`, linearly, and cell by cell where it can."""

    shape: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, latent: Array) -> Array:
        by_cell = latent.shape[1:-1] == self.shape[:-1]
        x = latent if by_cell else latent.reshape(len(latent), -1)
        size = self.shape[-1] if by_cell else math.prod(self.shape)
        return head(x, size, self.dtype).reshape(len(latent), *self.shape)
