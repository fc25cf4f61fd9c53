"""The accelerator's form: a simulation is a fixed sequence of array operations.

No loop depends on the data, so the device never waits for the host. Every node chooses a child at
once, and pointer doubling follows those choices to their ends in log₂(depth) gathers.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.engine.expansion import Expansion, Leaf
from muzero.search.engine.forms.base import (
    Form,
    attach,
    map_roots,
    stacked_edges,
)
from muzero.search.rules import Rule
from muzero.search.tree import ROOT, Node, Tree, take, widen


class Trail(NamedTuple):
    """A trail follows the choices from each node `[B, N]` to their `end`.

    Along it, G(node) = reward + discount·G(end).
    """

    end: Array
    reward: Array
    discount: Array

    def doubled(self) -> "Trail":
        """Continues each trail by the one that starts at its end."""
        end, reward, discount = (take(field, self.end) for field in self)
        return Trail(end, self.reward + self.discount * reward, self.discount * discount)


class Sweep(Form):
    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        everyone = jnp.arange(tree.records.shape[1], dtype=jnp.int32)

        def choose(tree: Tree, rule: Rule, index: Array) -> Array:
            edges = stacked_edges(tree, index)
            below = rule.below_root(edges)
            if first is not None:
                return edges.best(below)
            at_root = rule.at_root(edges)  # In the same pass, which saves launches.
            return edges.best(lambda edge: jnp.where(index == ROOT, at_root(edge), below(edge)))

        def choose_everywhere(tree: Tree, rule: Rule) -> Array:
            return jax.vmap(functools.partial(choose, tree, rule))(everyone)

        choice = map_roots(choose_everywhere, tree, rule)
        if first is None:
            first = choice[:, :1]

        # The root's trail stops at once, which is the path of a simulation that ends there.
        goes_on = (choice >= 0) & (tree.nodes.depth + 1 < max_depth) & (everyone != ROOT)[None]
        end = jnp.where(goes_on, choice, everyone[None])
        chosen = tree.node(end)
        trail = Trail(
            end, jnp.where(goes_on, chosen.reward, 0.0), jnp.where(goes_on, chosen.discount, 1.0)
        )
        longest = max_depth if isinstance(max_depth, int) else tree.num_simulations
        for _ in range(max(longest - 3, 0).bit_length()):
            trail = trail.doubled()

        start = jnp.where((first >= 0) & (max_depth > 1), first, ROOT)
        parent = take(trail.end, start)
        child = jnp.where(start == ROOT, first, take(choice, parent))
        return Leaf(parent, child, trail=(trail, start))

    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        tree, index = attach(tree, expansion), expansion.node

        trail, start = trail
        runs = index >= 0
        leaf_q = expansion.reward + expansion.discount * expansion.value

        # A node is on a simulation's path exactly if its trail ends where that simulation did.
        # `attach` has counted the visit to the leaf itself.
        everyone = jnp.arange(tree.records.shape[1], dtype=jnp.int32)[None, :, None]
        passes = trail.end[:, :, None] == take(trail.end, start)[:, None]  # [B, N, W]
        passes &= runs[:, None] & (everyone != index[:, None])
        at_end = jnp.where(passes, leaf_q[:, None], 0.0).sum(-1)
        returns = trail.reward + trail.discount * at_end
        count = passes.sum(-1, dtype=jnp.float32)

        first = tree.node(start)
        through_first = first.reward + first.discount * take(returns, start)
        at_root = jnp.where(runs, jnp.where(start == ROOT, leaf_q, through_first), 0.0)
        is_root = everyone[..., 0] == ROOT
        returns = jnp.where(is_root, at_root.sum(-1, keepdims=True), returns)
        count = jnp.where(is_root, runs.sum(-1, keepdims=True, dtype=jnp.float32), count)

        nodes = tree.nodes
        value = nodes.with_returns(returns, jnp.maximum(count, 1)).value
        nodes = nodes._replace(
            value=jnp.where(count > 0, value, nodes.value), visits=nodes.visits + count
        )
        # Only two words of each record change. The barrier lets XLA write them in place.
        words = lax.optimization_barrier(jnp.stack(nodes.words("value", "visits"), -1))
        records = lax.dynamic_update_slice_in_dim(
            tree.records, words, Node._fields.index("value"), 2
        )
        nodes = Node.unpack(records)
        has_edge = nodes.parent >= 0
        low = jnp.where(has_edge, nodes.q, jnp.inf).min(-1)
        high = jnp.where(has_edge, nodes.q, -jnp.inf).max(-1)
        return tree._replace(records=records, q_bounds=widen(tree.q_bounds, low, high))
