"""A model of single numbers, whose losses and gradients can be worked out by hand."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np

from muzero.config.schema import NetworkConfig
from muzero.learning.batch import Batch
from muzero.learning.losses import unroll
from muzero.models.learned import LearnedModel
from muzero.networks.heads import Prediction
from muzero.networks.networks import Networks
from muzero_envs.base import EnvSpec
from muzero_envs.spaces import Space


def toy_model(kind=LearnedModel, **networks):
    """s⁰ = h·o, and a step adds g[action]. The two value bins are at -1 and 1."""

    @dataclasses.dataclass(frozen=True)
    class Toy(kind):
        head_sizes = {"chance": 2}

        def representation(self, params, observation):
            return params["params"]["h"] * observation

        def dynamics(self, params, latent, action):
            table = params["params"]["g"]
            return latent + (table[action] if action.ndim == 1 else action @ table)[:, None]

        def prediction(self, params, latent):
            return Prediction(
                value=latent * np.float32([0, np.log(3) / 2]),
                chance=latent * np.float32([np.log(2), 0]),
            )

    spec, settings = EnvSpec(Space("array", (1,)), 2), NetworkConfig(bins=2, max_return=1)
    return Toy(spec, Networks(**networks), settings, history=1, discount=1.0, unroll_steps=1)


def one_move(observations, **fields):
    """Windows of action 0, from observations `[B, 2, size]`."""
    observations = jnp.asarray(observations, jnp.float32)
    moves, true = jnp.zeros((len(observations), 1)), jnp.ones(observations.shape[:2], bool)
    batch = Batch(
        observations, moves.astype(int), moves, moves + 1, 0.0 * true, None, *[true] * 3, None
    )
    return batch._replace(**{name: jnp.asarray(field) for name, field in fields.items()})


def loss_and_gradients(term, model, batch, **params):
    """The term's `[B, 2]` losses, and the gradients of their sum."""

    def total(trained):
        losses = term(unroll(model, {"params": trained}, batch), batch)
        return losses.sum(), losses

    trained = {"h": 1.0, "g": jnp.array([1, 0, 0.5, 2])} | params
    gradients, losses = jax.jit(jax.grad(total, has_aux=True))(trained)
    return np.asarray(losses), jax.device_get(gradients)
