"""MuZero's model: the networks, and nothing of the environment's rules."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.models.base import Model, Params
from muzero.networks.inputs import STATISTICS
from muzero.networks.networks import REWARD_UNIT, Networks, Prediction
from muzero.networks.support import Support, automatic_limit, fitted_unit


@dataclass(frozen=True)
class LearnedModel(Model):
    networks: Networks
    signed_discount: float
    """γ for one player, -γ for two. Networks that predict the turn choose the sign instead."""

    @property
    def assumes_alternation(self) -> bool:
        networks = self.networks
        return self.signed_discount < 0 and networks.has_dynamics and not networks.predicts_turn

    def apply(self, params: Params, method: str, *args: Array) -> Any:
        """Calls one method of `Networks`."""
        return self.networks.apply(params, *args, method=method)

    def support(self, params: Params) -> Support:
        config = self.networks.config
        averages_transformed = config.value_mean == "transformed"
        if config.max_return is not None:
            return Support(config.bins, config.max_return, 1.0, averages_transformed)
        limit = automatic_limit(abs(self.signed_discount))
        return Support(config.bins, limit, params[STATISTICS][REWARD_UNIT], averages_transformed)

    def with_statistics_of(self, params: Params, observation: Array, rewards: Array) -> Params:
        """`params`, with the running statistics moved by `observation` `[B, ...]` and `rewards`."""
        _, moved = self.networks.apply(params, observation, method="observe", mutable=STATISTICS)
        if self.networks.config.max_return is None:
            statistics = moved[STATISTICS]
            limit = self.support(params).limit
            statistics[REWARD_UNIT] = fitted_unit(statistics[REWARD_UNIT], rewards, limit)
        return params | moved

    def imagine(self, params: Params, first: Array, batch: Any) -> tuple[Array, Any]:
        """The latent states `[B, K, ...]` that a `Batch`'s actions lead to, and nothing else."""

        def advance(latent: Array, action: Array) -> tuple[Array, Array]:
            latent = self.apply(params, "advance", latent, action)
            # Halving the gradient at each step keeps its total constant in K (MuZero, appendix G).
            return optax.scale_gradient(latent, 0.5), latent

        return lax.scan(advance, first, batch.actions.swapaxes(0, 1))[1].swapaxes(0, 1), None

    def predict_along(self, params: Params, latents: Array) -> Prediction:
        """`[B, K + 1, ...]` the predictions of an unroll's latent states."""
        return on_all_steps(lambda latent: self.apply(params, "predict", latent), latents)

    def reward_targets(self, rewards: Array) -> Array:
        """`[B, K]` what `predict_along` should give as rewards after its first step."""
        return rewards

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        """The prior `[B, A]`, the value `[B]` and the latent state of observations `[B, ...]`."""
        latent = self.apply(params, "represent", observation)
        prediction = self.apply(params, "predict", latent)
        value = self.support(params).mean(prediction.value)
        return RootFnOutput(prior_logits=prediction.policy, value=value, embedding=latent)

    def step(
        self, params: Params, key: Array | None, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        """Imagines one move. The signature is that of mctx's `recurrent_fn`."""
        latent = self.apply(params, "advance", embedding, action)
        prediction = self.apply(params, "predict", latent)
        reward = self.support(params).mean(prediction.reward)
        return self._output(params, prediction, reward), latent

    def _output(self, params: Params, prediction: Prediction, reward: Array) -> RecurrentFnOutput:
        """A predicted discount is its mean, γ·(P(the mover moves again) - P(the turn passes))."""
        discount = jnp.full(reward.shape, self.signed_discount, jnp.float32)
        if prediction.turn is not None:
            passes, _, stays = jax.nn.softmax(prediction.turn).T
            discount = abs(self.signed_discount) * (stays - passes)
        value = self.support(params).mean(prediction.value)
        return RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=prediction.policy, value=value
        )


def on_all_steps(function: Callable[[Array], Any], x: Array) -> Any:
    """Applies a function of `[B, ...]` to `[B, K, ...]` in one call."""
    result = function(lax.collapse(x, 0, 2))
    return jax.tree.map(lambda y: y.reshape(*x.shape[:2], *y.shape[1:]), result)
