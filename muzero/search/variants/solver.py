"""Proven wins, losses and draws (Winands, Björnsson and Saito, 2008)."""

from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.edges import MAX, AdjustedEdges, Edge, Edges, Score
from muzero.search.engine.expansion import Expansion
from muzero.search.engine.forms.base import stacked_edges
from muzero.search.qtransforms import Number
from muzero.search.tree import IDLE, ROOT, Tree, climb, put
from muzero.search.variants.base import Scorer, Variant

_LAST_RESORT = float(jnp.finfo(jnp.float32).min)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Solver(Variant):
    """Keeps the exact Q of finished games, and of edges to nodes that are solved.

    A node is solved once an edge is a proven win, or all its edges are proven. It then always
    takes its best edge, so a simulation through it backs up the exact value. Elsewhere, the rule
    sees exact Qs, and no proven loss is tried.
    """

    win: Number = 1.0
    """No return is above this, and none below minus this."""
    skips_proven: bool = False
    """Spends no simulation on a proven edge, where the aim is to find a best ending."""
    notes = ("is_proven", "exact_q")

    def solution(self, edges: Edges) -> tuple[Array, Array]:
        """Returns whether the node is solved, and its best proven Q."""

        def terms(edge: Edge) -> tuple[Array, Array]:
            is_proven, q = self._proof(edges, edge)
            is_open = ~is_proven & (edge.logit > -jnp.inf)
            return is_open.astype(jnp.float32), jnp.where(is_proven, q, -jnp.inf)

        any_open, best = edges.reduce(terms, MAX, MAX)
        return (best >= self.win) | ((any_open == 0) & (best > -jnp.inf)), best

    def verdict(self, edges: Edges) -> Score:
        """Scores an edge 1 if it is proven best, -1 if it is proven bad, and otherwise 0."""
        is_solved, best = self.solution(edges)

        def verdict(edge: Edge) -> Array:
            is_proven, q = self._proof(edges, edge)
            is_bad = is_proven & ((q < best) | (q <= -self.win) | self.skips_proven)
            return jnp.where(is_solved & is_proven & (q == best), 1, -is_bad.astype(jnp.int32))

        return verdict

    def score(self, edges: Edges, inner: Scorer) -> Score:
        def exact(edge: Edge) -> Edge:
            return edge._replace(q=jnp.where(*self._proof(edges, edge), edge.q))

        verdict = self.verdict(edges)
        score = AdjustedEdges(edges, edges.node, exact).scored_by(inner)

        def judged(edge: Edge) -> Array:
            # An action that widening holds back still comes before a proven loss.
            usual = jnp.clip(score(edge), _LAST_RESORT / 2, -_LAST_RESORT)
            sign = verdict(edge)
            judged = jnp.where(sign > 0, jnp.inf, jnp.where(sign < 0, _LAST_RESORT, usual))
            return jnp.where(edge.logit == -jnp.inf, -jnp.inf, judged)

        return judged

    def take_notes(self, tree: Tree, expansion: Expansion, embedding: Any) -> Tree:
        def step(carry: Any, at: Array) -> tuple[Any, Array]:
            notes, value = carry
            node = tree.node(jnp.maximum(at, ROOT))
            notes = {
                "is_proven": put(notes["is_proven"], jnp.ones_like(value), at),
                "exact_q": put(notes["exact_q"], node.reward + node.discount * value, at),
            }
            edges = jax.vmap(stacked_edges)(tree._replace(notes=notes), node.parent[:, 0])
            is_solved, value = (field[:, None] for field in jax.vmap(self.solution)(edges))
            goes_on = (at > ROOT) & (node.parent > ROOT) & is_solved
            return (notes, value), jnp.where(goes_on, node.parent, IDLE)

        start = {name: tree.notes[name] for name in self.notes}, jnp.zeros_like(expansion.value)
        notes, _ = climb(step, start, jnp.where(expansion.discount == 0, expansion.node, IDLE))
        return tree._replace(notes=tree.notes | notes)

    def _proof(self, edges: Edges, edge: Edge) -> tuple[Array, Array]:
        return edges.note("is_proven", edge) > 0, edges.note("exact_q", edge)
