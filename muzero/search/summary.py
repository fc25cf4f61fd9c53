"""The summary of a search by visits: its policy and value at the root."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero.search.engine.forms import Form
from muzero.search.rules import Rule
from muzero.search.tree import ROOT, Tree
from muzero.search.variants.base import variants_of
from muzero.search.variants.solver import Solver


class Summary(NamedTuple):
    """A summary holds what a search has found out about each root."""

    policy: Array  # [B, A] the share of visits, among the moves that no proof rules out.
    best_mean: Array  # [B] the one of those moves with the highest Q.
    value: Array  # [B] for the player to move: the mean return, or the proven one.
    is_solved: Array  # [B]


def summarise(form: Form, tree: Tree, rule: Rule, trees: int = 1) -> Summary:
    """Summarises the roots, with the proofs of a `Solver` if the rule has one.

    Args:
        form: the one that grew the trees.
        tree: the trees so far.
        rule: the one that grew the trees.
        trees: how many neighbours in the batch have searched the same root, and are pooled.

    Returns:
        One entry for each distinct root.
    """
    root = jax.vmap(form.root_edges)(tree)
    roots = tree.batch_size // trees
    by_root = lambda array: array.reshape(roots, trees, *array.shape[1:])  # noqa: E731
    edges = root.edges
    visits = by_root(edges.visits).sum(1)
    q = by_root(jnp.where(edges.visited, edges.q * edges.visits, 0.0)).sum(1) / jnp.maximum(
        visits, 1
    )
    value = by_root(tree.nodes.value[:, ROOT]).mean(1)
    is_solved = jnp.zeros(value.shape, bool)
    weights = jnp.where(visits.any(-1, keepdims=True), visits, tree.root_prior[::trees])

    for solver in (variant for variant in variants_of(rule) if isinstance(variant, Solver)):
        solved, best = map(by_root, jax.vmap(solver.solution)(root))
        is_solved = solved.any(1)
        value = jnp.where(is_solved, jnp.where(solved, best, -jnp.inf).max(1), value)
        verdicts = by_root(jax.vmap(lambda one, s=solver: s.verdict(one)(one.edges))(root))
        verdict = jnp.where(verdicts.max(1) > 0, 1, verdicts.min(1))
        verdict = jnp.where(edges.logit[::trees] > -jnp.inf, verdict, -2)
        # If all that was tried is lost, an untried move is better.
        weights = jnp.where(verdict == verdict.max(-1, keepdims=True), weights + 1e-9, 0.0)

    means = jnp.where(visits > 0, q, jnp.finfo(jnp.float32).min)
    best_mean = jnp.where(weights > 0, means, -jnp.inf).argmax(-1).astype(jnp.int32)
    return Summary(weights / weights.sum(-1, keepdims=True), best_mean, value, is_solved)
