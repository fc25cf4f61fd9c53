"""The form for large trees on an accelerator: the whole batch moves one level at a time."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.engine.expansion import Expansion, Leaf
from muzero.search.engine.forms.base import (
    Form,
    attach,
    map_roots,
    stacked_choice,
    stacked_root_choice,
    walk_down,
)
from muzero.search.rules import Rule
from muzero.search.tree import IDLE, ROOT, Tree, put, widen


class Lockstep(Form):
    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        def descend_one(tree: Tree, rule: Rule, first: Array | None) -> Leaf:
            first = stacked_root_choice(tree, rule) if first is None else first
            choose = functools.partial(stacked_choice, tree, rule)
            return Leaf(*jax.vmap(lambda child: walk_down(choose, child, max_depth))(first))

        return map_roots(descend_one, tree, rule, first)

    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        tree, index = attach(tree, expansion), expansion.node

        def with_bounds(tree: Tree, q: Array, counts: Array) -> Tree:
            low, high = jnp.where(counts, q, jnp.inf), jnp.where(counts, q, -jnp.inf)
            return tree._replace(q_bounds=widen(tree.q_bounds, low.min(-1), high.max(-1)))

        # Paths share only the root, so each stops below it and the root takes their sum.
        def step(path: tuple[Tree, Array, Array]) -> tuple[Tree, Array, Array]:
            tree, at, value = path
            moves = at > ROOT
            node = tree.node(at).with_returns(value)
            tree = tree._replace(records=put(tree.records, node.pack(), jnp.where(moves, at, IDLE)))
            node = tree.node(at)
            value = jnp.where(moves, node.reward + node.discount * value, value)
            return with_bounds(tree, node.q, moves), jnp.where(moves, node.parent, at), value

        runs = index >= 0
        leaf_q = tree.node(jnp.maximum(index, ROOT)).q
        path = with_bounds(tree, leaf_q, runs), expansion.parent, jnp.where(runs, leaf_q, 0.0)
        tree, _, value = lax.while_loop(lambda path: (path[1] > ROOT).any(), step, path)
        root_index = jnp.full_like(index[:, :1], ROOT)
        count = runs.sum(-1, keepdims=True, dtype=jnp.float32)
        root = tree.node(root_index).with_returns(value.sum(-1, keepdims=True), count)
        return tree._replace(records=put(tree.records, root.pack(), root_index))
