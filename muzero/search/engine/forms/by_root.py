"""A simulation of one root at a time, in scalar loops. `Scalar` and `Pallas` compile it.

No root waits for the deepest path in the batch, and a node costs as much as it has children.
"""

import functools
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.edges import Edge, LoopedEdges, edge_to
from muzero.search.engine.expansion import Expansion, Frontier, Leaf, Limits, expansion_at
from muzero.search.engine.forms.base import Form, split_settings
from muzero.search.engine.next_action import NextAction, best_unvisited, next_in_order, tie_keys
from muzero.search.engine.varying import varying
from muzero.search.rules import Rule
from muzero.search.tree import NEW, ROOT, Node, Tree

_INT, _FLOAT, _BOOL = jnp.int32, jnp.float32, jnp.bool


class Memory(Protocol):
    """Memory gives one simulation access to its root's part of arrays `[B, ...]`.

    An index leaves out the batch axis. One that is out of range reads or writes some other entry.
    """

    @property
    def lane(self) -> Array:
        """Which of the root's W simulations this is."""

    def read(self, array: Any, *index: Array | int) -> Array:
        """Returns one number."""

    def words(self, array: Any, *index: Array) -> Sequence[Array]:
        """Returns the numbers of a short row, each as a scalar."""

    def row(self, array: Any, *index: Array) -> tuple[Array, Array]:
        """Returns a row of logits `[K]`, padded with -inf, and the action `[K]` of each."""

    def write(self, array: Any, numbers: Sequence[Array], *index: Array | int) -> Any:
        """Returns `array` with `numbers` along its last axis, from `index` on."""


Pass = Callable[[Memory, Any, Any], Any]
"""A step of one simulation: from its memory, the inputs and the state to the next state."""


def keeping(step: Callable[[Memory, Any], Any]) -> Pass:
    """Returns the pass that writes the scalars from `step` into arrays `[B, W]`."""

    def keep(memory: Memory, inputs: Any, arrays: Any) -> Any:
        put = lambda number, array: memory.write(array, [number], memory.lane)  # noqa: E731
        return jax.tree.map(put, step(memory, inputs), arrays)

    return keep


class ByRoot(Form):
    """The base of the forms that run each root's simulation as scalar code."""

    most_actions: int
    """With more actions than this, the choice of the next one is left to array operations."""

    @abstractmethod
    def compute(
        self, step: Callable[[Memory, Any], Any], inputs: Any, like: Any, width: int
    ) -> Any:
        """Runs a function of each simulation.

        Args:
            step: from a simulation's memory and `inputs` to a pytree of scalars.
            inputs: arrays `[B, ...]`. After the first, they may be `[1]` for all roots.
            like: the types of those scalars.
            width: W, the simulations of each root.

        Returns:
            The results, each `[B, W]`.
        """

    @abstractmethod
    def update(self, passes: Sequence[Pass], inputs: Any, state: Any, width: int) -> Any:
        """Changes the arrays `[B, ...]` of `state` in place, and returns them.

        Each pass runs for all W simulations of a root, in order, before the next pass begins.
        """

    def select(
        self,
        tree: Tree,
        rule: Rule,
        first: Array | None,
        done: Array,
        limits: Limits,
        choose_next: Callable[[Tree, Array], NextAction] = best_unvisited,
    ) -> tuple[Expansion, Any]:
        is_wide = (
            jax.export.is_symbolic_dim(tree.num_actions) or tree.num_actions > self.most_actions
        )
        if is_wide or choose_next is not best_unvisited:
            return super().select(tree, rule, first, done, limits, choose_next)
        settings, rebuild = split_settings((rule, limits))

        def select(memory: Memory, inputs: Any) -> Expansion:
            arrays, settings, first, done = inputs
            one = OneTree(memory, arrays, num_actions)
            rule, limits = rebuild([memory.read(array) for array in settings])
            leaf = one.descend(rule, first, limits.max_depth)
            free = memory.read(done) + 1 + memory.lane
            return expansion_at(one, leaf, free, limits, OneTree.best_unvisited)

        num_actions, width = tree.num_actions, 1 if first is None else first.shape[1]
        arrays = _only(tree, *_FOR_DESCENT, "logits", "root_prior", "tie_salt", "serials")
        frontier = Frontier(_INT, _INT, _FLOAT, _FLOAT, _FLOAT, _FLOAT)
        like = Expansion(_INT, _INT, _BOOL, _INT, _INT, _FLOAT, _INT, frontier)
        return self.compute(select, (arrays, settings, first, done[None]), like, width), None

    def descend(self, tree: Tree, rule: Rule, first: Array | None, max_depth: Array | int) -> Leaf:
        settings, rebuild = split_settings((rule, max_depth))

        def descend(memory: Memory, inputs: Any) -> Leaf:
            arrays, settings, first = inputs
            rule, max_depth = rebuild([memory.read(array) for array in settings])
            return OneTree(memory, arrays, num_actions).descend(rule, first, max_depth)

        num_actions, width = tree.num_actions, 1 if first is None else first.shape[1]
        inputs = _only(tree, *_FOR_DESCENT), settings, first
        return self.compute(descend, inputs, Leaf(_INT, _INT), width)

    def back_up(self, tree: Tree, expansion: Expansion, trail: Any) -> Tree:
        state = _only(tree, "records", "children", "q_bounds")
        passes = _write_leaf, _write_parent, _climb
        state = self.update(passes, expansion, state, expansion.node.shape[1])
        return tree._replace(
            records=state.records, children=state.children, q_bounds=state.q_bounds
        )


_FOR_DESCENT = "records", "children", "q_bounds", "notes"


def _only(tree: Tree, *names: str) -> Tree:
    """Returns the tree with None for all but the named arrays, which a kernel then takes."""
    return Tree._make(array if name in names else None for name, array in tree._asdict().items())


class OneTree(NamedTuple):
    """One tree of the batch, as its simulation reads it."""

    memory: Memory
    arrays: Tree
    num_actions: int

    def node(self, index: Array) -> Node:
        return _node(self.memory, self.arrays, index)

    def prior_at_root(self, action: Array) -> Array:
        return self.memory.read(self.arrays.root_prior, action)

    def edges(self, index: Array) -> LoopedEdges:
        read, arrays = self.memory.read, self.arrays

        def edge_in_slot(slot: Array) -> Edge:
            child = read(arrays.children, index, slot).astype(jnp.int32)
            return edge_to(self.node(child), child)

        def note_at(name: str, child: Array) -> Array:
            return read(arrays.notes[name], child)

        node, bounds = self.node(index), self.memory.words(arrays.q_bounds)
        return LoopedEdges(
            node, node.num_children < self.num_actions, bounds, edge_in_slot, note_at
        )

    def descend(self, rule: Rule, first: Any, max_depth: Array | int | None) -> Leaf:
        """Follows the rule from the root, or from its child in `first`, to the last edge."""

        def may_pass(child: Array, depth: Array) -> Array:
            return child >= 0 if max_depth is None else (child >= 0) & (depth < _INT(max_depth))

        def has_choice(path: tuple[Array, Array, Array]) -> Array:
            _, child, depth = path
            return may_pass(child, depth) & (self.node(child).num_children > 0)

        def step(path: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            _, child, depth = path
            edges = self.edges(child)
            return child, edges.best(rule.below_root(edges)), depth + 1

        if first is None:
            edges = self.edges(_INT(ROOT))
            if (widens := getattr(rule, "widens_root", False)) is not False:
                # No visited edge can win, so the rule is shown none.
                shown = jnp.where(widens, 0, edges.node.num_children)
                edges = edges._replace(node=edges.node._replace(num_children=shown))
            child = edges.best(rule.at_root(edges))
        else:
            child = self.memory.read(first, self.memory.lane)
        start = varying((_INT(ROOT), child, _INT(1)), like=(child, self.arrays, max_depth))
        parent, child, depth = lax.while_loop(has_choice, step, start)
        # A childless node can only gain a child, so the rule is not asked.
        is_childless = may_pass(child, depth)
        return Leaf(jnp.where(is_childless, child, parent), jnp.where(is_childless, NEW, child))

    def best_unvisited(self, index: Array) -> NextAction:
        read, arrays = self.memory.read, self.arrays
        logits, actions = self.memory.row(arrays.logits, index)
        salt = None if arrays.tie_salt is None else read(arrays.tie_salt)
        serial = index if arrays.serials is None else read(arrays.serials, index)
        keys = tie_keys(salt, serial, actions, self.num_actions)
        return next_in_order(self.node(index), logits, keys)


def _node(memory: Memory, tree: Tree, index: Array) -> Node:
    return Node.of_words(memory.words(tree.records, index))


def _with_fields(
    memory: Memory, tree: Tree, index: Array, node: Node, first: str, last: str
) -> Tree:
    """Writes the fields of `node` from `first` to `last` into the record at `index`."""
    records = memory.write(tree.records, node.words(first, last), index, Node._fields.index(first))
    return tree._replace(records=records)


def _write_leaf(memory: Memory, expansions: Expansion, tree: Tree) -> Tree:
    expansion = _own(memory, expansions)
    index = jnp.maximum(expansion.node, ROOT)
    before = _node(memory, tree, index)
    leaf = jax.tree.map(
        functools.partial(jnp.where, expansion.node >= 0), expansion.leaf(before), before
    )
    return _with_fields(memory, tree, index, leaf, "parent", "visits")


def _write_parent(memory: Memory, expansions: Expansion, tree: Tree) -> Tree:
    expansion = _own(memory, expansions)
    parent = expansion.expanded_parent(_node(memory, tree, expansion.parent))
    tree = _with_fields(memory, tree, expansion.parent, parent, "num_children", "unvisited_weight")
    place = expansion.parent, expansion.slot
    listed = memory.read(tree.children, *place)
    child = jnp.where(expansion.is_new, expansion.node.astype(listed.dtype), listed)
    return tree._replace(children=memory.write(tree.children, [child], *place))


def _climb(memory: Memory, expansions: Expansion, tree: Tree) -> Tree:
    """Climbs from the leaf to the root, with G ← r + d·G along each edge."""

    def covering(node: Node, low: Array, high: Array) -> tuple[Array, Array]:
        has_edge = node.parent >= 0
        return (
            lax.select(has_edge, lax.min(low, node.q), low),
            lax.select(has_edge, lax.max(high, node.q), high),
        )

    def step(path: Any) -> Any:
        tree, index, value, bounds = path
        node = _node(memory, tree, index).with_returns(value)
        tree = _with_fields(memory, tree, index, node, "value", "visits")
        node = _node(memory, tree, index)
        return tree, node.parent, node.reward + node.discount * value, covering(node, *bounds)

    # An IDLE simulation starts at the root, which has no parent.
    leaf = _node(memory, tree, jnp.maximum(memory.read(expansions.node, memory.lane), ROOT))
    path = _only(tree, "records"), leaf.parent, leaf.q, covering(leaf, *memory.words(tree.q_bounds))
    climbed, _, _, bounds = lax.while_loop(lambda path: path[1] >= 0, step, path)
    return tree._replace(records=climbed.records, q_bounds=memory.write(tree.q_bounds, bounds, 0))


def _own(memory: Memory, expansions: Expansion) -> Expansion:
    """Returns this simulation's scalars."""
    is_array = lambda field: not (field is None or isinstance(field, tuple))  # noqa: E731
    read = lambda field: memory.read(field, memory.lane)  # noqa: E731
    return jax.tree.map(read, expansions, is_leaf=is_array)
