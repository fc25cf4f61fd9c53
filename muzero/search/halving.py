"""Sequential Halving: how Gumbel MuZero spends its simulations at the root."""

import functools
import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search.engine import Engine
from muzero.search.forms.base import map_roots, stacked_edges
from muzero.search.frontier import open_root
from muzero.search.rules import Gumbel
from muzero.search.tree import IDLE, NEW, ROOT, Tree, take


def round_widths(num_considered: int, num_simulations: int) -> list[int]:
    """How many actions each round visits once: 16 actions and 32 simulations give 16, 8, 4, 4.

    Each of ⌈log₂ m⌉ phases gets an equal share of the budget and at least one round, and halves
    the actions, down to two. The last round is cut short where the budget ends.
    """
    if num_considered <= 1:
        return [1] * num_simulations
    phases = math.ceil(math.log2(num_considered))
    widths, width, left = [], num_considered, num_simulations
    while left > 0:
        for _ in range(max(1, num_simulations // (phases * width))):
            if left > 0:
                widths.append(min(width, left))
                left -= width
        width = max(2, width // 2)
    return widths


def visits_before(num_considered: int, num_simulations: int) -> np.ndarray:
    """`[simulations]` the visits that each one's action has had: one in every earlier round."""
    widths = round_widths(num_considered, num_simulations)
    return np.repeat(np.arange(len(widths), dtype=np.float32), widths)


def one_at_a_time(engine: Engine, tree: Tree, rule: Gumbel, key: Array, considered: int) -> Tree:
    """Ranks the actions again before each simulation, in mctx's order of visits."""
    num_simulations = tree.records.shape[1] - 1
    visits = np.array([visits_before(count, num_simulations) for count in range(considered + 1)])
    count = jnp.minimum(considered, (tree.logits[:, ROOT] > -jnp.inf).sum(-1))

    def simulate(i: Array, key: Array, tree: Tree) -> Tree:
        current = rule._replace(considered_visits=jnp.asarray(visits.T)[i][count])
        return engine.simulate(tree, current, key, done=i)

    return engine.repeat(num_simulations, simulate, key, tree)


def round_at_a_time(engine: Engine, tree: Tree, rule: Gumbel, key: Array, considered: int) -> Tree:
    """Visits all of a round's actions with one call of the model, as their subtrees are disjoint.

    Every root follows the schedule for `considered` actions. One with fewer legal actions than a
    round is wide leaves the round's other simulations unused.
    """
    opening_width, *widths = round_widths(considered, tree.records.shape[1] - 1)
    keys = iter(jax.random.split(key, len(widths) + 1))
    is_legal = jnp.arange(opening_width) < (tree.logits[:, ROOT] > -jnp.inf).sum(-1, keepdims=True)
    first = jnp.where(is_legal, NEW, IDLE).astype(jnp.int32)
    tree = engine.simulate(tree, rule, next(keys), 0, first, opener=open_root)
    survivors = jnp.where(is_legal, 1 + jnp.arange(opening_width, dtype=jnp.int32), IDLE)

    def simulate(survivors: Array, done: int, i: Array, key: Array, tree: Tree) -> Tree:
        return engine.simulate(tree, rule, key, done + i * survivors.shape[1], survivors)

    done = opening_width
    for width, phase in itertools.groupby(widths):
        count = len(list(phase))
        survivors = _best_of(tree, rule, survivors, width)
        tree = engine.repeat(count, functools.partial(simulate, survivors, done), next(keys), tree)
        done += count * width
    return tree


def _best_of(tree: Tree, rule: Gumbel, survivors: Array, width: int) -> Array:
    """The `width` best of the root's children `survivors`, where node i is in slot i - 1."""

    def rank_slots(tree: Tree, rule: Gumbel) -> Array:
        edges = stacked_edges(tree, ROOT)
        return rule.ranking(edges)(edges.edges)

    ranks = take(map_roots(rank_slots, tree, rule), jnp.maximum(survivors - 1, 0))
    return take(survivors, lax.top_k(jnp.where(survivors >= 0, ranks, -jnp.inf), width)[1])
