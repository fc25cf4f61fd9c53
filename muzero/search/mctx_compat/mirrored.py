"""The form for a user's Q transform, which may read anything in an `mctx.Tree`.

Such a transform can score unvisited actions differently from one another, so selection looks at
every action, and dense copies of the edge statistics are kept up to date along each path.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero.search.edges import Score, StackedEdges
from muzero.search.engine.expansion import Expansion, Leaf
from muzero.search.engine.forms.base import Form, map_roots
from muzero.search.engine.next_action import tie_keys
from muzero.search.engine.varying import varying
from muzero.search.mctx_compat.dense_tree import (
    as_mctx_tree,
    dense_edges,
    edge_fields,
    edges_at,
    prior_logits,
)
from muzero.search.rules import Rule
from muzero.search.tree import ROOT, Node, Tree, put, take


@dataclass(frozen=True)
class Mirrored(Form):
    """This form keeps an `mctx.Tree` beside the engine's, and calls `qtransform` on it."""

    qtransform: Callable[[mctx.Tree, Array], Array]
    statistics: Form
    """The form that backs up the engine's nodes. Its backup must need no trail."""

    def prepare(self, tree: Tree) -> Tree:
        return tree._replace(mirror=(dense_edges(tree), prior_logits(tree)))

    def root_edges(self, tree: Tree) -> StackedEdges:
        edges = self._edges(tree, jnp.int32(ROOT))
        return edges._replace(edges=edges.edges._replace(logit=tree.logits[ROOT]))

    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        def descend_one(tree: Tree, rule: Rule) -> Leaf:
            def follow(index: Array, edges: StackedEdges, score: Score) -> Leaf:
                action = edges.best_position(score)
                return Leaf(index, edges.edges.child[action], action)

            def step(path: tuple[Leaf, Array]) -> tuple[Leaf, Array]:
                index = path[0].child
                edges = self._edges(tree, index)
                return follow(index, edges, rule.below_root(edges)), path[1] + 1

            root = self.root_edges(tree)
            start = follow(jnp.int32(ROOT), root, rule.at_root(root)), jnp.int32(1)
            continues = lambda path: (path[0].child >= 0) & (path[1] < max_depth)  # noqa: E731
            leaf, _ = lax.while_loop(continues, step, varying(start, like=start))
            return jax.tree.map(lambda field: field[None], leaf)

        return map_roots(descend_one, tree, rule)

    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        edges, logits = tree.mirror
        tree = self.statistics.back_up(tree._replace(mirror=None), expansion, trail)

        def copy_edge(edges: dict[str, Array], at: Array) -> tuple[dict[str, Array], Array]:
            node = tree.node(at)
            fields = edge_fields(node, at)
            edges = {
                k: put(array, fields[k], node.parent, node.action) for k, array in edges.items()
            }
            return edges, jnp.maximum(node.parent, ROOT)

        # Above the leaf, only visits and values have changed.
        edges, parent = copy_edge(edges, expansion.node)
        changing = {name: edges[name] for name in ("children_visits", "children_values")}
        changing, _ = lax.while_loop(
            lambda path: (path[1] > ROOT).any(), lambda path: copy_edge(*path), (changing, parent)
        )
        logits = put(logits, take(tree.logits, expansion.node), expansion.node)
        return tree._replace(mirror=(edges | changing, logits))

    def _edges(self, tree: Tree, index: Array) -> StackedEdges:
        view = as_mctx_tree(tree, *tree.mirror)
        edges = edges_at(view, index)
        edges = edges._replace(
            node=edges.node._replace(depth=Node.unpack(tree.records[index]).depth)
        )
        q = lax.stop_gradient(jnp.asarray(self.qtransform(view, index), jnp.float32))
        keys = tie_keys(tree.tie_salt, index, edges.tie_keys, tree.num_actions)
        return edges._replace(edges=edges.edges._replace(q=q), tie_keys=keys)
