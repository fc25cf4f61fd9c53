"""Widening decides whether a node gains a child, or deepens one that it has."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from muzero.search.edges import AdjustedEdges, Edge, Edges, Score
from muzero.search.qtransforms import Number
from muzero.search.tree import NEW
from muzero.search.variants.base import Scorer, Variant


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ProgressiveWidening(Variant):
    """A node with N visits has at most ⌈scale · N^exponent⌉ children, best prior first."""

    scale: Number = 1.0
    exponent: Number = 0.5

    def score(self, edges: Edges, inner: Scorer) -> Score:
        score, node = inner(edges), edges.node
        is_full = node.num_children >= self.scale * node.visits**self.exponent
        return lambda edge: jnp.where(is_full & (edge.child == NEW), -jnp.inf, score(edge))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class AdaptiveWidening(Variant):
    """Widening is one more arm, with a visit for each child and the node's `raw_value` as Q.

    So a node whose children fall short of its promise gains more, and the others go deeper.
    """

    def score(self, edges: Edges, inner: Scorer) -> Score:
        node = edges.node

        def as_an_arm(edge: Edge) -> Edge:
            return edge._replace(
                q=jnp.where(edge.child == NEW, node.raw_value, edge.q),
                visits=jnp.where(edge.child == NEW, node.num_children, edge.visits),
            )

        return AdjustedEdges(edges, node, as_an_arm).scored_by(inner)
