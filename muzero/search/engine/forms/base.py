"""What a form of the engine provides, and the pieces that forms share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search.edges import Edge, StackedEdges, edge_to, unvisited_edge
from muzero.search.engine.expansion import Expansion, Leaf, Limits, expansion_at
from muzero.search.engine.next_action import NextAction, best_unvisited
from muzero.search.engine.varying import varying
from muzero.search.rules import Rule
from muzero.search.tree import IDLE, NEW, ROOT, Node, Tree, put, take

T = TypeVar("T")


class Form(ABC):
    """A form is a way to descend and to back up that suits one kind of hardware."""

    def prepare(self, tree: Tree) -> Tree:
        """Adds to a new tree whatever else this form keeps."""
        return tree

    def draw(self, function: Callable[[Array], Array], key: Array) -> Array:
        """Calls a function that only splits `key` and draws an array, in the cheapest way."""
        return function(key)

    def embeddings_at(self, tree: Tree, index: Array) -> Any:
        """Returns the embeddings `[B, W, ...]` of the nodes at `index` `[B, W]`."""
        return jax.tree.map(lambda array: take(array, index), tree.embeddings)

    def root_edges(self, tree: Tree) -> StackedEdges:
        """Returns the root's edges in one tree, by action."""
        return edges_by_action(tree, ROOT, tree.root_prior)

    def select(
        self,
        tree: Tree,
        rule: Rule,
        first: Array | None,
        done: Array,
        limits: Limits,
        choose_next: Callable[[Tree, Array], NextAction] = best_unvisited,
    ) -> tuple[Expansion, Any]:
        """Descends, and works out what the simulations add. See `Engine.select`."""
        max_depth = tree.num_simulations if limits.max_depth is None else limits.max_depth
        leaf = self.descend(tree, rule, first, max_depth)
        free = done + 1 + jnp.arange(leaf.parent.shape[1], dtype=jnp.int32)[None]
        return expansion_at(tree, leaf, free, limits, choose_next), leaf.trail

    @abstractmethod
    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        """Follows the rule down from the root.

        Args:
            tree: the trees so far.
            rule: scores the edges of a node.
            first: `[B, W]` distinct children of the root to start through, or NEW or IDLE. If
                None, W is 1 and the rule chooses.
            max_depth: the most edges on a path.

        Returns:
            The last edge of each simulation.
        """

    @abstractmethod
    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        """Writes the evaluated leaves, and adds their values to all their ancestors."""


def attach(tree: Tree, expansion: Expansion) -> Tree:
    """Writes the leaves and their parents' records, for the whole batch at once."""
    parent, before = tree.node(expansion.parent), tree.node(jnp.maximum(expansion.node, ROOT))
    grown = jnp.where(expansion.is_new, expansion.parent, IDLE)
    records = [expansion.expanded_parent(parent).pack(), expansion.leaf(before).pack()]
    return tree._replace(
        records=put(tree.records, jnp.hstack(records), jnp.hstack([grown, expansion.node])),
        children=put(tree.children, expansion.node, grown, expansion.slot),
    )


def walk_down(
    choose: Callable[[Array], Array], first: Array, max_depth: Array | int
) -> tuple[Array, Array]:
    """Follows `choose` from the root's child `first`, and returns the last (parent, child)."""

    def continues(path: tuple[Array, Array, Array]) -> Array:
        _, child, depth = path
        return (child >= 0) & (depth < jnp.int32(max_depth))

    def step(path: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        _, child, depth = path
        return child, choose(child), depth + 1

    start = varying((jnp.int32(ROOT), first, jnp.int32(1)), like=(first, max_depth))
    parent, child, _ = lax.while_loop(continues, step, start)
    return parent, child


def split_settings(settings: T) -> tuple[list[Array], Callable[[list[Array]], T]]:
    """Splits a pytree, such as a rule, into its arrays and a function that rebuilds one root's.

    Each array is `[B]`, or `[1]` if the roots share it. Python numbers, flags and other objects
    stay out of the arrays, and compile as constants.
    """
    leaves, structure = jax.tree.flatten(settings)
    is_array = lambda leaf: isinstance(leaf, Array | np.ndarray | np.number)  # noqa: E731
    arrays = [jnp.asarray(leaf, jnp.float32) for leaf in leaves if is_array(leaf)]
    arrays = [jnp.atleast_1d(lax.stop_gradient(array)) for array in arrays]
    # JAX keeps `rebuild` after the trace, so it must hold no tracer.
    constants = [None if is_array(leaf) else leaf for leaf in leaves]

    def rebuild(entries: list[Array]) -> T:
        remaining = iter(entries)
        return jax.tree.unflatten(
            structure, [next(remaining) if leaf is None else leaf for leaf in constants]
        )

    return arrays, rebuild


def map_roots(function: Callable[..., Any], tree: Tree, rule: Rule, *args: Any) -> Any:
    """Vectorises `function(one tree, its rule, *its args)` over the batch."""
    arrays, rebuild = split_settings(rule)
    arrays = [jnp.broadcast_to(array, (tree.batch_size,)) for array in arrays]
    per_root = lambda tree, entries, *rest: function(tree, rebuild(entries), *rest)  # noqa: E731
    return jax.vmap(per_root)(tree, arrays, *args)


@jax.jit
def stacked_edges(tree: Tree, index: Array | int) -> StackedEdges:
    """Returns one node's edges by slot, in one tree. The first free slot is the unvisited edge."""
    node = Node.unpack(tree.records[index])
    child = tree.children[index].astype(jnp.int32)
    slot = jnp.arange(len(child), dtype=jnp.int32)
    children = Node.unpack(tree.records.at[child].get(mode="promise_in_bounds"))
    unvisited = unvisited_edge(node)
    is_first_free = slot == node.num_children
    unvisited = unvisited._replace(
        logit=jnp.where(is_first_free, unvisited.logit, -jnp.inf),
        weight=jnp.where(is_first_free, unvisited.weight, 0.0),
    )
    pairs = zip(edge_to(children, child), unvisited, strict=True)
    edges = Edge(*(jnp.where(slot < node.num_children, visited, other) for visited, other in pairs))
    any_unvisited = node.num_children < tree.num_actions
    return StackedEdges(node, any_unvisited, tree.q_bounds, edges, slot, tree.notes)


def edges_by_action(tree: Tree, index: Array | int, prior: Array) -> StackedEdges:
    """Returns one node's edges by action, in one tree, given the node's `prior` `[A]`."""
    by_slot = stacked_edges(tree, index)
    action = Node.unpack(tree.records[by_slot.edges.child]).action
    action = jnp.where(by_slot.edges.visited, action, tree.num_actions)
    every_action = jnp.arange(tree.num_actions, dtype=jnp.int32)
    at = jnp.full_like(every_action, NEW).at[action].set(by_slot.edges.child, mode="drop")
    child = Node.unpack(tree.records[at])
    edges = edge_to(child, at)._replace(
        logit=tree.logits[index], prior=prior, visits=jnp.where(at == NEW, 0.0, child.visits)
    )
    return by_slot._replace(edges=edges, tie_keys=every_action)


def stacked_choice(tree: Tree, rule: Rule, index: Array) -> Array:
    """Returns the child that the rule picks at a node below the root of one tree."""
    edges = stacked_edges(tree, index)
    return edges.best(rule.below_root(edges))


def stacked_root_choice(tree: Tree, rule: Rule) -> Array:
    """Returns the child `[1]` that the rule picks at the root of one tree."""
    edges = stacked_edges(tree, ROOT)
    return edges.best(rule.at_root(edges))[None]
