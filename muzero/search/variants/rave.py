"""Rapid action value estimation (Gelly and Silver, 2011)."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.edges import AdjustedEdges, Edge, Edges, Score
from muzero.search.engine.expansion import Expansion
from muzero.search.qtransforms import Number
from muzero.search.tree import IDLE, ROOT, Tree, add, climb, take
from muzero.search.variants.base import Scorer, Variant


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rave(Variant):
    """RAVE replaces Q by (1 - β)·Q + β·Q̃, with β = √(k / (3·N(a) + k)).

    Q̃(a), all moves as first, is the mean return of the simulations through the node in which its
    player was the first to play a, then or later. It counts from when the edge is added.
    """

    equivalence: Number = 300.0
    """k: the visits at which Q and Q̃ weigh the same."""
    rollout_moves: Callable[[Any], Array | None] = field(
        default=lambda embedding: None, metadata={"static": True}
    )
    """From an embedding, `[..., A]`: 1 or -1 if its player or the other first played an action."""
    notes = ("amaf_total", "amaf_visits")

    def score(self, edges: Edges, inner: Scorer) -> Score:
        def mixed(edge: Edge) -> Edge:
            total, count = (edges.note(name, edge) for name in self.notes)
            beta = jnp.sqrt(self.equivalence / (3 * edge.visits + self.equivalence))
            q = (1 - beta) * edge.q + beta * total / count
            return edge._replace(q=jnp.where(count > 0, q, edge.q))

        return AdjustedEdges(edges, edges.node, mixed).scored_by(inner)

    def take_notes(self, tree: Tree, expansion: Expansion, embedding: Any) -> Tree:
        actions, slots = jnp.arange(tree.num_actions), jnp.arange(tree.children.shape[-1])

        def step(carry: Any, at: Array) -> tuple[Any, Array]:
            totals, counts, moves, value = carry
            node = tree.node(jnp.maximum(at, ROOT))
            parent = jnp.maximum(node.parent, ROOT)
            value = node.reward + node.discount * value
            moves = jnp.where(actions == node.action, 1.0, moves * jnp.sign(node.discount))
            siblings = take(tree.children, parent)[:, 0].astype(jnp.int32)
            counted = (at > ROOT) & (slots < tree.node(parent).num_children)
            counted &= take(moves, jnp.maximum(tree.node(siblings).action, 0)) > 0
            siblings = jnp.where(counted, siblings, IDLE)
            carry = add(totals, value, siblings), add(counts, 1.0, siblings), moves, value
            return carry, jnp.where((at > ROOT) & (parent > ROOT), parent, IDLE)

        moves = jnp.zeros_like(tree.root_prior)
        if (played := self.rollout_moves(embedding)) is not None:
            moves += played[:, 0]
        start = *(tree.notes[name] for name in self.notes), moves, expansion.value
        notes = dict(zip(self.notes, climb(step, start, expansion.node), strict=False))
        return tree._replace(notes=tree.notes | notes)
