"""What the search needs from a model."""

from abc import ABC, abstractmethod
from typing import Any

import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.search.planners import Plan
from muzero.search.variants.chance import with_no_outcomes
from muzero_envs.base import Turn

Params = Any
"""Flax variables: the trained "params", and any running "statistics" of the observations."""


class Model(ABC):
    knows_endings = False
    """Whether a discount of 0 is certain, so that nothing below it is worth a simulation."""

    @property
    def outcomes(self) -> int:
        """Above 0, each action leads to a chance node with so many edges, after the actions'."""
        return 0

    @abstractmethod
    def root(self, params: Params, observation: Array, state: Any) -> RootFnOutput:
        """The prior, value and embedding of observations `[B, ...]`, or of a simulator's states."""

    @abstractmethod
    def step(
        self, params: Params, key: Array, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        """One edge from each of B embeddings. Edges whose logit is -inf are never tried."""

    def enter(self, params: Params, key: Array, turn: Turn) -> tuple[RootFnOutput, Array]:
        """The root and its legal edges, which need not be the environment's actions."""
        root = self.root(params, turn.observation, turn.state)
        logits = with_no_outcomes(root.prior_logits, self.outcomes)
        return root.replace(prior_logits=logits), with_no_outcomes(turn.legal, self.outcomes)

    def leave(self, plan: Plan, root: RootFnOutput) -> Plan:
        """The plan in terms of the environment's actions."""
        return plan._replace(policy=plan.policy[:, : plan.policy.shape[1] - self.outcomes])


def merged_logits(identities: Array, weights: Array) -> Array:
    """`[B, K]` for draws `[B, K, D]`: the first of equal ones gets the log of all their weights."""
    is_same = (identities[:, :, None] == identities[:, None]).all(-1)
    is_first = is_same.argmax(-1) == jnp.arange(identities.shape[1])
    return jnp.where(is_first, jnp.log((is_same * weights[:, None]).sum(-1)), -jnp.inf)
