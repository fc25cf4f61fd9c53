"""Stochastic MuZero's two recurrent functions, joined into one step of the engine."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax
from mctx._src.base import StochasticRecurrentState  # In mctx's results, but not exported.

from muzero.search.variants.chance import actions_or_outcomes, with_no_outcomes


class Afterstates:
    """A model whose nodes have A + C edges: first the A actions, then the C chance outcomes."""

    def __init__(
        self,
        decide: Callable[..., Any],
        happen: Callable[..., Any],
        key: Array,
        root: mctx.RootFnOutput,
        may_branch: bool,
    ):
        """Joins the two functions, which take (key, action or outcome `[B]`, embedding).

        `may_branch` says that they can be traced inside `lax.cond`, as Haiku's modules cannot.
        """
        self._decide, self._happen, self._may_branch = decide, happen, may_branch
        batch, self.num_actions = root.prior_logits.shape
        # Only the shapes are used, so `jit` drops this call. `eval_shape` would fail on a model
        # that creates parameters or reads concrete values.
        action = jnp.zeros(batch, jnp.int32)
        output, afterstate = decide(jax.random.clone(key), action, root.embedding)
        self.num_outcomes = output.chance_logits.shape[-1]
        blank = jax.tree.map(jnp.zeros_like, afterstate)
        self.root = root.replace(
            prior_logits=with_no_outcomes(root.prior_logits, self.num_outcomes),
            embedding=_embedding(root.embedding, blank, jnp.ones(batch, bool)),
        )

    def step(self, key: Array, edge: Array, parent: StochasticRecurrentState) -> tuple[Any, Any]:
        """Applies an action or an outcome to each parent, according to the parent's kind."""
        decides, num_actions = parent.is_decision_node, self.num_actions
        action, outcome = jnp.where(decides, edge, 0), jnp.where(decides, 0, edge - num_actions)
        decide = functools.partial(
            self._decide, jax.random.clone(key), action, parent.state_embedding
        )
        happen = functools.partial(self._happen, key, outcome, parent.afterstate_embedding)
        (decision, afterstate), (chance, state) = (
            self._if_needed(decides, decide),
            self._if_needed(~decides, happen),
        )
        output = mctx.RecurrentFnOutput(
            reward=jnp.where(decides, 0.0, chance.reward),
            discount=jnp.where(decides, 1.0, chance.discount),
            prior_logits=actions_or_outcomes(decides, chance.action_logits, decision.chance_logits),
            value=jnp.where(decides, decision.afterstate_value, chance.value),
        )
        return output, _embedding(state, afterstate, ~decides)

    def without_outcomes(self, tree: mctx.Tree) -> mctx.Tree:
        """Cuts the outcomes from the tree's arrays of edges, as mctx does."""
        by_edge = [name for name in tree if name.startswith("children_")] + ["root_invalid_actions"]
        return tree.replace(**{name: tree[name][..., : self.num_actions] for name in by_edge})

    def padded(self, setting: Any) -> Any:
        """Extends a setting that has one entry for each action over the outcomes too."""
        if jnp.ndim(setting) == 0 or setting.shape[-1] == 1:
            return setting
        widths = [(0, 0)] * (setting.ndim - 1) + [(0, self.num_outcomes)]
        return jnp.pad(setting, widths, mode="edge")

    def at_decisions(self, qtransform: Callable[..., Array]) -> Callable[..., Array]:
        """Wraps a user's Q transform so that it sees only the actions."""
        padding = 0, self.num_outcomes
        return lambda tree, node: jnp.pad(qtransform(self.without_outcomes(tree), node), padding)

    def _if_needed(self, needs: Array, function: Callable[[], Any]) -> Any:
        """Skips `function` if a lone root does not need it. A batch nearly always needs both."""
        if not (self._may_branch and needs.shape == (1,) and isinstance(needs, jax.core.Tracer)):
            return function()
        return lax.cond(
            needs[0], function, lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(function))
        )


def _embedding(state: Any, afterstate: Any, is_decision: Array) -> StochasticRecurrentState:
    """Builds a node's embedding, of which only the part for the node's kind means anything."""
    return StochasticRecurrentState(
        state_embedding=state, afterstate_embedding=afterstate, is_decision_node=is_decision
    )
