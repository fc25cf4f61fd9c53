"""mctx's policies, with its arguments and result types, on our engine."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero.search.engine import Engine
from muzero.search.engine.varying import varying
from muzero.search.mctx_compat import arguments, results
from muzero.search.mctx_compat.afterstates import Afterstates
from muzero.search.mctx_compat.arguments import MctxQTransform
from muzero.search.planners import GumbelPlanner, Plan, VisitPlanner
from muzero.search.qtransforms import Number


def muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: Array | int | None = None,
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
        max_depth: the most edges between the root and a leaf. It may be traced.
        loop_fn: runs the simulations.
        qtransform: one of mctx's, a `functools.partial` of one, or any (tree, node) to `[A]`.
        dirichlet_fraction: the share of the root's prior that is noise.
        dirichlet_alpha: the noise's concentration.
        pb_c_init: c₁ of the PUCT formula.
        pb_c_base: c₂ of the PUCT formula.
        temperature: the action is drawn in proportion to visits^(1 / temperature).
        form: "scalar", "sweep", "lockstep" or "pallas" overrides the backend's choice of form.

    Returns:
        `action` `[B]`, the share of visits as `action_weights` `[B, A]`, and `search_tree`.
    """
    root, simulations = arguments.root(root), operator.index(num_simulations)
    rule, mirrored = arguments.puct_rule(qtransform, pb_c_init, pb_c_base)
    planner = VisitPlanner(simulations, rule, dirichlet_fraction, dirichlet_alpha, temperature)
    chosen = arguments.form(form, simulations, root, mirrored)
    engine = Engine(functools.partial(recurrent_fn, params), chosen, max_depth, loop_fn)
    key = varying(rng_key, like=(params, vars(planner), max_depth))
    plan = _plan(planner, engine, key, root, invalid_actions)
    return results.puct_output(plan, root, invalid_actions, dirichlet_fraction)


def gumbel_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    recurrent_fn: mctx.RecurrentFn,
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: Array | int | None = None,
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
    root, simulations = arguments.root(root), operator.index(num_simulations)
    ours, mirrored = arguments.qtransform(qtransform)
    considered = operator.index(max_num_considered_actions)
    planner = GumbelPlanner(simulations, ours, considered, gumbel_scale)
    chosen = arguments.form(form, simulations, root, mirrored)
    engine = Engine(functools.partial(recurrent_fn, params), chosen, max_depth, loop_fn)
    key = varying(rng_key, like=(params, vars(planner), max_depth))
    plan = _plan(planner, engine, key, root, invalid_actions)
    return results.gumbel_output(plan, root, invalid_actions, gumbel_scale, qtransform)


def stochastic_muzero_policy(
    params: Any,
    rng_key: Array,
    root: mctx.RootFnOutput,
    decision_recurrent_fn: Callable[..., Any],
    chance_recurrent_fn: Callable[..., Any],
    num_simulations: int,
    invalid_actions: Array | None = None,
    max_depth: Array | int | None = None,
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
    root, simulations = arguments.root(root), operator.index(num_simulations)
    decide = functools.partial(decision_recurrent_fn, params)
    happen = functools.partial(chance_recurrent_fn, params)
    model = Afterstates(decide, happen, rng_key, root, may_branch=loop_fn is jax.lax.fori_loop)
    rule, mirrored = arguments.puct_rule(qtransform, *map(model.padded, (pb_c_init, pb_c_base)))
    settings = map(model.padded, (dirichlet_fraction, dirichlet_alpha, temperature))
    planner = VisitPlanner(simulations, rule, *settings)
    if mirrored is not None:
        mirrored = model.at_decisions(mirrored)
    chosen = arguments.form(form, simulations, model.root, mirrored)
    engine = Engine(model.step, chosen, max_depth, loop_fn, first_outcome=model.num_actions)
    invalid = jnp.zeros_like(root.prior_logits) if invalid_actions is None else invalid_actions
    invalid = jnp.pad(invalid, ((0, 0), (0, model.num_outcomes)), constant_values=1)
    key = varying(rng_key, like=(params, vars(planner), max_depth))
    plan = _plan(planner, engine, key, model.root, invalid)
    output = results.puct_output(plan, root, invalid_actions, dirichlet_fraction)
    return output.replace(
        action_weights=output.action_weights[:, : model.num_actions],
        search_tree=model.without_outcomes(output.search_tree),
    )


def _plan(
    planner: VisitPlanner | GumbelPlanner,
    engine: Engine,
    key: Array,
    root: mctx.RootFnOutput,
    invalid: Array | None,
) -> Plan:
    """Runs the planner. `jax_debug_infs` watches the model, but not the engine's infinities."""
    debug_infs = jax.debug_infs.value

    def step(*inputs: Any) -> tuple[mctx.RecurrentFnOutput, Any]:
        with jax.debug_infs(debug_infs):
            output, embedding = engine.step(*inputs)
        return arguments.recurrent_output(output), embedding

    legal = (
        jnp.ones(root.prior_logits.shape, bool) if invalid is None else jnp.asarray(invalid) == 0
    )
    with jax.debug_infs(False):
        return planner(dataclasses.replace(engine, step=step), key, root, legal)
