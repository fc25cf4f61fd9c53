"""The engine's tree in mctx's dense layout. Under `jit` it costs nothing unless it is read."""

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero.search.edges import Edge, StackedEdges
from muzero.search.tree import NEW, ROOT, Node, Tree, fresh_node, put


def edge_fields(nodes: Node, index: Array) -> dict[str, Array]:
    """Returns what mctx's `[B, N, A]` arrays hold about the edges that lead to `nodes`."""
    return dict(
        children_index=index,
        children_visits=nodes.visits.astype(jnp.int32),
        children_rewards=nodes.reward,
        children_discounts=nodes.discount,
        children_values=nodes.value,
    )


@jax.jit
def dense_edges(tree: Tree) -> dict[str, Array]:
    """Spreads the `edge_fields` of the whole tree into arrays `[B, N, A]`."""
    nodes = tree.nodes
    index = jnp.broadcast_to(jnp.arange(nodes.parent.shape[1], dtype=jnp.int32), nodes.parent.shape)

    def spread(name: str, field: Array) -> Array:
        blank = jnp.full_like(tree.logits, NEW if name == "children_index" else 0, field.dtype)
        return put(blank, field, nodes.parent, nodes.action)

    return {name: spread(name, field) for name, field in edge_fields(nodes, index).items()}


def as_mctx_tree(tree: Tree, edges: dict[str, Array], logits: Array) -> mctx.Tree:
    """Builds an `mctx.Tree` from the engine's nodes, `dense_edges` and `prior_logits`."""
    nodes = tree.nodes
    gumbel = tree.root_gumbel
    return mctx.Tree(
        node_visits=nodes.visits.astype(jnp.int32),
        raw_values=nodes.raw_value,
        node_values=nodes.value,
        parents=nodes.parent,
        action_from_parent=nodes.action,
        children_prior_logits=logits,
        embeddings=tree.embeddings,
        root_invalid_actions=(tree.logits[..., ROOT, :] == -jnp.inf).astype(jnp.float32),
        extra_data=None if gumbel is None else mctx.GumbelMuZeroExtraData(root_gumbel=gumbel),
        **edges,
    )


def prior_logits(tree: Tree) -> Array:
    """Returns the logits `[B, N, A]`, with the root's free of Gumbel noise."""
    return tree.logits.at[:, ROOT].set(tree.root_logits)


def edges_at(tree: mctx.Tree, index: Array | int) -> StackedEdges:
    """Returns the edges of one node of one mctx tree, by action."""
    logit = tree.children_prior_logits[index]
    visits = tree.children_visits[index].astype(jnp.float32)
    edges = Edge(
        child=tree.children_index[index],
        logit=logit,
        prior=jax.nn.softmax(logit),
        weight=jnp.ones_like(logit),
        q=tree.qvalues(index),
        visits=visits,
    )
    node = fresh_node(tree.raw_values[index], visits=visits.sum() + 1)
    return StackedEdges(
        node=node._replace(value=tree.node_values[index]),
        any_unvisited=(visits == 0).any(),
        q_bounds=jnp.array([-jnp.inf, jnp.inf], jnp.float32),  # mctx keeps none.
        edges=edges,
        tie_keys=jnp.arange(tree.num_actions, dtype=jnp.int32),
    )
