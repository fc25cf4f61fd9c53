"""Q transforms: they fill in Q for unvisited actions, and bring Q to the scale of the prior.

Each takes one node's edges and returns the function that scores an edge. `min_range` is the
smallest spread of Q that is stretched to the full scale: below it, small gaps stay small.
"""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from muzero.search.edges import MAX, MIN, SUM, Edge, Edges, Score

Number = Array | float


class QTransform(Protocol):
    """A Q transform makes, from a node's edges, the function that gives an edge's scaled Q."""

    def __call__(self, edges: Edges) -> Score: ...


class FixedRange(NamedTuple):
    """Scales Q to [0, 1] by known bounds: (Q - min) / (max - min). Unvisited actions score 0."""

    min_value: Number
    max_value: Number

    def __call__(self, edges: Edges) -> Score:
        return _unit_score(self.min_value, self.max_value - self.min_value)


class SiblingRange(NamedTuple):
    """Scales Q to [0, 1] by the range of the node's value and its visited edges' Q."""

    min_range: Number = 1e-8

    def __call__(self, edges: Edges) -> Score:
        def terms(edge: Edge) -> tuple[Array, Array]:
            q = jnp.where(edge.visited, edge.q, edges.node.value)
            return q, q

        low, high = edges.reduce(terms, MIN, MAX)
        low, high = jnp.minimum(low, edges.node.value), jnp.maximum(high, edges.node.value)
        return _unit_score(low, jnp.maximum(high - low, self.min_range))


class TreeRange(NamedTuple):
    """Scales Q by the lowest and highest Q seen anywhere in the tree (MuZero, appendix B)."""

    min_range: Number = 1e-8

    def __call__(self, edges: Edges) -> Score:
        low, high = edges.q_bounds
        return _unit_score(low, jnp.maximum(high - low, self.min_range))


class CompletedQ(NamedTuple):
    """Gumbel MuZero's σ(completed Q) = (c_visit + max_b N(b)) · c_scale · Q̂.

    Unvisited actions take v_mix = (v + ΣN · Σ_visited π·Q / Σ_visited π) / (1 + ΣN).
    """

    value_scale: Number = 0.1
    maxvisit_init: Number = 50.0
    rescale_values: bool = True
    use_mixed_value: bool = True
    min_range: Number = 1e-8

    def __call__(self, edges: Edges) -> Score:
        fill, low, high, most_visits = self.summarise(edges)
        gain = (self.maxvisit_init + most_visits) * self.value_scale
        if not self.rescale_values:
            return lambda edge: gain * jnp.where(edge.visited, edge.q, fill)
        scale = gain / jnp.maximum(high - low, self.min_range)
        return lambda edge: scale * (jnp.where(edge.visited, edge.q, fill) - low)

    def summarise(self, edges: Edges) -> tuple[Array, Array, Array, Array]:
        """Gathers the statistics of one node that complete and scale its Q.

        Args:
            edges: the node's edges.

        Returns:
            The Q of unvisited actions, the lowest and the highest completed Q, and max_b N(b).
        """

        def terms(edge: Edge) -> tuple[Array, ...]:
            # The floor keeps the mean defined when every visited prior has underflowed, and is
            # high enough that its product with Q does not underflow in turn.
            prior = jnp.where(edge.visited, jnp.maximum(edge.prior, 1e-30), 0.0)
            low = jnp.where(edge.visited, edge.q, jnp.inf)
            high = jnp.where(edge.visited, edge.q, -jnp.inf)
            return prior, jnp.where(edge.visited, prior * edge.q, 0.0), low, high, edge.visits

        mass, weighted_q, low, high, most_visits = edges.reduce(terms, SUM, SUM, MIN, MAX, MAX)
        node = edges.node
        fill = node.raw_value
        if self.use_mixed_value:
            mean_q = weighted_q / jnp.where(mass > 0, mass, 1.0)
            fill = (node.raw_value + (node.visits - 1) * mean_q) / jnp.maximum(node.visits, 1)
        low = jnp.where(edges.any_unvisited, jnp.minimum(low, fill), low)
        high = jnp.where(edges.any_unvisited, jnp.maximum(high, fill), high)
        return fill, low, high, most_visits


class AlreadyTransformed(NamedTuple):
    """Leaves Q as it is, for edges to which a user's mctx transform has been applied."""

    def __call__(self, edges: Edges) -> Score:
        return lambda edge: edge.q


def _unit_score(low: Number, span: Number) -> Score:
    return lambda edge: jnp.where(edge.visited, (edge.q - low) / span, 0.0)
