"""The array tree that every rule and every form of the engine shares.

A tree of N nodes has N - 1 edges, so an edge's statistics live in the node that it leads to. Only
the prior logits are stored per node and action.

Conventions, shared with the n-step targets:
  * A value belongs to the player to move. A reward belongs to the player who moved.
  * Discounts are signed: 0 at termination, -γ when the turn passes, +γ otherwise.
  * Axes: B batch, N nodes, A actions, C child slots, W simulations that run side by side.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search.engine.varying import varying

ROOT = 0
NEW = -1
"""In place of a child's index: the child does not exist yet."""
IDLE = -2
"""In place of a child's index: this simulation does not run."""
LOWEST_PRIORITY = -1e9
"""Keeps a legal root action selectable, however low its logit."""
_NO_TIE_KEY = -1
_INTEGER_FIELDS = "parent", "action", "depth", "num_children", "last_tie_key"


class Node(NamedTuple):
    """One node and the edge that leads to it: 16 words, which fill one cache line.

    Every rule gives all unvisited actions one Q, so they are tried in order of falling logit. The
    last five fields summarise them, and no rule reads a row of A logits. Fields that change
    together are neighbours, so that one write serves them.
    """

    parent: Array
    action: Array
    depth: Array
    logit: Array
    prior: Array
    reward: Array
    discount: Array
    raw_value: Array  # The model's estimate.
    value: Array  # The mean of `raw_value` and of every return backed up through this node.
    visits: Array  # The node's evaluation counts as the first.
    num_children: Array
    last_tie_key: Array  # Of the child added last.
    last_logit: Array  # Of the child added last.
    next_logit: Array  # Of the best unvisited action; -inf if none is left.
    next_prior: Array
    unvisited_weight: Array  # Prior mass of all unvisited actions, in units of `next_prior`.

    @property
    def q(self) -> Array:
        """Q = r + d·V, for the player who moved here."""
        return self.reward + self.discount * self.value

    def with_returns(self, total: Array, count: Array | float = 1.0) -> "Node":
        """Returns the node after `count` more visits, whose returns sum to `total`."""
        visits = self.visits + count
        return self._replace(value=(self.value * self.visits + total) / visits, visits=visits)

    def words(self, first: str, last: str) -> list[Array]:
        """Returns the int32 that a record holds for the fields from `first` to `last`."""
        part = slice(self._fields.index(first), self._fields.index(last) + 1)
        return list(map(as_word, self._fields[part], self[part]))

    def pack(self) -> Array:
        """Packs fields `[...]` into int32 records `[..., 16]`, so one access moves a whole node."""
        return jnp.stack(jnp.broadcast_arrays(*map(as_word, self._fields, self)), axis=-1)

    @classmethod
    def unpack(cls, records: Array) -> "Node":
        """Unpacks records `[..., 16]` into fields `[...]`."""
        return cls.of_words(jnp.unstack(records, axis=-1))

    @classmethod
    def of_words(cls, words: Sequence[Array]) -> "Node":
        """Reads the 16 int32 of a record as its fields."""
        return cls._make(
            word if name in _INTEGER_FIELDS else lax.bitcast_convert_type(word, jnp.float32)
            for name, word in zip(cls._fields, words, strict=True)
        )


def as_word(name: str, field: Array) -> Array:
    """Returns the int32 that a record holds for the field called `name`."""
    if name in _INTEGER_FIELDS:
        return field.astype(jnp.int32)
    return lax.bitcast_convert_type(field.astype(jnp.float32), jnp.int32)


_FRESH = dict(parent=NEW, action=NEW, depth=0, reward=0.0, discount=0.0, logit=0.0, prior=0.0)
_FRESH |= dict(num_children=0, last_tie_key=_NO_TIE_KEY, last_logit=np.inf)
# A childless node has one choice, its best action, whatever that action's logit and prior are.
_FRESH |= dict(next_logit=0.0, next_prior=1.0, unvisited_weight=1.0, visits=1.0)


def fresh_node(value: Array, **edge: Any) -> Node:
    """Makes a node that was just evaluated. `edge` sets the fields of the edge that leads to it."""
    arrays = {name: jnp.asarray(field) for name, field in (_FRESH | edge).items()}
    return Node(raw_value=value, value=value, **arrays)


def _blank_record(visits: int) -> np.ndarray:
    """Packs a fresh node of value 0 on the host, so that it compiles as one constant `[16]`."""
    fields = _FRESH | dict(raw_value=0, value=0, visits=visits)
    types = (np.int32 if name in _INTEGER_FIELDS else np.float32 for name in Node._fields)
    return np.array(
        [kind(fields[k]).view(np.int32) for k, kind in zip(Node._fields, types, strict=True)]
    )


class Tree(NamedTuple):
    """A batch of search trees. Simulation i adds node i + 1."""

    records: Array  # [B, N, 16] packed `Node`s.
    children: Array  # [B, N, C] node indices, in the order in which they were added.
    logits: Array  # [B, N, A]; the root's row has Gumbel noise added, and is -inf where illegal.
    embeddings: Any  # [B, N, ...]
    root_logits: Array  # [B, A]
    root_prior: Array  # [B, A]
    root_gumbel: Array | None  # [B, A]
    q_bounds: Array  # [B, 2] the lowest and highest Q that any edge has had.
    tie_salt: Array | None  # [B]; None breaks ties towards the lowest action.
    mirror: Any = None  # Dense arrays, kept only for a user's Q transform.
    notes: Any = None  # Floats [B, N] by name, which variants of a rule keep for each edge.
    serials: Array | None = None  # [B, N] uint32 that stay with nodes whose indices change.

    @property
    def nodes(self) -> Node:
        """Every node, as fields `[B, N]`."""
        return Node.unpack(self.records)

    @property
    def batch_size(self) -> int:
        """The number of trees. Unlike `len`, it may be a symbolic dimension of `jax.export`."""
        return self.records.shape[0]

    @property
    def num_simulations(self) -> int:
        """How many nodes each tree has room for, besides its root."""
        return self.records.shape[-2] - 1

    @property
    def num_actions(self) -> int:
        return self.logits.shape[-1]

    def node(self, index: Array) -> Node:
        """Returns the nodes at `index` `[B, W]`."""
        return Node.unpack(take(self.records, index))

    def prior_at_root(self, action: Array) -> Array:
        """Returns the root's prior of `action` `[B, W]`."""
        return take(self.root_prior, action)


@functools.partial(jax.jit, static_argnames=("num_simulations", "notes"))
def init_tree(
    value: Array,
    embedding: Any,
    logits: Array,
    legal: Array,
    num_simulations: int,
    *,
    gumbel: Array | None = None,
    tie_salt: Array | None = None,
    notes: tuple[str, ...] = (),
) -> Tree:
    """Makes a batch of trees that hold only their roots.

    Args:
        value: `[B]` the model's value of the root.
        embedding: `[B, ...]` any pytree.
        logits: `[B, A]` the prior.
        legal: `[B, A]`. A root with no legal action searches action 0.
        num_simulations: room is made for this many more nodes.
        gumbel: `[B, A]` noise, which changes the order of the actions and leaves the prior alone.
        tie_salt: `[B]` uint32 that shuffles the order of actions with equal logits.
        notes: the names of further floats for each edge, which start at 0.

    Returns:
        The trees, which a form must `prepare` before they grow.
    """
    batch, num_actions = logits.shape
    logits = masked_logits(logits, legal)
    priority = jnp.maximum(logits if gumbel is None else logits + gumbel, LOWEST_PRIORITY)
    allowed = legal | (~legal.any(-1, keepdims=True) & (jnp.arange(num_actions) == 0)[None])
    num_nodes = num_simulations + 1
    slots = max(1, at_most(num_actions, num_simulations))

    def with_room(row: Array) -> Array:
        room = jnp.zeros_like(row, shape=(batch, num_nodes, *row.shape[1:]))
        return lax.dynamic_update_index_in_dim(room, row, ROOT, axis=1)

    # The words are chosen in one pass, where packing the roots would take an operation for each.
    blank, unused = (_blank_record(visits)[None, None] for visits in (1, 0))
    is_value = np.isin(Node._fields, ("raw_value", "value"))[None, None]
    root = jnp.where(is_value, as_word("value", value)[:, None, None], blank)
    is_root = (jnp.arange(num_nodes) == ROOT)[None, :, None]
    index_type = jnp.int16 if num_nodes <= jnp.iinfo(jnp.int16).max else jnp.int32
    return Tree(
        records=jnp.where(is_root, root, unused),
        children=jnp.zeros((batch, num_nodes, slots), index_type),
        logits=with_room(jnp.where(allowed, priority, -jnp.inf)),
        embeddings=jax.tree.map(with_room, embedding),
        root_logits=logits,
        root_prior=softmax_of_masked(logits),
        root_gumbel=gumbel,
        q_bounds=jnp.tile(jnp.array([jnp.inf, -jnp.inf], jnp.float32), (batch, 1)),
        tie_salt=tie_salt,
        notes={name: jnp.zeros((batch, num_nodes), jnp.float32) for name in notes} or None,
    )


def at_most(size: int, limit: int) -> int:
    """Returns the smaller of the two, or `limit` for a symbolic size of `jax.export`."""
    return limit if jax.export.is_symbolic_dim(size) else min(size, limit)


def climb(step: Callable[[Any, Array], tuple[Any, Array]], carry: Any, start: Array) -> Any:
    """Walks from nodes towards the root, until every path has stopped.

    Args:
        step: from (carry, nodes `[B, W]`) to the new carry and the next nodes. A negative index
            stops a path.
        carry: any pytree.
        start: `[B, W]` the first nodes.

    Returns:
        The last carry.
    """
    state = varying((carry, start), like=(carry, start))
    return lax.while_loop(lambda state: (state[1] >= 0).any(), lambda state: step(*state), state)[0]


def masked_logits(logits: Array, legal: Array) -> Array:
    """Masks logits `[..., A]` so that their softmax is 0 where illegal. They stay finite."""
    lowest = jnp.finfo(logits.dtype).min
    logits = jnp.where(legal, jnp.maximum(logits, lowest), lowest)
    return jnp.where(legal, logits - lax.stop_gradient(logits.max(-1, keepdims=True)), lowest)


def softmax_of_masked(logits: Array) -> Array:
    """Takes the softmax of `masked_logits`, whose largest is already 0 if any is legal."""
    odds = jnp.exp(logits)
    total = odds.sum(-1, keepdims=True)
    return jnp.where(total == 0, 1 / jnp.float32(logits.shape[-1]), odds / jnp.maximum(total, 1))


def take(array: Array, index: Array) -> Array:
    """Gathers `array[b, index[b, w]]`: `[B, N, ...]` and `[B, W]` give `[B, W, ...]`."""
    if index.size == 1:
        # XLA fuses a lone row's read into later writes, and then copies the array to keep it valid.
        return take(array, jnp.tile(index, 2))[:, :1]
    return jax.vmap(
        lambda rows, i: rows.at[i].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )(array, index)


def put(array: Array, update: Array, *index: Array) -> Array:
    """Sets `array[b, *index[b, w]]` to `update[b, w]`. Negative indices write nothing."""
    return jax.vmap(
        lambda rows, new, *i: rows.at[i].set(new, mode="drop", wrap_negative_indices=False)
    )(array, update.astype(array.dtype), *index)


def add(array: Array, amount: Array | float, index: Array) -> Array:
    """Adds `amount[b, w]` to `array[b, index[b, w]]`. Negative indices add nothing."""
    return jax.vmap(
        lambda rows, more, i: rows.at[i].add(more, mode="drop", wrap_negative_indices=False)
    )(array, jnp.broadcast_to(amount, index.shape), index)


def widen(bounds: Array, low: Array, high: Array) -> Array:
    """Widens bounds `[..., 2]` to cover `low` and `high` `[...]`."""
    return jnp.stack([jnp.minimum(bounds[..., 0], low), jnp.maximum(bounds[..., 1], high)], -1)
