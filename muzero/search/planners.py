"""Planners: a model and a root go in; an action, a policy target and a value come out."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array, lax
from mctx import RootFnOutput

from muzero.search import halving, noise
from muzero.search.edges import StackedEdges
from muzero.search.engine import Engine
from muzero.search.engine.forms.base import map_roots
from muzero.search.engine.parallel import VirtualLoss, simulate_together
from muzero.search.engine.varying import varying
from muzero.search.qtransforms import CompletedQ, Number, QTransform
from muzero.search.rules import Gumbel, Rule
from muzero.search.summary import summarise
from muzero.search.tree import Tree, at_most, init_tree, masked_logits, softmax_of_masked
from muzero.search.variants.base import notes_of

_TINY = float(jnp.finfo(jnp.float32).tiny)


class Plan(NamedTuple):
    """What a planner decides for B roots."""

    action: Array  # [B]
    policy: Array  # [B, A] the target for the policy network.
    value: Array  # [B] for the player to move.
    tree: Any = None
    probability: Any = None  # [B] with which the action was chosen. None means `policy`'s.


@dataclass(frozen=True)
class VisitPlanner:
    """The search of MuZero, AlphaZero and UCT, which differ in the rule.

    The policy is the share of visits, and the value is the root's mean.
    """

    simulations: int
    rule: Rule
    dirichlet_fraction: Number = 0.25
    dirichlet_alpha: Number = 0.3
    temperature: Number = 1.0
    by_mean: bool = False
    """At temperature 0, plays the move with the highest Q and not the most visited."""
    trees: int = 1
    """Root parallelism: separate trees share the simulations, and pool their visits."""
    leaves: int = 1
    """Tree parallelism: the simulations of one tree that share a call of the model."""

    def __call__(self, engine: Engine, key: Array, root: RootFnOutput, legal: Array) -> Plan:
        action_key, noise_key, search_key = jax.random.split(key, 3)
        count = self.simulations // self.trees
        tree = self.init_tree(noise_key, root, legal, math.ceil(count / self.leaves) * self.leaves)
        tree = self.grow(engine, search_key, engine.form.prepare(tree), 0, count)
        return self.decide(engine, action_key, tree)

    def init_tree(self, key: Array, root: RootFnOutput, legal: Array, room: int) -> Tree:
        """Makes the trees for a batch of roots, with Dirichlet noise in their priors.

        Args:
            key: for the noise, and for the order of tied actions.
            root: the prior logits, values and embeddings.
            legal: `[B, A]` the actions allowed at the root.
            room: how many more nodes each tree can take.

        Returns:
            `trees` trees for each root, next to one another in the batch.
        """
        if self.trees > 1:
            root, legal = jax.tree.map(lambda x: jnp.repeat(x, self.trees, 0), (root, legal))
        value, embedding, logits = _unpack(root, legal)
        logits = self.noisy_logits(key, logits, legal)
        salt = noise.random_words(key, value.shape, stream=1)
        notes = notes_of(VirtualLoss(self.rule) if self.leaves > 1 else self.rule)
        return init_tree(value, embedding, logits, legal, room, tie_salt=salt, notes=notes)

    def grow(
        self, engine: Engine, key: Array, tree: Tree, done: Array | int, count: Array | int
    ) -> Tree:
        """Runs more simulations in each tree.

        Args:
            engine: grows the trees.
            key: for the model.
            tree: the trees so far.
            done: the index of the last node in use.
            count: how many simulations to run.

        Returns:
            The grown trees.
        """

        def simulate(i: Array, key: Array, tree: Tree) -> Tree:
            if self.leaves == 1:
                return engine.simulate(tree, self.rule, key, done + i)
            before = i * self.leaves
            return simulate_together(
                engine, tree, self.rule, key, done + before, self.leaves, count - before
            )

        return engine.repeat((count + self.leaves - 1) // self.leaves, simulate, key, tree)

    def decide(self, engine: Engine, key: Array, tree: Tree) -> Plan:
        """Chooses an action from the root's visits.

        Args:
            engine: the one that grew the trees.
            key: for drawing the action.
            tree: the finished trees.

        Returns:
            The plan.
        """
        policy, best_mean, value, _ = summarise(engine.form, tree, self.rule, self.trees)
        action = sample_by_temperature(key, policy, self.temperature)
        if self.by_mean:
            action = jnp.where(self.temperature > 0, action, best_mean)
        return Plan(action, policy, value, tree)

    def noisy_logits(self, key: Array, logits: Array, legal: Array) -> Array:
        """Mixes Dirichlet noise into the root's prior.

        Args:
            key: for the noise.
            logits: `[B, A]` the prior P.
            legal: `[B, A]`. The prior and the noise each sum to 1 over the legal actions.

        Returns:
            `[B, A]` log((1 - f)·P + f·Dir(α)), where f is `dirichlet_fraction`.
        """
        fraction = self.dirichlet_fraction
        if isinstance(fraction, int | float) and fraction == 0:
            return logits
        prior = softmax_of_masked(masked_logits(logits, legal))
        prior = (1 - fraction) * prior + fraction * noise.dirichlet(
            key, self.dirichlet_alpha, legal
        )
        return lax.stop_gradient(jnp.log(jnp.maximum(prior, _TINY))).astype(jnp.float32)


@dataclass(frozen=True)
class GumbelPlanner:
    """Gumbel MuZero's search. The policy is π' = softmax(logits + σ(Q̂))."""

    simulations: int
    qtransform: QTransform
    max_considered: int = 16
    gumbel_scale: Number = 1.0
    round_at_a_time: bool = False

    def __call__(self, engine: Engine, key: Array, root: RootFnOutput, legal: Array) -> Plan:
        def draw(key: Array) -> Array:
            return jax.random.gumbel(jax.random.split(key)[1], shape, dtype)

        value, embedding, logits = _unpack(root, legal)
        shape, dtype = legal.shape, root.prior_logits.dtype
        # The keys are mctx's. Each is split off by itself, as most models do not use theirs.
        gumbel, search_key = engine.form.draw(draw, jax.random.clone(key)), jax.random.split(key)[0]
        gumbel = lax.stop_gradient(self.gumbel_scale * gumbel).astype(jnp.float32)
        tree = init_tree(value, embedding, logits, legal, self.simulations, gumbel=gumbel)
        tree = engine.form.prepare(tree)
        rule = Gumbel(self.qtransform)
        if self.simulations:
            search = halving.round_at_a_time if self.round_at_a_time else halving.one_at_a_time
            considered = at_most(legal.shape[1], self.max_considered)
            tree = search(engine, tree, rule, search_key, considered)
        return self.decide(engine, tree, legal)

    def decide(self, engine: Engine, tree: Tree, legal: Array) -> Plan:
        """Chooses the best-ranked of the most visited actions, and computes π'.

        Args:
            engine: the one that grew the trees.
            tree: the finished trees.
            legal: `[B, A]` the actions allowed at the root.

        Returns:
            The plan.
        """

        def finish(tree: Tree, rule: Gumbel, legal: Array) -> tuple[Array, Array, Array]:
            edges = engine.form.root_edges(tree)
            finalists = rule._replace(considered_visits=edges.edges.visits.max())
            improved = tree.root_logits + rule.qtransform(edges)(edges.edges)
            policy = softmax_of_masked(masked_logits(improved, legal))
            action = edges.best_position(finalists.at_root(edges))
            return action, policy, improved_value(policy, edges)

        action, policy, value = map_roots(finish, tree, Gumbel(self.qtransform), legal)
        return Plan(action, policy, value, tree)


def improved_value(policy: Array, edges: StackedEdges) -> Array:
    """Computes one root's value under the improved policy.

    The mean over visits would be too low, as Sequential Halving visits bad actions on purpose.

    Args:
        policy: `[A]` the improved policy π'.
        edges: the root's edges, by action.

    Returns:
        Σ_a π'(a)·Q̂(a), where Q̂ is the completed Q.
    """
    fill, *_ = CompletedQ().summarise(edges)
    return policy @ jnp.where(edges.edges.visited, edges.edges.q, fill)


@jax.jit
def sample_by_temperature(key: Array, policy: Array, temperature: Number) -> Array:
    """Draws actions in proportion to policy^(1/T). An action of weight 0 is never drawn.

    Args:
        key: consumed.
        policy: `[B, A]` weights of 0 or more.
        temperature: T. At 0, only the actions with the highest weight are drawn.

    Returns:
        `[B]` the actions.
    """
    logits = jnp.log(policy / policy.max(-1, keepdims=True)) / jnp.maximum(temperature, _TINY)
    key = varying(key, like=policy)
    return jax.random.categorical(key, jnp.where(policy > 0, logits, -jnp.inf)).astype(jnp.int32)


def _unpack(root: RootFnOutput, legal: Array) -> tuple[Array, Any, Array]:
    chex.assert_rank(root.prior_logits, 2)
    chex.assert_equal_shape([root.prior_logits, legal])
    chex.assert_shape(root.value, legal.shape[:1])
    root = lax.stop_gradient(jax.tree.map(jnp.asarray, root))
    return root.value.astype(jnp.float32), root.embedding, root.prior_logits.astype(jnp.float32)
