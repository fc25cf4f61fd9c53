"""mctx's two recurrent functions as one step of our engine, and its trees without the outcomes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import mctx
from jax import Array, lax

from muzero.search.variants.chance import actions_or_outcomes, with_no_outcomes


class Embedding(NamedTuple):
    """The names are mctx's. Only the embedding of a node's own kind means anything."""

    state_embedding: Any
    afterstate_embedding: Any
    is_decision_node: Array


class Afterstates:
    def __init__(
        self, decide: Callable[..., Any], happen: Callable[..., Any], key: Array, root: Any
    ):
        """The two functions take (key, action or outcome `[B]`, embedding)."""
        self._decide, self._happen = decide, happen
        batch, self.num_actions = root.prior_logits.shape
        output, afterstate = jax.eval_shape(
            decide, key, jnp.zeros(batch, jnp.int32), root.embedding
        )
        self.num_outcomes = output.chance_logits.shape[-1]
        blank = jax.tree.map(jnp.zeros_like, afterstate)
        self.root = root.replace(
            prior_logits=with_no_outcomes(root.prior_logits, self.num_outcomes),
            embedding=Embedding(root.embedding, blank, jnp.ones(batch, bool)),
        )

    def step(self, key: Array, edge: Array, parent: Embedding) -> tuple[Any, Embedding]:
        decides, num_actions = parent.is_decision_node, self.num_actions
        action, outcome = jnp.where(decides, edge, 0), jnp.where(decides, 0, edge - num_actions)
        decide = functools.partial(self._decide, key, action, parent.state_embedding)
        happen = functools.partial(self._happen, key, outcome, parent.afterstate_embedding)
        (decision, afterstate), (chance, state) = (
            _if_needed(decides, decide),
            _if_needed(~decides, happen),
        )
        output = mctx.RecurrentFnOutput(
            reward=jnp.where(decides, 0.0, chance.reward),
            discount=jnp.where(decides, 1.0, chance.discount),
            prior_logits=actions_or_outcomes(decides, chance.action_logits, decision.chance_logits),
            value=jnp.where(decides, decision.afterstate_value, chance.value),
        )
        return output, Embedding(state, afterstate, ~decides)

    def without_outcomes(self, tree: mctx.Tree) -> mctx.Tree:
        by_edge = [name for name in tree if name.startswith("children_")] + ["root_invalid_actions"]
        return tree.replace(**{name: tree[name][..., : self.num_actions] for name in by_edge})

    def at_decisions(self, qtransform: Callable[..., Array]) -> Callable[..., Array]:
        """A user's transform sees only the actions."""
        padding = 0, self.num_outcomes
        return lambda tree, node: jnp.pad(qtransform(self.without_outcomes(tree), node), padding)


def _if_needed(needs: Array, function: Callable[[], Any]) -> Any:
    """A lone root needs one of the two functions. A batch nearly always needs both."""
    if len(needs) > 1:
        return function()
    return lax.cond(
        needs[0], function, lambda: jax.tree.map(jnp.zeros_like, jax.eval_shape(function))
    )
