"""Tree parallelism: several leaves of one tree share a call of the model (Chaslot et al., 2008).

The simulations descend one after another. Until its leaf is evaluated, each counts as a loss on
every edge of its path, which turns the next ones elsewhere.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from mctx import RecurrentFnOutput

from muzero.search.edges import SUM, AdjustedEdges, Edge, Edges, Score
from muzero.search.engine import Engine
from muzero.search.forms.base import attach
from muzero.search.growth import Growth
from muzero.search.rules import Rule
from muzero.search.tree import IDLE, ROOT, Tree, add, climb
from muzero.search.variants.base import Scorer, Variant
from muzero.search.varying import varying


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class VirtualLoss(Variant):
    """An edge with m simulations under way has m more visits, at the lowest Q in the tree."""

    notes = ("under_way",)

    def score(self, edges: Edges, inner: Scorer) -> Score:
        node, lowest = edges.node, edges.q_bounds[0]
        loss = jnp.where(jnp.isfinite(lowest), lowest, node.value)

        def discouraged(edge: Edge) -> Edge:
            count = edges.note("under_way", edge)
            q = edge.q + (loss - edge.q) * count / jnp.maximum(edge.visits + count, 1)
            return edge._replace(q=q, visits=edge.visits + count)

        (count,) = edges.reduce(lambda edge: (edges.note("under_way", edge),), SUM)
        busy = node._replace(visits=node.visits + count)
        return AdjustedEdges(edges, busy, discouraged).scored_by(inner)


class Reservation(NamedTuple):
    """W simulations `[B, W]` that wait for their leaves' values."""

    growth: Growth
    counts: Array  # False for one that ended on another's leaf, which is dropped.


def simulate_together(
    engine: Engine, tree: Tree, rule: Rule, key: Array, done: Array, width: int, wanted: Array
) -> Tree:
    """Runs the first `wanted` of `width` simulations, with one call of the model."""
    tree, reservation = reserve(engine, tree, rule, done, width, wanted)
    output, embedding = engine.evaluate(tree, key, reservation.growth)
    return complete(engine, tree, rule, done, reservation, output, embedding)


def reserve(
    engine: Engine, tree: Tree, rule: Rule, done: Array, width: int, wanted: Array
) -> tuple[Tree, Reservation]:
    """Adds the leaves with no visits and a discount of 0, so that no descent passes them."""
    engine = dataclasses.replace(engine, knows_endings=True)

    def reserve_one(tree: Tree, lane: Array) -> tuple[Tree, Reservation]:
        growth, _ = engine.select(tree, VirtualLoss(rule), done + lane)
        is_new, node = growth.is_new & (lane < wanted), jnp.where(lane < wanted, growth.node, IDLE)
        growth = growth._replace(is_new=is_new, node=node)
        tree = attach(tree, growth._replace(node=jnp.where(is_new, node, IDLE)), is_visit=False)
        counts = is_new | ((node >= 0) & (tree.node(jnp.maximum(node, ROOT)).visits > 0))
        return _count_along_paths(tree, node, 1.0), Reservation(growth, counts)

    tree, lanes = lax.scan(
        reserve_one, varying(tree, like=tree), jnp.arange(width, dtype=jnp.int32)
    )
    return tree, jax.tree.map(lambda field: field[..., 0].T, lanes)


def complete(
    engine: Engine,
    tree: Tree,
    rule: Rule,
    done: Array,
    reservation: Reservation,
    output: RecurrentFnOutput,
    embedding: Any,
) -> Tree:
    """Takes the virtual losses back, and backs up the leaves' values `[B, W]` in turn."""
    growth, counts = reservation
    tree = _count_along_paths(tree, growth.node, -1.0)
    tree = engine.store(tree, done, growth, output, embedding)
    # Always true. It orders the reads above before the writes below, which spares XLA a copy.
    counts &= tree.notes["under_way"][:, :1] == 0
    growth = growth.evaluated(output)._replace(
        parent=jnp.where(counts, growth.parent, ROOT),
        node=jnp.where(counts, growth.node, IDLE),
        is_new=jnp.zeros_like(counts),
    )
    lanes = jax.tree.map(lambda field: field.swapaxes(0, 1)[:, :, None], (growth, embedding))
    back_up = lambda tree, lane: (engine.back_up(tree, rule, *lane), None)  # noqa: E731
    return lax.scan(back_up, varying(tree, like=(tree, lanes)), lanes)[0]


def _count_along_paths(tree: Tree, leaves: Array, change: float) -> Tree:
    def step(under_way: Array, at: Array) -> tuple[Array, Array]:
        parent = tree.node(jnp.maximum(at, ROOT)).parent
        return add(under_way, change, at), jnp.where(parent > ROOT, parent, IDLE)

    under_way = climb(step, tree.notes["under_way"], leaves)
    return tree._replace(notes=tree.notes | {"under_way": under_way})
