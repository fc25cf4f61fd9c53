"""The next action that a node tries: the unvisited one with the highest logit.

The pair (logit, tie key) orders a node's actions strictly. The pair of the child added last
therefore separates visited from unvisited actions, and no mask is stored.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search import noise
from muzero.search.engine.exponential import exp_of_negative
from muzero.search.tree import ROOT, Node, Tree, take


class NextAction(NamedTuple):
    """The actions that W simulations are about to try. All fields are `[B, W]`."""

    tie_key: Array
    logit: Array
    next_logit: Array  # Of the best action that is left after this one.
    unvisited_weight: Array
    places: tuple[Array, Array] | None = None
    """Where several children join one parent at once: the slot of each, and their number."""


def tie_keys(salt: Array | None, serial: Array, actions: Array, num_actions: int) -> Array:
    """Orders a node's actions for breaking ties between equal logits.

    Args:
        salt: uint32 that gives each node a different random order. With None, lower actions come
            first.
        serial: `[...]` the nodes' numbers.
        actions: `[K]` int32, the actions to order.
        num_actions: A.

    Returns:
        Distinct non-negative keys `[..., K]`, with the action in their low bits.
    """
    actions = lax.expand_dims(actions, range(jnp.ndim(serial)))
    if salt is None:
        return actions
    seed = noise.scramble(salt + serial.astype(jnp.uint32))
    shuffled = noise.scramble(seed[..., None] + actions.astype(jnp.uint32))
    return (shuffled >> 1).astype(jnp.int32) & ~action_bits(num_actions) | actions


def action_bits(num_actions: int) -> Array | int:
    """Returns the mask that takes the action out of a tie key."""
    if jax.export.is_symbolic_dim(num_actions):
        return (1 << (32 - lax.clz(jnp.asarray(num_actions - 1, jnp.int32)))) - 1
    return (1 << (num_actions - 1).bit_length()) - 1


def best_unvisited(tree: Tree, index: Array) -> NextAction:
    """Picks the best unvisited action of each of the distinct nodes at `index` `[B, W]`."""
    salt = None if tree.tie_salt is None else tree.tie_salt[:, None]
    serial = index if tree.serials is None else take(tree.serials, index)
    keys = tie_keys(salt, serial, jnp.arange(tree.num_actions, dtype=jnp.int32), tree.num_actions)
    return next_in_order(tree.node(index), take(tree.logits, index), keys)


def next_in_order(parent: Node, logits: Array, keys: Array) -> NextAction:
    """Picks what follows the last child of `parent`, from its logits and tie keys `[..., A]`."""
    last_logit, last_key = parent.last_logit[..., None], parent.last_tie_key[..., None]
    is_later = (logits < last_logit) | ((logits == last_logit) & (keys > last_key))
    unvisited = jnp.where(is_later, logits, -jnp.inf)
    logit = unvisited.max(-1)
    key = jnp.where(unvisited == logit[..., None], keys, jnp.iinfo(jnp.int32).max).min(-1)

    remaining = jnp.where(keys == key[..., None], -jnp.inf, unvisited)
    next_logit = remaining.max(-1)
    finite_next = jnp.maximum(next_logit, jnp.finfo(jnp.float32).min)
    exp = exp_of_negative if logits.ndim == 1 else jnp.exp  # On a whole batch, XLA's is faster.
    weight = exp(remaining - finite_next[..., None]).sum(-1)
    return NextAction(key, logit, next_logit, weight)


def best_root_actions(tree: Tree, index: Array) -> NextAction:
    """Picks a childless root's best W actions at once. That root will try no others."""
    logit, action = lax.top_k(tree.logits[:, ROOT], index.shape[1])
    num_children = (logit > -jnp.inf).sum(-1, keepdims=True, dtype=jnp.int32)
    slot = jnp.arange(index.shape[1], dtype=jnp.int32)
    return NextAction(
        tie_key=action,
        logit=logit,
        next_logit=jnp.full_like(logit, -jnp.inf),
        unvisited_weight=jnp.zeros_like(logit),
        places=(jnp.broadcast_to(slot, index.shape), jnp.broadcast_to(num_children, index.shape)),
    )
