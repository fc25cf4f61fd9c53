"""Sampled MuZero's search (Hubert et al., 2021): a node's edges are K draws from its policy."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.models.base import Model, Params, merged_logits
from muzero.models.learned import LearnedModel
from muzero.networks.distributions import Distribution, Gaussian
from muzero.search.planners import Plan
from muzero_envs.base import Turn


class Node(NamedTuple):
    inner: Any  # The learned model's embedding.
    draws: Array  # [B, K, D]


@dataclass(frozen=True)
class SampledModel(Model):
    """Draws come from β ∝ π^(1/T), and the search's prior is (β̂ / β)·π, with β̂ their frequencies.

    A plan's policy is `[B, K, D + 1]`: each draw, and then its weight.
    """

    learned: LearnedModel
    distribution: Distribution
    samples: int
    temperature: float

    def root(self, params: Params, observation: Array, state: Any) -> RootFnOutput:
        return self.learned.root(params, observation)

    def enter(self, params: Params, key: Array, turn: Turn) -> tuple[RootFnOutput, Array]:
        root = self.root(params, turn.observation, None)
        outputs = jnp.where(turn.legal, root.prior_logits, -1e30)
        logits, draws = self._draw(outputs, key)
        root = root.replace(prior_logits=logits, embedding=Node(root.embedding, draws))
        return root, logits > -jnp.inf

    def step(
        self, params: Params, key: Array, action: Array, embedding: Node
    ) -> tuple[RecurrentFnOutput, Node]:
        output, inner = self.learned.step(
            params, key, self._action(embedding, action), embedding.inner
        )
        logits, draws = self._draw(output.prior_logits, key)
        return output.replace(prior_logits=logits), Node(inner, draws)

    def leave(self, plan: Plan, root: RootFnOutput) -> Plan:
        policy = jnp.concatenate([root.embedding.draws, plan.policy[..., None]], -1)
        return plan._replace(action=self._action(root.embedding, plan.action), policy=policy)

    def _draw(self, outputs: Array, key: Array) -> tuple[Array, Array]:
        draws = self.distribution.draw(outputs, key, self.samples, self.temperature)
        # log π - log β, up to a constant.
        correction = (1 - 1 / self.temperature) * self.distribution.log_probability(outputs, draws)
        if isinstance(self.distribution, Gaussian):  # Its draws never repeat.
            return correction, draws
        return merged_logits(draws, jax.nn.softmax(correction)), draws

    def _action(self, node: Node, edge: Array) -> Array:
        return self.distribution.action(node.draws[jnp.arange(len(edge)), edge])
