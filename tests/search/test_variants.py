"""RAVE, widening, proofs and parallel searches, against a plain reading and against minimax."""

import functools
import operator

import jax
import numpy as np
import pytest
import table_games

from muzero.search.engine import Engine
from muzero.search.engine.forms import FORMS
from muzero.search.planners import VisitPlanner
from muzero.search.rules import TextbookPuct
from muzero.search.variants.rave import Rave
from muzero.search.variants.solver import Solver
from muzero.search.variants.widening import ProgressiveWidening
from muzero.search.views import view

GAME, ROOTS, SIMULATIONS = table_games.TableGame(0), np.arange(0, 60, 2), 70
RULE = Rave(Solver(ProgressiveWidening(TextbookPuct(2.0), 0.7)), 10.0, operator.attrgetter("moves"))


@functools.cache
def plan(form, **options):
    planner = VisitPlanner(SIMULATIONS, RULE, 0.0, temperature=0.0, **options)
    engine = Engine(GAME.step, FORMS[form], knows_endings=True)
    search = jax.jit(functools.partial(planner, engine))
    return jax.device_get(search(jax.random.key(0), *GAME.root(ROOTS)))


@pytest.mark.parametrize(("form", "leaves"), [("sweep", 1), ("scalar", 4), ("lockstep", 4)])
def test_all_variants_together_grow_the_plain_readings_tree(form, leaves):
    trees = plan(form, leaves=leaves).tree
    for row, state in enumerate(ROOTS):
        root = table_games.search(
            GAME, state, SIMULATIONS, c=2, rave=10, widening=0.7, leaves=leaves
        )
        ours, theirs = view(trees, row), [root]
        for parent, action in zip(ours.parent[1:], ours.action[1:], strict=True):
            theirs.append(theirs[parent].children[action])
        assert ours.visits.tolist() == [len(node.returns) for node in theirs]
        np.testing.assert_allclose(ours.q[1:], [node.q for node in theirs[1:]], atol=1e-5)
        totals = trees.notes["amaf_total"][row, ours.index]
        np.testing.assert_allclose(totals, [sum(node.amaf) for node in theirs], atol=1e-4)


def test_every_proof_is_the_minimax_value():
    tree = plan("scalar", leaves=4).tree
    rows, nodes = np.nonzero(tree.notes["is_proven"])
    parents = tree.embeddings.state[rows, tree.nodes.parent[rows, nodes]]
    expected = list(map(GAME.minimax, parents, np.asarray(tree.nodes.action)[rows, nodes]))
    assert tree.notes["exact_q"][rows, nodes].tolist() == expected
    assert {-1, 0, 1} == set(expected) and (tree.nodes.num_children[rows, nodes] > 0).sum() > 20


def test_separate_trees_pool_their_visits_and_proofs():
    pooled = plan("scalar", trees=2, by_mean=True)
    assert (pooled.tree.nodes.visits[:, 0] == 1 + SIMULATIONS // 2).all()
    solved = np.flatnonzero(np.isin(pooled.value, (-1, 0, 1)))
    assert 5 < len(solved) < len(ROOTS)
    for row in solved:
        best = GAME.minimax(ROOTS[row])
        assert pooled.value[row] == best == GAME.minimax(ROOTS[row], pooled.action[row])
