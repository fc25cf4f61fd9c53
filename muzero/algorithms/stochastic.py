"""Stochastic MuZero (Antonoglou et al., 2022): action, afterstate, chance code, next state."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from mctx import RecurrentFnOutput

from muzero.algorithms.base import Algorithm
from muzero.algorithms.muzero import muzero
from muzero.config import Config
from muzero.config.registry import register
from muzero.learning.batch import Batch
from muzero.learning.losses import Unroll, cross_entropy, from_step_one
from muzero.models.learned import LearnedModel
from muzero.networks.heads import Prediction
from muzero.networks.networks import Params
from muzero.networks.products import dense
from muzero.networks.torsos import Dynamics
from muzero.planning import tree_search
from muzero.search.variants.chance import actions_or_outcomes
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.errors import InputError

DEFAULTS = {"loss.turn": 1}  # Or rewards imagined past an ending add up in a deep search.


def stochastic_muzero(
    config: Config, spec: EnvSpec, simulator: Simulator | None = None
) -> Algorithm:
    """MuZero with a chance node after each action, whose outcomes are learned codes."""
    if config.targets.value_prefix:
        raise InputError(
            "A value prefix follows one line of play, and chance branches it. Set "
            "targets.value_prefix=false."
        )
    algorithm, network = muzero(config, spec), config.network
    dtype = jnp.dtype(network.dtype)
    model = algorithm.learned.with_heads(chance=network.codes).with_networks(
        dynamics=Dynamics(spec.num_actions + network.codes, network.blocks, dtype),
        chance_encoder=ChanceEncoder(network.codes, network.width, dtype),
    )
    return replace(algorithm, model=model.as_subclass(StochasticModel)).with_losses(
        afterstate=(config.loss.value, afterstate_loss),
        chance=(config.loss.chance, chance_loss),
        commitment=(config.loss.commitment, commitment_loss),
    )


def gumbel_stochastic_muzero(
    config: Config, spec: EnvSpec, simulator: Simulator | None = None
) -> Algorithm:
    """Stochastic MuZero with Gumbel MuZero's search at its decisions."""
    return replace(stochastic_muzero(config, spec), planner=tree_search(config, "gumbel"))


class Afterstates(NamedTuple):
    """What lies between the states of an unroll. Fields are `[B, K, ...]`."""

    prediction: Prediction
    encoding: Array  # The encoder's probabilities of the codes.
    code: Array  # One-hot: the likeliest of those.


def afterstate_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy of an afterstate's value, Q(s, a), with the value target of the state s."""
    logits, target = unrolled.extras.prediction.value, batch.values[:, :-1]
    return from_step_one(
        cross_entropy(logits, unrolled.support.two_hot(target), batch.known[:, 1:])
    )


def chance_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Cross-entropy of an afterstate's chance logits with the code of what followed, held fixed."""
    prediction, _, code = unrolled.extras
    return from_step_one(cross_entropy(prediction.chance, code, batch.known[:, 1:]))


def commitment_loss(unrolled: Unroll, batch: Batch) -> Array:
    """‖c - e‖², which draws the encoder's output e to its one-hot code c."""
    _, encoding, code = unrolled.extras
    return from_step_one(jnp.where(batch.known[:, 1:], jnp.square(code - encoding).sum(-1), 0.0))


class ChanceEncoder(nn.Module):
    """Gives logits `[B, codes]` of what chance did, from an afterstate and what followed it."""

    codes: int
    width: int
    dtype: Any

    @nn.compact
    def __call__(self, afterstate: Array, observed: Array, reward_and_sign: Array) -> Array:
        x = jnp.hstack([lax.collapse(afterstate, 1), lax.collapse(observed, 1), reward_and_sign])
        hidden = nn.relu(dense(self.width, self.dtype)(x))
        logits = dense(self.codes, self.dtype, use_bias=False)(hidden)
        # It runs only in training. Standardised over the batch, no code can take over for good.
        return jax.nn.standardize(logits.astype(jnp.float32), 0)

    def example_inputs(self, latent: Array) -> tuple[Array, ...]:
        return latent, latent, jnp.zeros((len(latent), 2), jnp.float32)


@dataclass(frozen=True)
class StochasticModel(LearnedModel):
    """One dynamics network takes both actions and codes, so an expansion costs one call."""

    @property
    def outcomes(self) -> int:
        return self.head_sizes["chance"]

    def check(self, config: Config) -> None:
        super().check(config)
        if not isinstance(self.networks["dynamics"], Dynamics):
            raise InputError(
                f"Your own dynamics takes actions, and {config.algorithm}'s also takes codes."
            )

    def step(
        self, params: Params, key: Array | None, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        """Edges from A on are codes. An afterstate's value is for the player who moved."""
        latent = self.dynamics(params, embedding, action)
        prediction = self.prediction(params, latent)
        output = self.edge(params, prediction, self.support(params).mean(prediction.reward))
        decides = action < self.num_choices
        return output.replace(
            reward=jnp.where(decides, 0.0, output.reward),
            discount=jnp.where(decides, 1.0, output.discount),
            prior_logits=actions_or_outcomes(decides, prediction.policy, prediction.chance),
        ), latent

    def unroll(self, params: Params, first: Array, batch: Any) -> tuple[Array, Afterstates]:
        """Each step's code is the encoder's, from what really followed."""
        observed = self.observed_latents(params, batch)
        observed = jax.vmap(jax.vmap(jnp.multiply))(observed, batch.observed[:, 1:])
        bins = self.support(params).two_hot(batch.rewards)
        reward = bins @ jnp.linspace(-10, 10, bins.shape[-1], dtype=jnp.float32)

        def step(latent: Array, inputs: tuple[Array, ...]) -> tuple[Array, Any]:
            action, *followed = inputs
            afterstate = self.dynamics(params, latent, action)
            seen = lax.stop_gradient(afterstate), *followed
            logits = self.networks.apply(params, "chance_encoder", *seen)
            encoding = jax.nn.softmax(logits)
            code = jax.nn.one_hot(logits.argmax(-1), self.outcomes, dtype=jnp.float32)
            through = code + encoding - lax.stop_gradient(encoding)  # Straight through.
            edge = jnp.pad(through, ((0, 0), (self.num_choices, 0)))
            latent = self.dynamics(params, afterstate, edge)
            return optax.scale_gradient(latent, 0.5), (latent, afterstate, encoding, code)

        inputs = batch.actions, observed, jnp.stack([reward, batch.signs], -1)
        _, results = lax.scan(step, first, jax.tree.map(lambda x: x.swapaxes(0, 1), inputs))
        latents, afterstates, encoding, code = (x.swapaxes(0, 1) for x in results)
        return latents, Afterstates(self.predictions(params, afterstates), encoding, code)


register("stochastic_muzero", stochastic_muzero, defaults=DEFAULTS)
register("gumbel_stochastic_muzero", gumbel_stochastic_muzero, defaults=DEFAULTS)
