"""The K-step unroll, and the loss terms that share it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from muzero.learning.batch import Batch
from muzero.models.base import Params
from muzero.models.learned import LearnedModel, on_all_steps
from muzero.networks.networks import Prediction
from muzero.networks.support import Support
from muzero_envs.errors import InputError


class Unroll(NamedTuple):
    """What the networks made of a `Batch`. Step k is the state imagined after k actions."""

    model: LearnedModel
    params: Params
    latents: Array  # [B, K + 1, ...]
    prediction: Prediction  # [B, K + 1, ...]
    afterstates: Any = None  # Stochastic MuZero's.

    @property
    def support(self) -> Support:
        return self.model.support(self.params)

    @property
    def auxiliary(self) -> Any:
        """`[B, K + 1, ...]` the output of `OwnNetworks.auxiliary` at each latent state."""
        return self.apply("run_auxiliary", self.latents)

    def apply(self, method: str, x: Array) -> Any:
        """One method of `Networks`, on `[B, S, ...]`."""
        return on_all_steps(lambda rows: self.model.apply(self.params, method, rows), x)


class LossTerm(NamedTuple):
    """One part of the loss, logged as `loss/NAME`."""

    name: str
    weight: float
    per_step: Callable[[Unroll, Batch], Array]
    """`[B, K + 1]` losses, 0 where masked."""


def unroll(model: LearnedModel, params: Params, batch: Batch) -> Unroll:
    """Represents the first observation, then follows the batch's actions in latent space."""
    first = model.apply(params, "represent", batch.observations[:, 0])
    latents, afterstates = first[:, None], None
    if batch.actions.size:
        later, afterstates = model.imagine(params, first, batch)
        latents = jnp.concatenate([latents, later], axis=1)
    return Unroll(model, params, latents, model.predict_along(params, latents), afterstates)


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
        total += term.weight * (batch.weights * by_window).mean()
        means[term.name] = by_window.mean()
    return total, means


def policy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with the search's policy. Unmasked logits let the model learn what is legal."""
    outputs, distribution = unrolled.prediction.policy, unrolled.model.networks.distribution
    if distribution is None:
        return _cross_entropy(outputs, batch.policies, batch.searched)
    draws, weights = batch.policies[..., :-1], batch.policies[..., -1]
    likelihood = (weights * distribution.log_probability(outputs, draws)).sum(-1)
    return jnp.where(batch.searched, -likelihood, 0.0)


def entropy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Minus the policy's entropy. It keeps the prior from ruling an action out for good."""
    logits = unrolled.prediction.policy
    if distribution := unrolled.model.networks.distribution:
        return jnp.where(batch.searched, -distribution.entropy(logits), 0.0)
    return -_cross_entropy(logits, jax.nn.softmax(logits), batch.searched)


def value_loss(unrolled: Unroll, batch: Batch) -> Array:
    target = unrolled.support.two_hot(batch.values)
    return _cross_entropy(unrolled.prediction.value, target, batch.known)


def reward_loss(unrolled: Unroll, batch: Batch) -> Array:
    target = unrolled.support.two_hot(_from_step_one(unrolled.model.reward_targets(batch.rewards)))
    return _cross_entropy(unrolled.prediction.reward, target, _from_step_one(batch.known[:, 1:]))


def turn_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy with what each move did: pass the turn, end the game or keep the turn."""
    target = jax.nn.one_hot(_from_step_one(batch.signs).astype(jnp.int32) + 1, 3)
    return _cross_entropy(unrolled.prediction.turn, target, _from_step_one(batch.known[:, 1:]))


def consistency_loss(unrolled: Unroll, batch: Batch) -> Array:
    """The distance of each imagined latent state from the observed one, which is held fixed.

    It is the mean square, or with `network.projection` SimSiam's: 1 - cos(predictor(projector(ŝ)),
    projector(s)).
    """
    fixed = unrolled._replace(params=lax.stop_gradient(unrolled.params))
    imagined, observed = (
        unrolled.latents[:, 1:],
        fixed.apply("represent", batch.observations[:, 1:]),
    )
    if unrolled.model.networks.config.projection:
        guess, target = unrolled.apply("anticipate", imagined), fixed.apply("project", observed)
        distance = optax.cosine_distance(guess, target, epsilon=1e-6)
    else:
        distance = lax.collapse(jnp.square((imagined - observed).astype(jnp.float32)), 2).mean(-1)
    return _from_step_one(jnp.where(batch.observed[:, 1:], distance, 0.0))


def observation_loss(unrolled: Unroll, batch: Batch) -> Array:
    """The mean cross-entropy of each latent state's decoded flags with the real observation's."""
    logits = unrolled.apply("decode", unrolled.latents)
    error = optax.sigmoid_binary_cross_entropy(logits, batch.observations)
    return jnp.where(batch.observed, error.reshape(*error.shape[:2], -1).mean(-1), 0.0)


def afterstate_loss(unrolled: Unroll, batch: Batch) -> Array:
    """An afterstate's value has the same target as the state before it: Q(s, a) against z."""
    logits, target = unrolled.afterstates.prediction.value, batch.values[:, :-1]
    losses = _cross_entropy(logits, unrolled.support.two_hot(target), batch.known[:, 1:])
    return _from_step_one(losses)


def chance_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy of an afterstate's chance logits with the code of what followed."""
    prediction, _, code = unrolled.afterstates
    return _from_step_one(_cross_entropy(prediction.chance, code, batch.known[:, 1:]))


def commitment_loss(unrolled: Unroll, batch: Batch) -> Array:
    """‖c - e‖², which draws the encoder's output e to its one-hot code c."""
    _, encoding, code = unrolled.afterstates
    return _from_step_one(jnp.where(batch.known[:, 1:], jnp.square(code - encoding).sum(-1), 0.0))


def _cross_entropy(logits: Any, target: Array, mask: Array) -> Array:
    return jnp.where(mask, optax.softmax_cross_entropy(logits, target), 0.0)


def _from_step_one(x: Array) -> Array:
    return jnp.pad(x, ((0, 0), (1, 0)))
