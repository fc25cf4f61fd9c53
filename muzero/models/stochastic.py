"""Stochastic MuZero's model (Antonoglou et al., 2022): action, afterstate, chance code, state."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from mctx import RecurrentFnOutput

from muzero.models.base import Params
from muzero.models.learned import LearnedModel, on_all_steps
from muzero.networks.networks import Prediction
from muzero.search.variants.chance import actions_or_outcomes


class Afterstates(NamedTuple):
    """`[B, K, ...]` what lies between the states of an unroll."""

    prediction: Prediction
    encoding: Array  # The encoder's probabilities of the codes.
    code: Array  # One-hot: the likeliest of those.


@dataclass(frozen=True)
class StochasticModel(LearnedModel):
    """One dynamics network takes both actions and codes, so an expansion costs one call."""

    @property
    def outcomes(self) -> int:
        return self.networks.codes

    def step(
        self, params: Params, key: Array | None, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        """Edges from A on are codes. An afterstate's value is for the player who moved."""
        latent = self.apply(params, "advance", embedding, action)
        prediction = self.apply(params, "predict", latent)
        output = self._output(params, prediction, self.support(params).mean(prediction.reward))
        decides = action < self.networks.num_actions
        return output.replace(
            reward=jnp.where(decides, 0.0, output.reward),
            discount=jnp.where(decides, 1.0, output.discount),
            prior_logits=actions_or_outcomes(decides, prediction.policy, prediction.chance),
        ), latent

    def imagine(self, params: Params, first: Array, batch: Any) -> tuple[Array, Afterstates]:
        """Each step's code is the encoder's, from what really followed."""
        fixed = lax.stop_gradient(params)
        represent = lambda seen: self.apply(fixed, "represent", seen)  # noqa: E731
        observed = on_all_steps(represent, batch.observations[:, 1:])
        observed = jax.vmap(jax.vmap(jnp.multiply))(observed, batch.observed[:, 1:])
        reach = self.support(params).two_hot(batch.rewards)
        facts = jnp.stack([reach @ jnp.linspace(-10, 10, reach.shape[-1]), batch.signs], -1)

        def advance(latent: Array, step: tuple[Array, ...]) -> tuple[Array, Any]:
            action, *followed = step
            afterstate = self.apply(params, "advance", latent, action)
            logits = self.apply(params, "encode_chance", lax.stop_gradient(afterstate), *followed)
            encoding = jax.nn.softmax(logits)
            code = jax.nn.one_hot(logits.argmax(-1), self.outcomes)
            through = code + encoding - lax.stop_gradient(encoding)  # Straight through.
            edge = jnp.pad(through, ((0, 0), (self.networks.num_actions, 0)))
            latent = self.apply(params, "advance", afterstate, edge)
            return optax.scale_gradient(latent, 0.5), (latent, afterstate, encoding, code)

        steps = jax.tree.map(lambda x: x.swapaxes(0, 1), (batch.actions, observed, facts))
        results = jax.tree.map(lambda x: x.swapaxes(0, 1), lax.scan(advance, first, steps)[1])
        latents, afterstates, encoding, code = results
        return latents, Afterstates(self.predict_along(params, afterstates), encoding, code)
