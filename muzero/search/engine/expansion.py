"""An expansion: what a simulation writes into the tree. Its arithmetic suits arrays and scalars."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput

from muzero.search.engine.exponential import exp_of_negative
from muzero.search.engine.next_action import NextAction, action_bits
from muzero.search.tree import NEW, ROOT, Node


class Frontier(NamedTuple):
    """A frontier holds the fields of a `Node` that change when the node gains a child."""

    num_children: Array
    last_tie_key: Array
    last_logit: Array
    next_logit: Array
    next_prior: Array
    unvisited_weight: Array


class Expansion(NamedTuple):
    """An expansion adds W leaves to each tree. Its fields are `[B, W]`, or one leaf's scalars."""

    parent: Array
    node: Array  # The leaf's index, or IDLE.
    is_new: Array  # False for a finished game or a leaf at the depth limit, and for IDLE.
    action: Array
    # These four mean something only for a new leaf:
    depth: Array
    prior: Array
    slot: Array  # The leaf's place in its parent's list of children.
    frontier: Frontier  # The parent's, once the leaf has joined it.
    # These three are None until the leaf is evaluated:
    reward: Any = None
    discount: Any = None
    value: Any = None

    def evaluated(self, output: RecurrentFnOutput) -> "Expansion":
        """Returns the expansion with the model's reward, discount and value."""
        return self._replace(
            reward=output.reward.astype(jnp.float32),
            discount=output.discount.astype(jnp.float32),
            value=output.value.astype(jnp.float32),
        )

    def expanded_parent(self, before: Node) -> Node:
        """Returns the parent's record once the leaf has joined it."""
        return self._if_new(before, **self.frontier._asdict())

    def leaf(self, before: Node) -> Node:
        """Returns the leaf's record, which counts a visit if the leaf has been evaluated."""
        edge = dict(parent=self.parent, action=self.action, depth=self.depth, prior=self.prior)
        leaf = self._if_new(before, logit=self.frontier.last_logit, **edge)
        if self.value is None:
            return leaf
        return leaf._replace(
            reward=self.reward,
            discount=self.discount,
            raw_value=self.value,
            value=self.value,
            visits=before.visits + 1,
        )

    def _if_new(self, node: Node, **fields: Array) -> Node:
        return node._replace(
            **{k: jnp.where(self.is_new, new, getattr(node, k)) for k, new in fields.items()}
        )


class Leaf(NamedTuple):
    """The last edges of W simulations, each from `parent` to `child`, both `[B, W]`."""

    parent: Array
    child: Array  # NEW, IDLE, or an existing node that may not be expanded.
    action: Array | None = None  # None means the parent's best unvisited action.
    trail: Any = None  # What the form keeps for its backup.


class Reader(Protocol):
    """A reader looks up nodes in a batch of trees by `[B, W]` indices, or in one by a scalar."""

    @property
    def num_actions(self) -> int: ...

    def node(self, index: Array) -> Node: ...

    def prior_at_root(self, action: Array) -> Array: ...


class Limits(NamedTuple):
    """The limits say where a simulation ends on an existing node, instead of adding one."""

    max_depth: Array | int | None = None
    knows_endings: bool = False


def expansion_at(
    tree: Reader,
    leaf: Leaf,
    free: Array,
    limits: Limits,
    choose_next: Callable[[Any, Array], NextAction],
) -> Expansion:
    """Works out what simulations add at the edges where their descents ended.

    Args:
        tree: the trees so far.
        leaf: the last edges.
        free: the indices that new leaves take.
        limits: those of the descent.
        choose_next: from `tree` and a node's index to the action that the node tries next.

    Returns:
        The expansion, not yet evaluated.
    """
    index, child = leaf.parent, leaf.child
    if limits.knows_endings:  # A finished game is visited again, and never expanded.
        last = tree.node(index)
        is_over = (last.discount == 0) & (index != ROOT)
        index, child = jnp.where(is_over, last.parent, index), jnp.where(is_over, index, child)

    parent, next_action = tree.node(index), choose_next(tree, index)
    is_new = child == NEW
    node = jnp.where(is_new, free, child)
    action = next_action.tie_key & action_bits(tree.num_actions)
    if leaf.action is not None:
        action = leaf.action
    elif limits.max_depth is not None or limits.knows_endings:
        action = jnp.where(is_new, action, tree.node(jnp.maximum(child, ROOT)).action)

    # Both logits are -inf at a node with no action left to try.
    logit = jnp.maximum(next_action.logit, jnp.finfo(jnp.float32).min)
    ratio = exp_of_negative(next_action.next_logit - logit)
    # The leaf's prior follows from its elder sibling's, so no softmax is taken whole.
    of_first_child = 1 / (1 + ratio * next_action.unvisited_weight)
    prior = jnp.where(parent.num_children == 0, of_first_child, parent.next_prior)
    prior = jnp.where(index == ROOT, tree.prior_at_root(action), prior)
    slot, num_children = next_action.places or (parent.num_children, parent.num_children + 1)
    frontier = Frontier(
        num_children=num_children,
        last_tie_key=next_action.tie_key,
        last_logit=next_action.logit,
        next_logit=next_action.next_logit,
        next_prior=prior * ratio,
        unvisited_weight=next_action.unvisited_weight,
    )
    return Expansion(index, node, is_new, action, parent.depth + 1, prior, slot, frontier)
