"""What a simulation writes into the tree. The arithmetic suits scalars and arrays alike."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput

from muzero.search.frontier import Opening
from muzero.search.tree import ROOT, Node


class Growth(NamedTuple):
    """W evaluated leaves in each tree. All fields are `[B, W]`, or scalars for one of them."""

    parent: Array
    node: Array  # The leaf's index, or IDLE.
    is_new: Array  # False for a finished game or a leaf at the depth limit, and for IDLE.
    action: Array
    opening: Opening
    root_prior: Array  # Of `action`, in case the parent is the root.
    reward: Array
    discount: Array
    value: Array

    def evaluated(self, output: RecurrentFnOutput) -> "Growth":
        return self._replace(
            reward=output.reward.astype(jnp.float32),
            discount=output.discount.astype(jnp.float32),
            value=output.value.astype(jnp.float32),
        )

    def slot(self, parent: Node) -> Array:
        """Where in the parent's list of children the leaf goes, given the grown parent."""
        return parent.num_children - 1 if self.opening.slot is None else self.opening.slot

    def grown_parent(self, parent: Node) -> Node:
        opening = self.opening
        grown = parent._replace(
            num_children=parent.num_children + 1
            if opening.num_children is None
            else opening.num_children,
            last_tie_key=opening.tie_key,
            last_logit=opening.logit,
            next_logit=opening.next_logit,
            next_prior=self._prior(parent) * self._next_ratio,
            unvisited_weight=opening.unvisited_weight,
        )
        return self._if_new(grown, parent)

    def leaf(self, parent: Node, before: Node) -> Node:
        """The leaf's record, from its parent before it grew and what its own place held."""
        attached = before._replace(
            parent=self.parent,
            action=self.action,
            depth=parent.depth + 1,
            logit=self.opening.logit,
            prior=self._prior(parent),
        )
        return self._if_new(attached, before)._replace(
            reward=self.reward,
            discount=self.discount,
            raw_value=self.value,
            value=self.value,
            visits=before.visits + 1,
        )

    @property
    def _next_ratio(self) -> Array:
        # Both logits are -inf at a node with no action left to try.
        logit = jnp.maximum(self.opening.logit, jnp.finfo(jnp.float32).min)
        return jnp.exp(self.opening.next_logit - logit)

    def _prior(self, parent: Node) -> Array:
        """The softmax is never taken whole: each prior follows from the one before it."""
        of_first_child = 1 / (1 + self._next_ratio * self.opening.unvisited_weight)
        prior = jnp.where(parent.num_children == 0, of_first_child, parent.next_prior)
        return jnp.where(self.parent == ROOT, self.root_prior, prior)

    def _if_new(self, changed: Node, unchanged: Node) -> Node:
        pairs = zip(changed, unchanged, strict=True)
        return Node(
            *(old if new is old else jnp.where(self.is_new, new, old) for new, old in pairs)
        )
