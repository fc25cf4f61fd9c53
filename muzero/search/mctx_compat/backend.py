"""Runs a planner's settings on mctx, to compare the two engines in the same training."""

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

from muzero.search.engine import Engine
from muzero.search.mctx_compat.arguments import as_mctx_qtransform
from muzero.search.mctx_compat.dense_tree import edges_at
from muzero.search.planners import (
    GumbelPlanner,
    Plan,
    VisitPlanner,
    improved_value,
    sample_by_temperature,
)
from muzero.search.rules import Puct
from muzero.search.tree import ROOT


@dataclass(frozen=True)
class OnMctx:
    """A planner that runs the settings of another on mctx."""

    planner: VisitPlanner | GumbelPlanner

    def __call__(self, engine: Engine, key: Array, root: mctx.RootFnOutput, legal: Array) -> Plan:
        ours = self.planner

        def step(_: None, *inputs: Any) -> tuple[mctx.RecurrentFnOutput, Any]:
            output, embedding = engine.step(*inputs)
            finite = jnp.maximum(output.prior_logits, jnp.finfo(jnp.float32).min)
            return output.replace(prior_logits=finite), embedding

        arguments = None, key, root, step, ours.simulations, ~legal
        if isinstance(ours, VisitPlanner):
            assert isinstance(ours.rule, Puct), "mctx has no other rule."
            output = mctx.muzero_policy(
                *arguments,
                qtransform=as_mctx_qtransform(ours.rule.qtransform),
                dirichlet_fraction=ours.dirichlet_fraction,
                dirichlet_alpha=ours.dirichlet_alpha,
                pb_c_init=ours.rule.c_init,
                pb_c_base=ours.rule.c_base,
                # mctx's final draw is not masked, and at high temperatures picks illegal actions.
                temperature=0.0,
            )
            action_key = jax.random.fold_in(key, 3)
            action = sample_by_temperature(action_key, output.action_weights, ours.temperature)
            value = output.search_tree.node_values[:, ROOT]
            return Plan(action, output.action_weights, value, output.search_tree)

        output = mctx.gumbel_muzero_policy(
            *arguments,
            qtransform=as_mctx_qtransform(ours.qtransform),
            max_num_considered_actions=ours.max_considered,
            gumbel_scale=ours.gumbel_scale,
        )
        edges = jax.vmap(functools.partial(edges_at, index=ROOT))(output.search_tree)
        value = jax.vmap(improved_value)(output.action_weights, edges)
        return Plan(output.action, output.action_weights, value, output.search_tree)
