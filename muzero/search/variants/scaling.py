"""Scaling of Q, which lets one exploration constant serve values of any size."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp

from muzero.search.edges import AdjustedEdges, Edges, Score
from muzero.search.qtransforms import TreeRange
from muzero.search.variants.base import Scorer, Variant


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Scaled(Variant):
    """The rule sees Q scaled to [0, 1] by the lowest and highest Q in the tree.

    The tree must start with finite `q_bounds`.
    """

    def score(self, edges: Edges, inner: Scorer) -> Score:
        low, high = edges.q_bounds
        rounding = 1e-5 * jnp.maximum(abs(low), abs(high)) + 1e-30
        scaled = TreeRange(rounding)(edges)
        seen = AdjustedEdges(edges, edges.node, lambda edge: edge._replace(q=scaled(edge)))
        return seen.scored_by(inner)
