"""One simulation: select, expand, evaluate, back up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax
from mctx import RecurrentFnOutput

from muzero.search.engine.expansion import Expansion, Limits
from muzero.search.engine.forms import Form
from muzero.search.engine.next_action import NextAction, best_unvisited
from muzero.search.engine.varying import varying
from muzero.search.rules import Rule
from muzero.search.tree import ROOT, Tree, put
from muzero.search.variants.base import variants_of
from muzero.search.variants.chance import Chance

T = TypeVar("T")

Step = Callable[[Array, Array, Any], tuple[RecurrentFnOutput, Any]]
"""A model's dynamics: (key, action `[B]`, embedding `[B, ...]`) to predictions and embedding."""


@dataclass(frozen=True)
class Engine:
    """The engine grows a batch of trees in one model, by any rule."""

    step: Step
    form: Form
    max_depth: Array | int | None = None
    """The most edges on a path. A leaf at this depth is evaluated again instead of expanded."""
    loop: Callable[..., Any] = lax.fori_loop
    knows_endings: bool = False
    """Whether a discount of 0 proves the game over. Such a node is visited and never expanded."""
    first_outcome: int | None = None
    """Set if each action leads to a chance node. Edges from this number on are its outcomes."""

    def repeat(
        self, count: Array | int, body: Callable[[Array, Array, T], T], key: Array, tree: T
    ) -> T:
        """Runs a loop of simulations, with a new key for the model in each turn.

        Args:
            count: the number of turns.
            body: from (the turn's number, the model's key, the state) to the next state.
            key: consumed.
            tree: the first state: the trees, or any pytree that holds them.

        Returns:
            The last state.
        """

        def keyed_body(i: Array, state: tuple[Array, T]) -> tuple[Array, T]:
            # Split as mctx does, so that a stochastic model sees the same keys under both.
            key, _, model_key = jax.random.split(state[0], 3)
            return key, body(i, model_key, state[1])

        return self.loop(0, count, keyed_body, (key, varying(tree, like=(key, tree))))[1]

    def simulate(
        self,
        tree: Tree,
        rule: Rule,
        key: Array,
        done: Array | int,
        first: Array | None = None,
        choose_next: Callable[[Tree, Array], NextAction] = best_unvisited,
    ) -> Tree:
        """Runs W simulations in each tree, with one call of the model.

        Args:
            tree: the trees so far.
            rule: scores the edges of a node.
            key: for the model.
            done: how many simulations have run. The new nodes follow theirs.
            first: `[B, W]` the root's child for each simulation. If None, W is 1 and the rule
                chooses.
            choose_next: picks the action that a simulation adds at the node where it ends.

        Returns:
            The grown trees.
        """
        expansion, trail = self.select(tree, rule, done, first, choose_next)
        output, embedding = self.evaluate(tree, key, expansion)
        tree = self.store(tree, done, expansion, output, embedding)
        return self.back_up(tree, rule, expansion.evaluated(output), embedding, trail)

    def select(
        self,
        tree: Tree,
        rule: Rule,
        done: Array | int,
        first: Array | None = None,
        choose_next: Callable[[Tree, Array], NextAction] = best_unvisited,
    ) -> tuple[Expansion, Any]:
        """Descends to the leaves that `simulate` would add. It takes the same arguments.

        Returns:
            The expansion, not yet evaluated, and the trail that the form needs for its backup.
        """
        if self.first_outcome is not None:
            rule = Chance(rule, self.first_outcome)
        limits = Limits(self._depth_limit(tree), self.knows_endings)
        done = jnp.asarray(done, jnp.int32)
        return self.form.select(tree, rule, first, done, limits, choose_next)

    def evaluate(
        self, tree: Tree, key: Array, expansion: Expansion
    ) -> tuple[RecurrentFnOutput, Any]:
        """Calls the model on `[B, W]` edges as one batch. Gradients stop here.

        Args:
            tree: the trees so far.
            key: for the model.
            expansion: the edges, from `select`.

        Returns:
            The leaves' predictions and embeddings, each `[B, W, ...]`.
        """
        parent, action = expansion.parent, expansion.action
        before = jax.tree.map(
            lambda x: lax.collapse(x, 0, 2), self.form.embeddings_at(tree, parent)
        )
        output, embedding = self.step(key, action.reshape(-1), before)

        def stored_like(old: Array, new: Array) -> Array:
            new = jnp.asarray(new).astype(old.dtype)
            if new.shape != old.shape:
                new = jax.vmap(lambda row: jnp.broadcast_to(row, old.shape[1:]))(new)
            # Always true. XLA copies an array for a write that it cannot order after the read.
            return new if parent.size == 0 else lax.select(parent[0, 0] >= ROOT, new, old)

        embedding = jax.tree.map(stored_like, before, embedding)
        chex.assert_shape(output.prior_logits, (action.size, tree.num_actions))
        chex.assert_shape([output.reward, output.discount, output.value], (action.size,))
        results = lax.stop_gradient((output, embedding))
        return jax.tree.map(lambda x: x.reshape(action.shape + x.shape[1:]), results)

    def store(
        self,
        tree: Tree,
        done: Array | int,
        expansion: Expansion,
        output: RecurrentFnOutput,
        embedding: Any,
    ) -> Tree:
        """Keeps the leaves' logits and embeddings, for when they are expanded.

        Args:
            tree: the trees so far.
            done: how many simulations have run. The new nodes follow theirs.
            expansion: the leaves, from `select`.
            output: their predictions, from `evaluate`.
            embedding: their embeddings, from `evaluate`.

        Returns:
            The trees with both stored.
        """

        def store(array: Array, rows: Array) -> Array:
            if self._depth_limit(tree) is not None:
                return put(array, rows, expansion.node)
            next_free = jnp.asarray(done + 1, jnp.int32)
            return lax.dynamic_update_slice_in_dim(array, rows.astype(array.dtype), next_free, 1)

        return tree._replace(
            logits=store(tree.logits, output.prior_logits),
            embeddings=jax.tree.map(store, tree.embeddings, embedding),
        )

    def back_up(
        self, tree: Tree, rule: Rule, expansion: Expansion, embedding: Any, trail: Any = None
    ) -> Tree:
        """Adds the leaves' values to their ancestors' means, and lets the rule's variants take
        notes.

        Args:
            tree: the trees so far.
            rule: the one that selected the leaves.
            expansion: the evaluated leaves.
            embedding: their embeddings.
            trail: from `select`.

        Returns:
            The updated trees.
        """
        tree = self.form.back_up(tree, expansion, trail)
        for variant in variants_of(rule):
            tree = variant.take_notes(tree, expansion, embedding)
        return tree

    def _depth_limit(self, tree: Tree) -> Array | int | None:
        """Returns `max_depth` as a whole number from 1 up, or None if no path can reach it."""
        if isinstance(self.max_depth, jax.core.Tracer):
            depth = jnp.ceil(self.max_depth.astype(jnp.float32))
            return jnp.clip(depth, 1, tree.num_simulations).astype(jnp.int32)
        if self.max_depth is None or float(self.max_depth) >= tree.num_simulations:
            return None
        return math.ceil(max(float(self.max_depth), 1))
