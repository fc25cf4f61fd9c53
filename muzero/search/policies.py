"""mctx's policies, with its arguments and result types, on our engine."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero.search.afterstates import Afterstates
from muzero.search.engine import Engine
from muzero.search.forms import FORMS, Form, choose_form
from muzero.search.forms.mirrored import Mirrored
from muzero.search.mctx_tree import as_mctx_tree, dense_edges, prior_logits
from muzero.search.planners import GumbelPlanner, Planner, VisitPlanner
from muzero.search.qtransforms import (
    AlreadyTransformed,
    CompletedQ,
    FixedRange,
    Number,
    QTransform,
    SiblingRange,
)
from muzero.search.rules import Puct
from muzero.search.varying import varying

MctxQTransform = Callable[..., Any]

_EQUIVALENTS: dict[MctxQTransform, Callable[..., QTransform]] = {
    mctx.qtransform_by_min_max: FixedRange,
    mctx.qtransform_by_parent_and_siblings: SiblingRange,
    mctx.qtransform_completed_by_mix_value: CompletedQ,
}


def muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = jax.lax.fori_loop,
    *,
    qtransform: MctxQTransform = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: Number = 0.25,
    dirichlet_alpha: Number = 0.3,
    pb_c_init: Number = 1.25,
    pb_c_base: Number = 19652,
    temperature: Number = 1.0,
    form: str = "auto",
) -> mctx.PolicyOutput:
    """MuZero's PUCT search, as `mctx.muzero_policy`. docs/search.md lists the differences.

    Args:
        params: passed on to `recurrent_fn`.
        rng_key: consumed.
        root: `prior_logits` `[B, A]`, `value` `[B]` and any pytree `[B, ...]` as `embedding`.
        recurrent_fn: (params, key, action `[B]`, embedding) to (`RecurrentFnOutput`, embedding).
            A negative discount passes the turn to the opponent.
        num_simulations: calls of `recurrent_fn`.
        invalid_actions: `[B, A]`, nonzero where an action is forbidden at the root.
        max_depth: the most edges between the root and a leaf.
        loop_fn: runs the simulations.
        qtransform: one of mctx's, a `functools.partial` of one, or any (tree, node) to `[A]`.
        dirichlet_fraction: the share of the root's prior that is noise.
        dirichlet_alpha: the noise's concentration.
        pb_c_init: c₁ of the PUCT formula.
        pb_c_base: c₂ of the PUCT formula.
        temperature: the action is drawn in proportion to visits^(1 / temperature).
        form: "scalar", "sweep" or "lockstep" overrides the backend's choice of engine form.

    Returns:
        `action` `[B]`, the share of visits as `action_weights` `[B, A]`, and `search_tree`.
    """
    rule = Puct(_equivalent(qtransform), pb_c_init, pb_c_base)
    planner = VisitPlanner(num_simulations, rule, dirichlet_fraction, dirichlet_alpha, temperature)
    step = functools.partial(recurrent_fn, params)
    engine = Engine(step, _form(form, qtransform, num_simulations, root), max_depth, loop_fn)
    return _run(
        planner, engine, varying(rng_key, like=(params, vars(planner))), root, invalid_actions
    )


def gumbel_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = jax.lax.fori_loop,
    *,
    qtransform: MctxQTransform = mctx.qtransform_completed_by_mix_value,
    max_num_considered_actions: int = 16,
    gumbel_scale: Number = 1.0,
    form: str = "auto",
) -> mctx.PolicyOutput:
    """Gumbel MuZero's search, as `mctx.gumbel_muzero_policy`, with the same noise for a key.

    The arguments are those of `muzero_policy`, and:
        max_num_considered_actions: how many root actions enter Sequential Halving.
        gumbel_scale: multiplies the Gumbel noise; 0 switches it off.

    Returns:
        `action` `[B]`, the improved policy as `action_weights` `[B, A]`, and `search_tree`.
    """
    planner = GumbelPlanner(
        num_simulations, _equivalent(qtransform), max_num_considered_actions, gumbel_scale
    )
    step = functools.partial(recurrent_fn, params)
    engine = Engine(step, _form(form, qtransform, num_simulations, root), max_depth, loop_fn)
    return _run(
        planner, engine, varying(rng_key, like=(params, vars(planner))), root, invalid_actions
    )


def stochastic_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    decision_recurrent_fn: Callable[..., Any],
    chance_recurrent_fn: Callable[..., Any],
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: int | None = None,
    loop_fn: mctx.LoopFn = jax.lax.fori_loop,
    *,
    qtransform: MctxQTransform = mctx.qtransform_by_parent_and_siblings,
    dirichlet_fraction: Number = 0.25,
    dirichlet_alpha: Number = 0.3,
    pb_c_init: Number = 1.25,
    pb_c_base: Number = 19652,
    temperature: Number = 1.0,
    form: str = "auto",
) -> mctx.PolicyOutput:
    """Stochastic MuZero's search, as `mctx.stochastic_muzero_policy`.

    The arguments and results are those of `muzero_policy`, with two functions for its one:
        decision_recurrent_fn: (params, key, action `[B]`, embedding) to
            (`DecisionRecurrentFnOutput`, an afterstate's embedding).
        chance_recurrent_fn: (params, key, outcome `[B]`, that embedding) to
            (`ChanceRecurrentFnOutput`, the next state's embedding).
    """
    functions = (functools.partial(f, params) for f in (decision_recurrent_fn, chance_recurrent_fn))
    model = Afterstates(next(functions), next(functions), rng_key, root)
    rule = Puct(_equivalent(qtransform), pb_c_init, pb_c_base)
    planner = VisitPlanner(num_simulations, rule, dirichlet_fraction, dirichlet_alpha, temperature)
    if isinstance(rule.qtransform, AlreadyTransformed):
        qtransform = model.at_decisions(qtransform)
    chosen = _form(form, qtransform, num_simulations, model.root)
    engine = Engine(model.step, chosen, max_depth, loop_fn, first_outcome=model.num_actions)
    invalid = jnp.zeros_like(root.prior_logits) if invalid_actions is None else invalid_actions
    invalid = jnp.pad(invalid, ((0, 0), (0, model.num_outcomes)), constant_values=1)
    key = varying(rng_key, like=(params, vars(planner)))
    output = _run(planner, engine, key, model.root, invalid)
    return output.replace(
        action_weights=output.action_weights[:, : model.num_actions],
        search_tree=model.without_outcomes(output.search_tree),
    )


def _equivalent(qtransform: MctxQTransform) -> QTransform:
    """Our version of one of mctx's transforms. Any other is applied by the `Mirrored` form."""
    function, keywords = qtransform, {}
    if isinstance(qtransform, functools.partial) and not qtransform.args:
        function, keywords = qtransform.func, dict(qtransform.keywords)
    for known, ours in _EQUIVALENTS.items():
        if function is known:
            return ours(**{"min_range" if k == "epsilon" else k: v for k, v in keywords.items()})
    return AlreadyTransformed()


def as_mctx_qtransform(ours: Any) -> MctxQTransform:
    """mctx's version of one of our transforms."""
    (function,) = (known for known, kind in _EQUIVALENTS.items() if kind is type(ours))
    keywords = {"epsilon" if k == "min_range" else k: v for k, v in ours._asdict().items()}
    return functools.partial(function, **keywords)


def _form(name: str, qtransform: MctxQTransform, simulations: int, root: mctx.RootFnOutput) -> Form:
    form = choose_form(name, simulations, root.prior_logits.shape[-1])
    if not isinstance(_equivalent(qtransform), AlreadyTransformed):
        return form
    return Mirrored(qtransform, FORMS["lockstep"] if form is FORMS["sweep"] else form)


def _run(
    planner: Planner, engine: Engine, key: Array, root: mctx.RootFnOutput, invalid: Array | None
) -> mctx.PolicyOutput:
    if invalid is None:
        invalid = jnp.zeros_like(root.prior_logits)
    action, policy, _, tree = planner(engine, key, root, jnp.asarray(invalid) == 0)
    search_tree = as_mctx_tree(tree, dense_edges(tree), prior_logits(tree))
    search_tree = search_tree.replace(root_invalid_actions=invalid)
    return mctx.PolicyOutput(action=action, action_weights=policy, search_tree=search_tree)
