"""Makes room in a tree: keeps one node's subtree, without its least visited branches."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.tree import NEW, ROOT, Node, Tree, fresh_node

_OF_CHILDREN = (
    "num_children",
    "last_tie_key",
    "last_logit",
    "next_logit",
    "next_prior",
    "unvisited_weight",
)
_VISIT_BITS = 25


def recycle(tree: Tree, root: Array, most_nodes: int) -> tuple[Tree, Array]:
    """Cuts one tree down to the most visited branches under one node.

    The least visited nodes lose all their children, but keep their visits and values, and can grow
    again. Nodes stay in order, so the new root is first and the free places are last.

    Args:
        tree: one tree, without the batch axis.
        root: the node that becomes the root.
        most_nodes: how many nodes may stay.

    Returns:
        The tree, and its number of nodes.
    """
    nodes, size = tree.nodes, len(tree.records)
    everyone = jnp.arange(size, dtype=jnp.int32)
    parent = jnp.where((nodes.parent >= 0) & (everyone != root), nodes.parent, everyone)
    top = lax.while_loop(lambda top: (top[top] != top).any(), lambda top: top[top], parent)
    is_below = top == root
    # A parent has more visits than its child, so the branches that stay are connected.
    branches = is_below & (nodes.visits > _most_visits_cut(nodes, is_below, most_nodes))
    stays = (everyone == root) | (is_below & branches[parent])
    new_index, count = stays.cumsum(dtype=jnp.int32) - 1, stays.sum(dtype=jnp.int32)
    (old_index,) = jnp.nonzero(stays, size=size)

    unused = fresh_node(jnp.zeros(()), visits=0.0)
    nodes = nodes._replace(
        parent=jnp.where(everyone == root, NEW, new_index[parent]),
        depth=nodes.depth - nodes.depth[root],
        **{k: jnp.where(branches, getattr(nodes, k), getattr(unused, k)) for k in _OF_CHILDREN},
    )
    is_used, logits = everyone < count, tree.logits[root]
    serials = everyone.astype(jnp.uint32) if tree.serials is None else tree.serials
    moved = lambda array: array[old_index]  # noqa: E731
    return tree._replace(
        records=jnp.where(is_used[:, None], moved(nodes.pack()), unused.pack()),
        children=new_index[moved(tree.children)].clip(ROOT).astype(tree.children.dtype),
        logits=moved(tree.logits),
        embeddings=jax.tree.map(moved, tree.embeddings),
        root_logits=logits,
        root_prior=jax.nn.softmax(logits),
        notes=jax.tree.map(lambda note: jnp.where(is_used, moved(note), 0.0), tree.notes),
        serials=jnp.where(is_used, moved(serials), serials.max() + everyone.astype(jnp.uint32)),
    ), count


def _most_visits_cut(nodes: Node, is_below: Array, most_nodes: int) -> Array:
    """Finds, bit by bit, the lowest count such that the children of nodes above it fit."""

    def try_bit(i: Array, cut: Array) -> Array:
        higher = cut + (1 << (_VISIT_BITS - 1 - i)).astype(jnp.int32)
        children = jnp.where(is_below & (nodes.visits >= higher), nodes.num_children, 0).sum()
        return jnp.where(children >= most_nodes, higher, cut)

    return lax.fori_loop(0, _VISIT_BITS, try_bit, jnp.int32(0))
