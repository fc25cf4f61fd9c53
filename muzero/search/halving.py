"""Sequential Halving: how Gumbel MuZero spends its simulations at the root."""

import functools
import itertools
import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search.engine import Engine
from muzero.search.engine.forms.base import map_roots, stacked_edges
from muzero.search.engine.next_action import best_root_actions
from muzero.search.engine.varying import varying
from muzero.search.rules import Gumbel
from muzero.search.tree import NEW, ROOT, Tree


def round_widths(num_considered: int, num_simulations: int) -> list[int]:
    """Computes the schedule of Sequential Halving.

    Each of ⌈log₂ m⌉ phases gets an equal share of the budget and at least one round, and halves the
    actions, down to two. The last round is cut short where the budget ends.

    Args:
        num_considered: m, the actions that enter.
        num_simulations: the budget.

    Returns:
        How many actions each round visits once. 16 actions and 32 simulations give 16, 8, 4, 4.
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
    """Lists how often each simulation's root action has been visited: once in every earlier round.

    Args:
        num_considered: the actions that enter.
        num_simulations: the budget.

    Returns:
        `[simulations]` the counts, as floats.
    """
    widths = round_widths(num_considered, num_simulations)
    return np.repeat(np.arange(len(widths), dtype=np.float32), widths)


def one_at_a_time(engine: Engine, tree: Tree, rule: Gumbel, key: Array, considered: int) -> Tree:
    """Runs Sequential Halving in mctx's order, which ranks the actions before each simulation.

    Args:
        engine: grows the trees.
        tree: roots with Gumbel noise, and with room for the whole budget.
        rule: ranks the root's actions, and selects below them.
        key: for the model.
        considered: the most actions that enter at a root.

    Returns:
        The finished trees.
    """
    visits_at = _schedules(visits_before, tree, considered)

    def simulate(i: Array, key: Array, tree: Tree) -> Tree:
        return engine.simulate(tree, rule._replace(considered_visits=visits_at(i)), key, done=i)

    return engine.repeat(tree.num_simulations, simulate, key, tree)


def round_at_a_time(engine: Engine, tree: Tree, rule: Gumbel, key: Array, considered: int) -> Tree:
    """Runs Sequential Halving in the paper's order, which ranks the actions when it drops some.

    Each root follows the schedule for its number of legal actions. If all roots have enough to
    fill the first round, they share a schedule, and one call of the model serves each round.
    Otherwise a call serves one simulation of each root. A root grows the same tree either way.

    Args:
        engine: grows the trees.
        tree: roots with Gumbel noise, and with room for the whole budget.
        rule: ranks the root's actions, and selects below them.
        key: for the model.
        considered: the most actions that enter at a root.

    Returns:
        The finished trees.
    """
    widths = round_widths(considered, tree.num_simulations)
    return lax.cond(
        _all(_num_legal(tree) >= widths[0]),
        lambda tree: _call_per_round(engine, tree, rule, key, widths),
        lambda tree: _call_per_simulation(engine, tree, rule, key, considered),
        varying(tree, like=(key, tree)),
    )


def _call_per_round(
    engine: Engine, tree: Tree, rule: Gumbel, key: Array, widths: list[int]
) -> Tree:
    """Visits all of a round's actions together, which is sound as their subtrees are disjoint."""
    keys = iter(jax.random.split(key, len(widths)))
    first = varying(jnp.full((tree.batch_size, widths[0]), NEW, jnp.int32), like=tree)
    tree = engine.simulate(tree, rule, next(keys), 0, first, choose_next=best_root_actions)

    def simulate(survivors: Array, done: int, i: Array, key: Array, tree: Tree) -> Tree:
        return engine.simulate(tree, rule, key, done + i * survivors.shape[1], survivors)

    rounds = 1
    for width, phase in itertools.groupby(widths[1:]):
        count, done = len(list(phase)), sum(widths[:rounds])
        ranks, visits = _standings(tree, rule, widths[0])
        survivors = 1 + lax.top_k(jnp.where(visits == rounds, ranks, -jnp.inf), width)[1]
        tree = engine.repeat(count, functools.partial(simulate, survivors, done), next(keys), tree)
        rounds += count
    return tree


def _call_per_simulation(
    engine: Engine, tree: Tree, rule: Gumbel, key: Array, considered: int
) -> Tree:
    """Visits each round's actions in turn, by the ranks that they had when its phase began.

    Wider calls would spend most of their rows on nothing, and could not be much fewer: a root with
    one legal action needs a call for every simulation, and a root with two needs half as many.
    """
    visits_at = _schedules(visits_before, tree, considered)
    starts_phase_at = _schedules(_starts_phase, tree, considered)
    slots = min(considered, tree.num_simulations)

    def simulate(i: Array, key: Array, state: tuple[Tree, Array]) -> tuple[Tree, Array]:
        tree, ranks = state
        latest, visits = _standings(tree, rule, slots)
        ranks = jnp.where(starts_phase_at(i)[:, None], latest, ranks)
        due = visits_at(i)[:, None]
        best = jnp.where(visits == due, ranks, -jnp.inf).argmax(-1, keepdims=True)
        first = jnp.where(due == 0, NEW, 1 + best).astype(jnp.int32)
        return engine.simulate(tree, rule, key, i, first), ranks

    ranks = jnp.zeros((tree.batch_size, slots), jnp.float32)
    return engine.repeat(tree.num_simulations, simulate, key, (tree, ranks))[0]


def _starts_phase(num_considered: int, num_simulations: int) -> np.ndarray:
    """Marks the simulations that begin the second round, or a round narrower than the last."""
    first_width, *widths = round_widths(num_considered, num_simulations)
    return np.diff(np.repeat([0, *widths], [first_width, *widths]), prepend=0) != 0


def _schedules(
    schedule: Callable[[int, int], np.ndarray], tree: Tree, considered: int
) -> Callable[[Array], Array]:
    """Returns the function from a simulation's number to each root's entry `[B]` of `schedule`."""
    table = np.array([schedule(count, tree.num_simulations) for count in range(considered + 1)])
    count = jnp.minimum(considered, _num_legal(tree))
    return lambda i: jnp.asarray(table.T)[i][count]


def _num_legal(tree: Tree) -> Array:
    return (tree.logits[:, ROOT] > -jnp.inf).sum(-1)


def _standings(tree: Tree, rule: Gumbel, slots: int) -> tuple[Array, Array]:
    """Returns the ranks and visits `[B, slots]` of the root's children. Node i has slot i - 1."""

    def of_root(tree: Tree, rule: Gumbel) -> tuple[Array, Array]:
        edges = stacked_edges(tree, ROOT)
        return rule.ranking(edges)(edges.edges)[:slots], edges.edges.visits[:slots]

    return map_roots(of_root, tree, rule)


@jax.custom_batching.custom_vmap
def _all(flags: Array) -> Array:
    """Whether all flags are set, along the axes of `vmap` too.

    A condition that differed along such an axis would make `lax.cond` run both of its branches.
    """
    return flags.all()


@_all.def_vmap
def _all_under_vmap(size: int, mapped: list[bool], flags: Array) -> tuple[Array, bool]:
    return _all(flags), False
