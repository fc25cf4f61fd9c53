"""A node's edges as a rule sees them, so that each rule is written once for every form.

A rule states a term for each edge, and how the terms combine. `LoopedEdges` evaluates the terms one
child at a time, which suits a CPU. `StackedEdges` evaluates them as arrays, which suits an
accelerator.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array, lax

from muzero.search.engine.exponential import exp_of_negative
from muzero.search.engine.varying import varying
from muzero.search.tree import NEW, Node


class Edge(NamedTuple):
    """An edge is one visited action, or stands for all the unvisited actions of its node.

    The unvisited edge has the logit and the prior of the best of those actions.
    """

    child: Array  # A node index, or NEW.
    logit: Array  # -inf if it may not be chosen. At a Gumbel root it includes the noise.
    prior: Array
    weight: Array  # The prior mass that this edge stands for, in units of `prior`.
    q: Array  # For the player to move at the node. Meaningless while unvisited.
    visits: Array

    @property
    def visited(self) -> Array:
        return self.visits > 0


def edge_to(child: Node, index: Array) -> Edge:
    """Returns the edge that leads to the node `child`, which is stored at `index`."""
    return Edge(index, child.logit, child.prior, jnp.ones_like(child.prior), child.q, child.visits)


def unvisited_edge(node: Node) -> Edge:
    """Returns the one edge that stands for all the actions that `node` has not tried."""
    zero = jnp.zeros_like(node.value)
    new = jnp.full_like(node.action, NEW)
    return Edge(new, node.next_logit, node.next_prior, node.unvisited_weight, zero, zero)


class Reduction(NamedTuple):
    """A reduction combines the edges' terms, either two at a time or as a whole array."""

    pairwise: Callable[[Any, Any], Any]
    whole: Callable[[Any], Any]


def _add_odds(a: tuple[Array, Array], b: tuple[Array, Array]) -> tuple[Array, Array]:
    (x, of_x), (y, of_y) = a, b
    ratio = exp_of_negative(-abs(x - y))
    return lax.max(x, y), lax.select(x > y, of_x + of_y * ratio, of_y + of_x * ratio)


def _sum_odds(terms: tuple[Array, Array]) -> tuple[Array, Array]:
    terms, nothing = varying((terms, (jnp.finfo(jnp.float32).min, jnp.float32(0))), like=terms)
    return lax.reduce(terms, nothing, _add_odds, (0,))


SUM = Reduction(lax.add, jnp.sum)
MIN = Reduction(lax.min, jnp.min)
MAX = Reduction(lax.max, jnp.max)
SUM_OF_ODDS = Reduction(_add_odds, _sum_odds)
"""Takes pairs (finite x, weight) to (m, Σ weight·exp(x - m)), where m is the largest x."""

Score = Callable[[Edge], Array]
Terms = Callable[[Edge], tuple[Any, ...]]


class Edges(Protocol):
    """The edges of one node of one tree."""

    @property
    def node(self) -> Node: ...

    @property
    def any_unvisited(self) -> Array:
        """Whether any action, legal or not, has no visit."""

    @property
    def q_bounds(self) -> Array:
        """`[2]` the lowest and highest Q in the whole tree."""

    def note(self, name: str, edge: Edge) -> Array:
        """Reads the float that a variant keeps on an edge as `name`. An unvisited edge has 0."""

    def reduce(self, terms: Terms, *reductions: Reduction) -> tuple[Array, ...]:
        """Combines terms over all of the node's edges.

        Args:
            terms: from an edge to a tuple of numbers.
            *reductions: `SUM`, `MIN` or `MAX`, one for each number.

        Returns:
            One total for each number.
        """

    def best(self, score: Score) -> Array:
        """Returns the `child` of the edge with the highest score. Ties go to the first tried."""


class LoopedEdges(NamedTuple):
    """Edges that are read one child at a time, at no cost for the unvisited actions."""

    node: Node
    any_unvisited: Array
    q_bounds: Any  # Two scalars.
    edge_in_slot: Callable[[Array], Edge]
    note_at: Callable[[str, Array], Array]

    def note(self, name: str, edge: Edge) -> Array:
        return jnp.where(edge.child >= 0, self.note_at(name, edge.child), 0.0)

    def reduce(self, terms: Terms, *reductions: Reduction) -> tuple[Array, ...]:
        def include(slot: Array, totals: tuple[Array, ...]) -> tuple[Array, ...]:
            parts = zip(reductions, totals, terms(self.edge_in_slot(slot)), strict=True)
            return tuple(reduction.pairwise(total, term) for reduction, total, term in parts)

        first = varying(terms(unvisited_edge(self.node)), like=self.node)
        return lax.fori_loop(jnp.int32(0), self.node.num_children, include, first)

    def best(self, score: Score) -> Array:
        def challenge(step: Array, leader: tuple[Array, Array]) -> tuple[Array, Array]:
            edge = self.edge_in_slot(self.node.num_children - 1 - step)
            challenger = score(edge)
            keeps = (
                leader[0] > challenger
            )  # False for NaN too, so the result is always a real edge.
            return lax.select(keeps, leader[0], challenger), lax.select(
                keeps, leader[1], edge.child
            )

        unvisited = unvisited_edge(self.node)
        first = varying((_if_allowed(score, unvisited), unvisited.child), like=self.node)
        return lax.fori_loop(jnp.int32(0), self.node.num_children, challenge, first)[1]


class StackedEdges(NamedTuple):
    """Edges that lie along one axis. Padding is unvisited, with logit -inf and weight 0."""

    node: Node
    any_unvisited: Array
    q_bounds: Array
    edges: Edge
    tie_keys: Array  # Of edges with equal scores, the lowest key wins.
    notes: Any = None

    def note(self, name: str, edge: Edge) -> Array:
        return jnp.where(edge.child >= 0, self.notes[name][edge.child], 0.0)

    def reduce(self, terms: Terms, *reductions: Reduction) -> tuple[Array, ...]:
        parts = zip(reductions, terms(self.edges), strict=True)
        return tuple(reduction.whole(term) for reduction, term in parts)

    def best(self, score: Score) -> Array:
        return self._label_of_best(score, self.edges.child)

    def best_position(self, score: Score) -> Array:
        """Returns the position along the axis of the edge with the highest score."""
        return self._label_of_best(score, jnp.arange(self.tie_keys.size, dtype=jnp.int32))

    def _label_of_best(self, score: Score, labels: Array) -> Array:
        # One pass that compares (score, key). Comparing with a separately computed maximum would
        # fail where the compiler evaluates the score twice, with different rounding.
        def better(a: tuple[Array, ...], b: tuple[Array, ...]) -> tuple[Array, ...]:
            first = (a[0] > b[0]) | ((a[0] == b[0]) & (a[1] < b[1]))
            return tuple(lax.select(first, x, y) for x, y in zip(a, b, strict=True))

        scores = _if_allowed(score, self.edges)
        scores = jnp.where(jnp.isnan(scores), jnp.finfo(jnp.float32).min, scores)  # Beats illegal.
        entries = scores, self.tie_keys, labels
        worst = jnp.float32(-jnp.inf), jnp.int32(jnp.iinfo(jnp.int32).max), jnp.int32(NEW)
        entries, worst = varying((entries, worst), like=entries)
        return lax.reduce(entries, worst, better, (0,))[2]


class AdjustedEdges(NamedTuple):
    """Edges as a variant shows them to the rule that it wraps: each passes through `adjust`."""

    real: Edges
    node: Node
    adjust: Callable[[Edge], Edge] = lambda edge: edge
    num_actions: int | None = None  # If fewer than the tree's.

    @property
    def any_unvisited(self) -> Array:
        if self.num_actions is None:
            return self.real.any_unvisited
        return self.node.num_children < self.num_actions

    @property
    def q_bounds(self) -> Array:
        return self.real.q_bounds

    def note(self, name: str, edge: Edge) -> Array:
        return self.real.note(name, edge)

    def reduce(self, terms: Terms, *reductions: Reduction) -> tuple[Array, ...]:
        return self.real.reduce(lambda edge: terms(self.adjust(edge)), *reductions)

    def best(self, score: Score) -> Array:
        return self.real.best(lambda edge: score(self.adjust(edge)))

    def scored_by(self, rule: Callable[[Edges], Score]) -> Score:
        """Returns a function that adjusts a real edge, and then scores it by `rule`."""
        score = rule(self)
        return lambda edge: score(self.adjust(edge))


def _if_allowed(score: Score, edge: Edge) -> Array:
    return jnp.where(edge.logit == -jnp.inf, -jnp.inf, score(edge))
