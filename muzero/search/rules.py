"""Selection rules, which score a node's edges. A simulation follows the highest score."""

from typing import NamedTuple, Protocol

import jax.numpy as jnp
from jax import Array

from muzero.search.edges import SUM_OF_ODDS, AdjustedEdges, Edge, Edges, Score
from muzero.search.engine.exponential import exp_of_negative
from muzero.search.qtransforms import Number, QTransform
from muzero.search.tree import LOWEST_PRIORITY

_LOWEST = float(jnp.finfo(jnp.float32).min)


class Rule(Protocol):
    """A selection rule: from a node's edges, it makes the function that scores one edge.

    A rule is a pytree. Each array in it is a scalar, or `[B]` for one value per root.
    docs/search.md says what a rule is given, and what it can do.
    """

    def at_root(self, edges: Edges) -> Score:
        """Returns the function that scores an edge of the root."""

    def below_root(self, edges: Edges) -> Score:
        """Returns the function that scores an edge of any other node."""


class Uct(NamedTuple):
    """UCB1 scores Q(a) + c · √(ln N / N(a)), once every action has had a visit."""

    c: Number = 2**0.5

    def below_root(self, edges: Edges) -> Score:
        log_visits = jnp.log(edges.node.visits)
        return lambda edge: jnp.where(
            edge.visited, edge.q + self.c * jnp.sqrt(log_visits / edge.visits), jnp.inf
        )

    def at_root(self, edges: Edges) -> Score:
        return self.below_root(_counting_simulations(edges))


class TextbookPuct(NamedTuple):
    """AlphaGo's PUCT scores Q(a) + c · P(a) · √N / (1 + N(a)). An unvisited action has Q = 0."""

    c: Number = 1.5

    def below_root(self, edges: Edges) -> Score:
        exploration = self.c * jnp.sqrt(edges.node.visits)
        return lambda edge: (
            jnp.where(edge.visited, edge.q, 0.0) + exploration * edge.prior / (edge.visits + 1)
        )

    def at_root(self, edges: Edges) -> Score:
        return self.below_root(_counting_simulations(edges))


class Puct(NamedTuple):
    """MuZero's PUCT scores Q̄(a) + c · P(a) · √N / (1 + N(a)).

    Q̄ comes from `qtransform`, and c = c_init + log((N + c_base + 1) / c_base).
    """

    qtransform: QTransform
    c_init: Number = 1.25
    c_base: Number = 19652.0

    def below_root(self, edges: Edges) -> Score:
        visits = edges.node.visits
        c = self.c_init + jnp.log((visits + self.c_base + 1.0) / self.c_base)
        exploration = jnp.sqrt(visits) * c
        value = self.qtransform(edges)
        return lambda edge: value(edge) + exploration * edge.prior / (edge.visits + 1)

    def at_root(self, edges: Edges) -> Score:
        return self.below_root(edges)


class Gumbel(NamedTuple):
    """Gumbel MuZero's rule halves the root's actions, and tracks the improved policy below."""

    qtransform: QTransform
    considered_visits: Number = 0.0
    """Only root actions with exactly this many visits compete."""

    @property
    def widens_root(self) -> Array | bool:
        """Whether the root is sure to gain a child, as it is throughout the first round."""
        return self.considered_visits == 0

    def ranking(self, edges: Edges) -> Score:
        """Returns the rank of a root action in Sequential Halving: g(a) + logit(a) + σ(Q̂(a))."""
        value = self.qtransform(edges)
        return lambda edge: jnp.maximum(edge.logit + value(edge), LOWEST_PRIORITY)

    def at_root(self, edges: Edges) -> Score:
        rank = self.ranking(edges)
        return lambda edge: jnp.where(edge.visits == self.considered_visits, rank(edge), -jnp.inf)

    def below_root(self, edges: Edges) -> Score:
        """Scores π'(a) - N(a) / (1 + ΣN), where π' = softmax(logit + σ(Q̂))."""
        value = self.qtransform(edges)

        def logit(edge: Edge) -> Array:
            return jnp.maximum(edge.logit + value(edge), _LOWEST)

        ((top, total),) = edges.reduce(lambda edge: ((logit(edge), edge.weight),), SUM_OF_ODDS)
        visits = jnp.maximum(edges.node.visits, 1)  # A sweep also scores nodes not yet in use.

        def score(edge: Edge) -> Array:
            # The minimum matters only if `top` was rounded differently, at huge logits.
            odds = exp_of_negative(jnp.minimum(logit(edge) - top, 0.0))
            return odds / total - edge.visits / visits

        return score


def _counting_simulations(root: Edges) -> Edges:
    """Shows the root with N = the simulations so far, which leaves out its first evaluation."""
    return AdjustedEdges(root, root.node._replace(visits=root.node.visits - 1))
