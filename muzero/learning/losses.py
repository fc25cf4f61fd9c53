"""The K-step unroll, and the loss terms that share it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.learning.batch import Batch
from muzero.models.learned import LearnedModel, on_all_steps
from muzero.networks.heads import Prediction
from muzero.networks.networks import Params
from muzero.networks.odds import odds_against
from muzero.networks.support import Support
from muzero_envs.errors import InputError


class Unroll(NamedTuple):
    """What the networks made of a `Batch`. Step k is the state imagined after k actions."""

    model: LearnedModel
    params: Params
    latents: Array  # [B, K + 1, ...]
    prediction: Prediction  # [B, K + 1, ...]
    extras: Any = None  # What else the model's `unroll` gave.

    @property
    def support(self) -> Support:
        return self.model.support(self.params)

    @property
    def auxiliary(self) -> Any:
        """`[B, K + 1, ...]` the output of `OwnNetworks.auxiliary` at each latent state."""
        return self.apply("auxiliary", self.latents)

    def apply(self, name: str, x: Array) -> Any:
        """Applies the model's network `name` to `[B, S, ...]`."""
        return on_all_steps(lambda rows: self.model.networks.apply(self.params, name, rows), x)


class LossTerm(NamedTuple):
    """One part of the loss, logged as `loss/NAME`."""

    name: str
    weight: float
    per_step: Callable[[Unroll, Batch], Array]
    """Gives `[B, K + 1]` losses, 0 where masked."""


Metric = Callable[[Unroll, Batch], Array]
"""Gives a number or an array, whose mean over entries and updates is logged."""


def unroll(model: LearnedModel, params: Params, batch: Batch) -> Unroll:
    """Represents the first observation, then follows the batch's actions in latent space."""
    first = model.representation(params, batch.observations[:, 0])
    latents, extras = first[:, None], None
    if batch.actions.size:
        later, extras = model.unroll(params, first, batch)
        latents = jnp.concatenate([latents, later], axis=1)
    return Unroll(model, params, latents, model.predictions(params, latents), extras)


def total_loss(
    terms: tuple[LossTerm, ...], unrolled: Unroll, batch: Batch
) -> tuple[Array, dict[str, Array]]:
    """The weighted sum, and each term's plain mean. Step 0 counts 1, and each later one 1 / K."""
    later_steps = batch.actions.shape[1]
    step_weights = jnp.full(later_steps + 1, 1 / max(later_steps, 1), jnp.float32).at[0].set(1.0)
    total, means = jnp.float32(0), {}
    for term in terms:
        losses = term.per_step(unrolled, batch)
        if jnp.shape(losses) != batch.values.shape:
            raise InputError(
                f"The loss term '{term.name}' must give one number for each window and step, "
                f"{batch.values.shape}, but gave {jnp.shape(losses)}."
            )
        by_window = (losses * step_weights).sum(-1)
        total += term.weight * (batch.weights * by_window).mean(dtype=jnp.float32)
        means[term.name] = by_window.mean(dtype=jnp.float32)
    return total, means


def policy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with the search's policy. Unmasked logits let the model learn what is legal."""
    return cross_entropy(unrolled.prediction.policy, batch.policies, batch.searched)


def entropy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Minus the policy's entropy. It keeps the prior from ruling an action out for good."""
    logits = unrolled.prediction.policy
    return -cross_entropy(logits, jax.nn.softmax(logits), batch.searched)


def value_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with the value target, shared between the two bins around it."""
    target = unrolled.support.two_hot(batch.values)
    return cross_entropy(unrolled.prediction.value, target, batch.known)


def reward_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with the reward of the move that led to each step."""
    target = unrolled.support.two_hot(from_step_one(batch.rewards))
    return cross_entropy(unrolled.prediction.reward, target, from_step_one(batch.known[:, 1:]))


def turn_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with what each move did: pass the turn, end the game or keep the turn."""
    target = jax.nn.one_hot(from_step_one(batch.signs).astype(jnp.int32) + 1, 3)
    return cross_entropy(unrolled.prediction.turn, target, from_step_one(batch.known[:, 1:]))


def cross_entropy(logits: Any, target: Array, mask: Array) -> Array:
    """-Σ target·log softmax(logits) where `mask` is true, and otherwise 0."""
    shape = jnp.broadcast_shapes(logits.shape, target.shape)[:-1]
    # As matrices, and with one pass for the gradient, this takes a third of the time on a CPU.
    logits, target = (lax.collapse(x, 0, x.ndim - 1) for x in jnp.broadcast_arrays(logits, target))
    largest = lax.stop_gradient(logits.max(-1))
    log_total = jnp.log(odds_against(logits, largest[:, None]).sum(-1)) + largest
    losses = log_total * target.sum(-1) - jnp.where(target == 0, 0, target * logits).sum(-1)
    return jnp.where(mask, losses.reshape(shape), 0.0)


def from_step_one(x: Array) -> Array:
    """Pads `[B, K]`, which describes the moves, with a 0 for step 0."""
    return jnp.pad(x, ((0, 0), (1, 0)))
