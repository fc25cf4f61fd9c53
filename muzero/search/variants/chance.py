"""Chance nodes (Antonoglou et al., 2022). They are at the odd depths, each after an action."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.edges import AdjustedEdges, Edge, Edges, Score
from muzero.search.variants.base import Scorer, Variant, notes_of


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Chance(Variant):
    """A chance node takes the outcome with the highest P / (1 + N), so visits follow P."""

    num_actions: int = field(metadata={"static": True})

    def at_root(self, edges: Edges) -> Score:
        return self.rule.at_root(self._of_actions(edges))

    def score(self, edges: Edges, inner: Scorer) -> Score:
        decision, is_chance = inner(self._of_actions(edges)), edges.node.depth % 2 == 1

        def share(edge: Edge) -> Array:
            if "under_way" in notes_of(self.rule):
                return edge.prior / (1 + edge.visits + edges.note("under_way", edge))
            return edge.prior / (1 + edge.visits)

        return lambda edge: jnp.where(is_chance, share(edge), decision(edge))

    def _of_actions(self, edges: Edges) -> Edges:
        return AdjustedEdges(edges, edges.node, num_actions=self.num_actions)


def actions_or_outcomes(is_chance: Array, actions: Array, outcomes: Array) -> Array:
    """Joins the logits of a state's actions and an afterstate's outcomes.

    Args:
        is_chance: `[B]` whether the node is an afterstate.
        actions: `[B, A]` logits.
        outcomes: `[B, C]` logits.

    Returns:
        `[B, A + C]` logits, which are -inf for the kind of edge that the node lacks.
    """
    is_chance = is_chance[:, None]
    return jnp.hstack(
        [jnp.where(is_chance, -jnp.inf, actions), jnp.where(is_chance, outcomes, -jnp.inf)]
    )


def with_no_outcomes(at_root: Array, num_outcomes: int) -> Array:
    """Pads a root's logits or mask `[B, A]` to `[B, A + C]`, with every outcome ruled out."""
    blank = False if at_root.dtype == bool else -jnp.inf
    return jnp.pad(at_root, ((0, 0), (0, num_outcomes)), constant_values=blank)
