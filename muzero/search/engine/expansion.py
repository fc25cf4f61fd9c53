"""An expansion: what a simulation writes into the tree. Its arithmetic suits arrays and scalars."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput

from muzero.search.engine.next_action import NextAction
from muzero.search.tree import ROOT, Node


class Expansion(NamedTuple):
    """An expansion adds W leaves to each tree. Its fields are `[B, W]`, or one leaf's scalars."""

    parent: Array
    node: Array  # The leaf's index, or IDLE.
    is_new: Array  # False for a finished game or a leaf at the depth limit, and for IDLE.
    action: Array
    next_action: NextAction
    root_prior: Array  # Of `action`, in case the parent is the root.
    reward: Array
    discount: Array
    value: Array

    def evaluated(self, output: RecurrentFnOutput) -> "Expansion":
        """Returns the expansion with the model's reward, discount and value."""
        return self._replace(
            reward=output.reward.astype(jnp.float32),
            discount=output.discount.astype(jnp.float32),
            value=output.value.astype(jnp.float32),
        )

    def slot(self, parent: Node) -> Array:
        """Returns the leaf's place in the list of children of its `expanded_parent`."""
        return parent.num_children - 1 if self.next_action.slot is None else self.next_action.slot

    def expanded_parent(self, parent: Node) -> Node:
        """Returns the parent's record once the leaf has joined it."""
        next_action = self.next_action
        grown = parent._replace(
            num_children=parent.num_children + 1
            if next_action.num_children is None
            else next_action.num_children,
            last_tie_key=next_action.tie_key,
            last_logit=next_action.logit,
            next_logit=next_action.next_logit,
            next_prior=self._prior(parent) * self._next_ratio,
            unvisited_weight=next_action.unvisited_weight,
        )
        return self._if_new(grown, parent)

    def leaf(self, parent: Node, before: Node) -> Node:
        """Returns the leaf's record, from its unexpanded parent and the record `before` it."""
        attached = before._replace(
            parent=self.parent,
            action=self.action,
            depth=parent.depth + 1,
            logit=self.next_action.logit,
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
        logit = jnp.maximum(self.next_action.logit, jnp.finfo(jnp.float32).min)
        return jnp.exp(self.next_action.next_logit - logit)

    def _prior(self, parent: Node) -> Array:
        """Derives the leaf's prior from its elder sibling's, so no softmax is taken whole."""
        of_first_child = 1 / (1 + self._next_ratio * self.next_action.unvisited_weight)
        prior = jnp.where(parent.num_children == 0, of_first_child, parent.next_prior)
        return jnp.where(self.parent == ROOT, self.root_prior, prior)

    def _if_new(self, changed: Node, unchanged: Node) -> Node:
        pairs = zip(changed, unchanged, strict=True)
        return Node(
            *(old if new is old else jnp.where(self.is_new, new, old) for new, old in pairs)
        )
