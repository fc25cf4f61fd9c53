"""MuZero's model: the networks, and nothing of the environment's rules."""

from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.networks.networks import Networks, Prediction
from muzero.networks.torsos import STATISTICS

Params = Any
"""Flax variables: the trained "params", and any running "statistics" of the observations."""


@dataclass(frozen=True)
class LearnedModel:
    networks: Networks
    signed_discount: float
    """γ for one player, -γ for two who alternate. Past an episode's end it learns to predict 0."""

    def represent(self, params: Params, observation: Array) -> Array:
        return self._apply(params, "represent", observation)

    def advance(self, params: Params, latent: Array, action: Array) -> Array:
        return self._apply(params, "advance", latent, action)

    def predict(self, params: Params, latent: Array) -> Prediction:
        return self._apply(params, "predict", latent)

    def with_statistics_of(self, params: Params, observation: Array) -> Params:
        """`params`, with the running statistics moved towards those of `observation` `[B, ...]`."""
        _, moved = self.networks.apply(params, observation, method="observe", mutable=STATISTICS)
        return params | moved

    def root(self, params: Params, observation: Array) -> RootFnOutput:
        """The prior `[B, A]`, the value `[B]` and the latent state of observations `[B, ...]`."""
        latent = self.represent(params, observation)
        prediction = self.predict(params, latent)
        value = self.networks.support.mean(prediction.value)
        return RootFnOutput(prior_logits=prediction.policy, value=value, embedding=latent)

    def step(
        self, params: Params, key: Array | None, action: Array, latent: Array
    ) -> tuple[RecurrentFnOutput, Array]:
        """Imagines one move. The signature is that of mctx's `recurrent_fn`."""
        latent = self.advance(params, latent, action)
        prediction = self.predict(params, latent)
        output = RecurrentFnOutput(
            reward=self.networks.support.mean(prediction.reward),
            discount=jnp.full(action.shape, self.signed_discount, jnp.float32),
            prior_logits=prediction.policy,
            value=self.networks.support.mean(prediction.value),
        )
        return output, latent

    def _apply(self, params: Params, method: str, *args: Array) -> Any:
        return self.networks.apply(params, *args, method=method)
