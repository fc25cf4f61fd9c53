"""Turns a plan into mctx's `PolicyOutput`, in which every array has the type that mctx gives it.

The engine computes in float32. mctx's types follow from the root's, so a `scan` that carries a
result, or a `cond` that returns one, depends on them.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array
from jax.typing import DTypeLike

from muzero.search.mctx_compat.dense_tree import as_mctx_tree, dense_edges
from muzero.search.planners import Plan
from muzero.search.qtransforms import Number
from muzero.search.tree import ROOT, Tree

_STATISTICS = (
    "raw_values",
    "node_values",
    "children_rewards",
    "children_discounts",
    "children_values",
)


def puct_output(
    plan: Plan, root: mctx.RootFnOutput, invalid: Array | None, dirichlet_fraction: Number
) -> mctx.PolicyOutput:
    """Builds the result of `muzero_policy` or `stochastic_muzero_policy`.

    Args:
        plan: the finished search.
        root: as the caller gave it.
        invalid: the caller's mask, if any.
        dirichlet_fraction: takes part in the type of the logits.

    Returns:
        The plan's action, policy and tree.
    """
    # mctx mixes the prior with noise of the default float type, even at a fraction of 0.
    logit_type = _promoted(root.prior_logits, dirichlet_fraction, jnp.result_type(float))
    is_float = jnp.issubdtype(root.value.dtype, jnp.floating)
    return mctx.PolicyOutput(
        action=plan.action.astype(int),
        action_weights=plan.policy.astype(root.value.dtype if is_float else jnp.float32),
        search_tree=_search_tree(plan.tree, root.value.dtype, logit_type, invalid),
    )


def gumbel_output(
    plan: Plan,
    root: mctx.RootFnOutput,
    invalid: Array | None,
    gumbel_scale: Number,
    qtransform: Callable[..., Any],
) -> mctx.PolicyOutput:
    """Builds the result of `gumbel_muzero_policy`.

    Args:
        plan: the finished search.
        root: as the caller gave it.
        invalid: the caller's mask, if any.
        gumbel_scale: takes part in the type of the noise.
        qtransform: the caller's, whose result takes part in the type of `action_weights`.

    Returns:
        The plan's action, policy and tree.
    """
    logit_type = root.prior_logits.dtype
    tree = _search_tree(plan.tree, root.value.dtype, logit_type, invalid)
    gumbel = plan.tree.root_gumbel.astype(_promoted(logit_type, gumbel_scale))
    tree = tree.replace(extra_data=mctx.GumbelMuZeroExtraData(root_gumbel=gumbel))
    with jax.numpy_dtype_promotion("standard"):  # mctx's transforms mix counts with floats.
        q = jax.vmap(lambda one: qtransform(one, ROOT))(tree)  # `jit` keeps only its type.
    weights = plan.policy.astype(_promoted(logit_type, q))
    return mctx.PolicyOutput(action=plan.action, action_weights=weights, search_tree=tree)


def _search_tree(
    tree: Tree, value_type: DTypeLike, logit_type: DTypeLike, invalid: Array | None
) -> mctx.Tree:
    # An illegal action's logit is the lowest finite number of its type.
    lowest = jnp.finfo(logit_type).min
    is_lowest = tree.root_logits <= max(float(lowest), float(jnp.finfo(jnp.float32).min))
    root_logits = jnp.where(is_lowest, 0.0, tree.root_logits).astype(logit_type)
    with jax.debug_infs(False):  # The engine's arrays hold infinities.
        logits = tree.logits.astype(logit_type)
        logits = logits.at[:, ROOT].set(jnp.where(is_lowest, lowest, root_logits))
        dense = as_mctx_tree(tree, dense_edges(tree), logits)
    return dense.replace(
        root_invalid_actions=jnp.zeros_like(root_logits) if invalid is None else invalid,
        # Unlike `astype`, this is always an operation, in which `jax_debug_infs` sees the values.
        **{name: jnp.array(dense[name], value_type) for name in _STATISTICS},
    )


def _promoted(*operands: Any) -> DTypeLike:
    with jax.numpy_dtype_promotion("standard"):
        return jnp.result_type(*operands)
