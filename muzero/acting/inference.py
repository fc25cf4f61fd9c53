"""The learned model's two steps, with no search, as the MuZero paper's pseudocode has them."""

import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from muzero.acting.inputs import library_for
from muzero.models.learned import LearnedModel
from muzero.networks.networks import Params
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError


class InitialInference(NamedTuple):
    latent: Any  # [B, ...]. With a value prefix it is a pytree that also holds the LSTM's state.
    policy_logits: Array  # [B, A], not masked. For sampled actions, the distribution's parameters.
    value: Array  # [B] for the player to move.


class RecurrentInference(NamedTuple):
    latent: Any
    reward: Array  # [B] for the player who moved.
    discount: Array  # [B] signed, so that Q = reward + discount·value.
    policy_logits: Array
    value: Array  # [B] for the player to move next.


@functools.partial(jax.jit, static_argnums=0)
def initial_inference(model: LearnedModel, params: Params, encoded: Array) -> InitialInference:
    """Represents encoded observations `[B, ...]`, and predicts from them."""
    root = model.root(params, encoded)
    return InitialInference(root.embedding, root.prior_logits, root.value)


def recurrent_inference(
    model: LearnedModel, params: Params, latent: Any, actions: Any, key: Array | None
) -> RecurrentInference:
    """Follows actions `[B, ...]` in the environment's form, and then any chance outcome."""
    size = len(jax.tree.leaves(latent)[0])
    return _step(model, params, latent, _in_agents_form(model.spec, actions, size), key)


@functools.partial(jax.jit, static_argnums=0)
def _step(
    model: LearnedModel, params: Params, latent: Any, action: Array, key: Array | None
) -> RecurrentInference:
    output, latent = model.step(params, key, action, latent)
    if model.outcomes:
        logits = output.prior_logits
        outcome = logits.argmax(-1) if key is None else jax.random.categorical(key, logits)
        output, latent = model.step(params, key, outcome, latent)
    logits = output.prior_logits[:, : output.prior_logits.shape[1] - model.outcomes]
    return RecurrentInference(latent, output.reward, output.discount, logits, output.value)


def _in_agents_form(spec: EnvSpec, actions: Any, size: int) -> Array:
    library = library_for(actions)
    if spec.vectors is not None:
        return spec.vectors.encode(actions, size, library)
    index = library.asarray(actions) - spec.first_action
    if index.shape != (size,):
        raise InputError(f"actions must have the shape {(size,)}, not {index.shape}.")
    if library is np and not np.isin(index, np.arange(spec.num_actions)).all():
        last = spec.first_action + spec.num_actions - 1
        raise InputError(f"actions must be whole numbers from {spec.first_action} to {last}.")
    return index.astype(np.int32)
