"""The CPU's form: one root at a time, in scalar loops that compile to a single native function.

No root waits for the deepest path in the batch, and a node costs as much as it has children.

Three rules keep XLA from copying the tree or splitting a loop up, either of which is many times
slower. tests/search/test_transformations.py checks the compiled result.
  * A loop's body writes once to one large array.
  * Nothing that was read before a write is used after it: it is read again.
  * Within a loop's body, each access to a large array depends on the one before.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.edges import Edge, LoopedEdges, edge_to
from muzero.search.engine.expansion import Expansion
from muzero.search.engine.forms.base import Form, Leaf, split_settings, walk_down
from muzero.search.engine.kernel import as_one_kernel
from muzero.search.engine.varying import varying
from muzero.search.rules import Rule
from muzero.search.tree import ROOT, Node, Tree, as_word, widen

_VALUE_WORD = Node._fields.index("value")  # `visits` is the next word.


class Scalar(Form):
    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        arrays, rebuild = split_settings((rule, max_depth), tree.batch_size)
        descend = functools.partial(_descend, rebuild, tree.num_actions)
        ends = as_one_kernel(descend)(
            tree.records, tree.children, tree.q_bounds, tree.notes, arrays, first
        )
        return Leaf(ends[..., 0], ends[..., 1])

    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        back_up = as_one_kernel(_back_up, updates=3)
        records, children, q_bounds = back_up(tree.records, tree.children, tree.q_bounds, expansion)
        return tree._replace(records=records, children=children, q_bounds=q_bounds)


def _descend(
    rebuild: Callable[[list[Array]], tuple[Rule, Array | int]],
    num_actions: int,
    records: Array,
    children: Array,
    q_bounds: Array,
    notes: Any,
    settings: list[Array],
    first: Array | None,
) -> Array:
    """Returns each simulation's last parent and child, as `[B, W, 2]`."""
    batch, width = records.shape[0], 1 if first is None else first.shape[1]

    def edges_of(root: Array, index: Array) -> LoopedEdges:
        def edge_in_slot(slot: Array) -> Edge:
            child = _read(children, root, index, slot).astype(jnp.int32)
            return edge_to(_read_node(records, root, child), child)

        def note_at(name: str, child: Array) -> Array:
            return _read(notes[name], root, child)

        node = _read_node(records, root, index)
        bounds = _read(q_bounds, root)
        return LoopedEdges(node, node.num_children < num_actions, bounds, edge_in_slot, note_at)

    def simulate(root: Array, lane: Array, ends: Array) -> Array:
        rule, max_depth = rebuild([_read(array, root) for array in settings])

        def choose(index: Array) -> Array:
            edges = edges_of(root, index)
            return edges.best(rule.below_root(edges))

        if first is None:
            edges = edges_of(root, jnp.int32(ROOT))
            start = edges.best(rule.at_root(edges))
        else:
            start = _read(first, root, lane)
        return _write(ends, jnp.stack(walk_down(choose, start, max_depth)), root, lane)

    ends = varying(jnp.zeros((batch, width, 2), jnp.int32), like=records)
    return _for_each_simulation(simulate, (batch, width), ends)


def _back_up(
    records: Array, children: Array, q_bounds: Array, expansions: Expansion
) -> tuple[Array, Array, Array]:
    """Attaches each leaf and climbs from it to the root, with G ← r + d·G along each edge."""

    def expansion_at(root: Array, lane: Array) -> Expansion:
        return jax.tree.map(lambda field: _read(field, root, lane), expansions)

    def write_leaf(root: Array, lane: Array, records: Array) -> Array:
        expansion = expansion_at(root, lane)
        parent = _read_node(records, root, expansion.parent)
        # The condition always holds, and orders the reads. IDLE is clamped to the root.
        before = _read_node(records, root, lax.select(parent.depth >= 0, expansion.node, lane))
        record = jnp.where(
            expansion.node >= 0, expansion.leaf(parent, before).pack(), before.pack()
        )
        return _write(records, record, root, expansion.node)

    def write_parent(root: Array, lane: Array, records: Array) -> Array:
        expansion = expansion_at(root, lane)
        parent = expansion.expanded_parent(_read_node(records, root, expansion.parent))
        return _write(records, parent.pack(), root, expansion.parent)

    def list_child(root: Array, lane: Array, children: Array) -> Array:
        expansion = expansion_at(root, lane)
        place = root, expansion.parent, expansion.slot(_read_node(records, root, expansion.parent))
        listed = _read(children, *place)
        child = jnp.where(expansion.is_new, expansion.node.astype(listed.dtype), listed)
        return _write(children, child, *place)

    def climb(root: Array, lane: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        records, q_bounds = state

        def step(path: Any) -> Any:
            records, index, value, low, high = path
            node = _read_node(records, root, index).with_returns(value)
            words = jnp.stack([as_word(node.value), as_word(node.visits)])
            records = _write(records, words, root, index, offset=_VALUE_WORD)
            node = _read_node(records, root, index)
            has_edge = node.parent >= 0
            low = lax.select(has_edge, lax.min(low, node.q), low)
            high = lax.select(has_edge, lax.max(high, node.q), high)
            return records, node.parent, node.reward + node.discount * value, low, high

        leaf = _read_node(records, root, expansion_at(root, lane).node)
        low, high = (jnp.where(leaf.parent >= 0, leaf.q, end) for end in (jnp.inf, -jnp.inf))
        path = records, leaf.parent, leaf.q, low, high
        records, _, _, low, high = lax.while_loop(lambda path: path[1] >= 0, step, path)
        return records, _write(q_bounds, widen(_read(q_bounds, root), low, high), root)

    shape = expansions.node.shape
    for write in (write_leaf, write_parent):
        records = _for_each_simulation(write, shape, records)
    records, q_bounds = _for_each_simulation(climb, shape, (records, q_bounds))
    return records, _for_each_simulation(list_child, shape, children), q_bounds


def _for_each_simulation(step: Callable[..., Any], shape: tuple[int, ...], state: Any) -> Any:
    batch, width = shape
    if batch == 0:
        return state

    def flat_step(i: Array, state: Any) -> Any:
        i = jnp.asarray(i, jnp.int32)
        return step(lax.div(i, jnp.int32(width)), lax.rem(i, jnp.int32(width)), state)

    # XLA would unwrap a loop of one turn, mix it with its neighbours, and copy the tree.
    count = lax.optimization_barrier(jnp.int32(1)) if batch * width == 1 else batch * width
    return lax.fori_loop(0, count, flat_step, state)


def _read(array: Array, *index: Array) -> Array:
    rest = array.shape[len(index) :]
    start = *index, *[jnp.int32(0)] * len(rest)
    sizes = (1,) * len(index) + rest
    return lax.dynamic_slice(array, start, sizes, allow_negative_indices=False).reshape(rest)


def _read_node(records: Array, root: Array, index: Array) -> Node:
    # Without the barrier each field reads `records` itself, and XLA then splits the kernel up.
    return Node.unpack(lax.optimization_barrier(_read(records, root, index)))


def _write(array: Array, row: Array, *index: Array, offset: int = 0) -> Array:
    row = row.reshape((1,) * len(index) + row.shape)
    start = index if row.ndim == len(index) else (*index, jnp.int32(offset))
    return lax.dynamic_update_slice(array, row, start, allow_negative_indices=False)
