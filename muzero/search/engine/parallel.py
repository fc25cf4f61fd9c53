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
from muzero.search.engine.expansion import Expansion
from muzero.search.engine.forms.base import attach
from muzero.search.engine.varying import varying
from muzero.search.rules import Rule
from muzero.search.tree import IDLE, ROOT, Tree, add, climb
from muzero.search.variants.base import Scorer, Variant


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class VirtualLoss(Variant):
    """A virtual loss counts each unfinished simulation as a visit at the tree's lowest Q."""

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
    """A reservation holds simulations `[B, W]` that wait for their leaves' values."""

    expansion: Expansion
    counts: Array  # False for one that ended on another's leaf, which is dropped.


def simulate_together(
    engine: Engine, tree: Tree, rule: Rule, key: Array, done: Array, width: int, wanted: Array
) -> Tree:
    """Runs several simulations in each tree, with one call of the model.

    Args:
        engine: grows the trees.
        tree: the trees so far.
        rule: scores the edges of a node.
        key: for the model.
        done: how many simulations have run. The new nodes follow theirs.
        width: W, the leaves in the call.
        wanted: how many of the W simulations run.

    Returns:
        The grown trees.
    """
    tree, reservation = reserve(engine, tree, rule, done, width, wanted)
    output, embedding = engine.evaluate(tree, key, reservation.expansion)
    return complete(engine, tree, rule, done, reservation, output, embedding)


def reserve(
    engine: Engine, tree: Tree, rule: Rule, done: Array, width: int, wanted: Array
) -> tuple[Tree, Reservation]:
    """Selects W leaves in turn. The arguments are those of `simulate_together`.

    Each leaf is added with no visits and a discount of 0, so that no later descent passes it.

    Returns:
        The trees with the virtual losses, and the reservation to give to `complete`.
    """
    engine = dataclasses.replace(engine, knows_endings=True)

    def reserve_one(tree: Tree, lane: Array) -> tuple[Tree, Reservation]:
        expansion, _ = engine.select(tree, VirtualLoss(rule), done + lane)
        is_new, node = (
            expansion.is_new & (lane < wanted),
            jnp.where(lane < wanted, expansion.node, IDLE),
        )
        expansion = expansion._replace(is_new=is_new, node=node)
        tree = attach(tree, expansion._replace(node=jnp.where(is_new, node, IDLE)))
        counts = is_new | ((node >= 0) & (tree.node(jnp.maximum(node, ROOT)).visits > 0))
        return _count_along_paths(tree, node, 1.0), Reservation(expansion, counts)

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
    """Takes the virtual losses back, and backs up the reserved leaves in turn.

    Args:
        engine: grows the trees.
        tree: from `reserve`.
        rule: scores the edges of a node.
        done: as given to `reserve`.
        reservation: from `reserve`.
        output: `[B, W]` the leaves' predictions.
        embedding: `[B, W, ...]` their embeddings.

    Returns:
        The grown trees.
    """
    expansion, counts = reservation
    tree = _count_along_paths(tree, expansion.node, -1.0)
    tree = engine.store(tree, done, expansion, output, embedding)
    # Always true. It orders the reads above before the writes below, which spares XLA a copy.
    counts &= tree.notes["under_way"][:, :1] == 0
    expansion = expansion.evaluated(output)._replace(
        parent=jnp.where(counts, expansion.parent, ROOT),
        node=jnp.where(counts, expansion.node, IDLE),
        is_new=jnp.zeros_like(counts),
    )
    lanes = jax.tree.map(lambda field: field.swapaxes(0, 1)[:, :, None], (expansion, embedding))
    back_up = lambda tree, lane: (engine.back_up(tree, rule, *lane), None)  # noqa: E731
    return lax.scan(back_up, varying(tree, like=(tree, lanes)), lanes)[0]


def _count_along_paths(tree: Tree, leaves: Array, change: float) -> Tree:
    def step(under_way: Array, at: Array) -> tuple[Array, Array]:
        parent = tree.node(jnp.maximum(at, ROOT)).parent
        return add(under_way, change, at), jnp.where(parent > ROOT, parent, IDLE)

    under_way = climb(step, tree.notes["under_way"], leaves)
    return tree._replace(notes=tree.notes | {"under_way": under_way})
