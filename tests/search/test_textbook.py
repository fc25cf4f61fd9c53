"""The textbook's worked examples, through the functions that the engine runs."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest

import muzero
from muzero.search.engine import Engine
from muzero.search.engine.forms import FORMS
from muzero.search.engine.forms.base import stacked_edges
from muzero.search.planners import VisitPlanner
from muzero.search.qtransforms import FixedRange
from muzero.search.rules import Puct, TextbookPuct, Uct
from muzero.search.tree import NEW, ROOT, Node, fresh_node, init_tree

ENGINE, KEY = Engine(None, FORMS["scalar"]), jax.random.key(0)


def root_with(total, *edges):
    """A tree after `total` simulations. Each edge is (Q, visits, prior), and may be unvisited."""
    logits = jnp.zeros((1, len(edges)))
    tree = init_tree(jnp.zeros(1), (), logits, logits == 0, len(edges) + 1)
    tried = [edge for edge in edges if edge[1]]
    left = dict(next_prior=edges[-1][2]) if tried != list(edges) else dict(next_logit=-np.inf)
    nodes = [fresh_node(jnp.zeros(()), visits=total + 1.0, num_children=len(tried), **left)] + [
        fresh_node(jnp.zeros(()), parent=ROOT, action=action, reward=q, visits=1.0 * n, prior=p)
        for action, (q, n, p) in enumerate(tried)
    ]
    return tree._replace(
        records=tree.records.at[0, : len(nodes)].set(jnp.stack([node.pack() for node in nodes])),
        children=tree.children.at[0, ROOT].set(1 + jnp.arange(len(edges), dtype=jnp.int16)),
    )


PRIORS = [(0.2, 10, 0.6), (0.3, 40, 0.05), (0, 0, 0.6)]


@pytest.mark.parametrize(
    ("rule", "total", "edges", "scores"),
    [
        (Uct(), 100, [(0.6, 10, 1)], [1.5597]),
        (Uct(), 200, [(0.7, 80, 1), (0.55, 20, 1), (0, 0, 1)], [1.0639, 1.2779, np.inf]),
        (Uct(), 50, [(0.8, 30, 1), (0.5, 15, 1), (0.3, 5, 1)], [1.3107, 1.2222, 1.5509]),
        (Uct(1), 20, [(0.9, 3, 1), (0.7, 1, 1)], [1.8993, 2.4308]),
        (TextbookPuct(1.5), 100, PRIORS, [1.0182, 0.3183, 9.0]),
        # MuZero's N counts the root's own evaluation.
        (Puct(FixedRange(0, 1), 1.5, 1e12), 99, PRIORS, [1.0182, 0.3183, 9.0]),
    ],
)
def test_scores_and_the_edge_that_is_selected(rule, total, edges, scores):
    tree = root_with(total, *edges)
    root = stacked_edges(jax.tree.map(lambda x: x[0], tree), ROOT)
    np.testing.assert_allclose(rule.at_root(root)(root.edges), scores, atol=1e-4)
    best = np.argmax(scores)
    assert ENGINE.form.descend(tree, rule, None, 1).child == (best + 1 if edges[best][1] else NEW)


def test_running_means():
    node = fresh_node(jnp.float32(1))
    for outcome in (1, 0, 1, 0, 1, 1, 1):
        node = node.with_returns(outcome)
    assert node.value == pytest.approx(0.75)
    assert node.with_returns(1).value == pytest.approx(0.7778, abs=1e-4)
    assert fresh_node(jnp.float32(0.4)).with_returns(0.6).with_returns(0.5).value == 0.5


def test_a_win_for_one_player_is_a_loss_in_the_opponents_node():
    def step(key, action, depth):
        """The reply ends the game, and the one who made it has lost."""
        one = jnp.ones(1)
        output = mctx.RecurrentFnOutput(
            reward=-one, discount=0 * one, prior_logits=one[None], value=0 * one
        )
        return output, depth

    # Six wins in ten, with a win as 1 and a loss as -1.
    tree = init_tree(jnp.zeros(1), jnp.zeros(1), jnp.zeros((1, 1)), jnp.ones((1, 1), bool), 2)
    root = fresh_node(jnp.float32(0.2), visits=10.0, num_children=1, next_logit=-np.inf)
    reply = fresh_node(jnp.float32(-0.2), visits=10.0, parent=ROOT, action=0, discount=-1.0)
    tree = tree._replace(
        records=tree.records.at[0, :2].set(jnp.stack([root.pack(), reply.pack()])),
        children=tree.children.at[0, ROOT].set(1),
    )
    tree = jax.jit(lambda tree: Engine(step, FORMS["scalar"]).simulate(tree, Uct(), KEY, 1))(tree)
    win_rates = (Node.unpack(tree.records[0, :2]).value + 1) / 2
    np.testing.assert_allclose(win_rates, [0.6364, 1 - 0.6364], atol=1e-4)


@pytest.mark.parametrize(
    ("visits", "by_mean", "action", "policy"),
    [
        ((1000, 400, 150, 50), False, 0, [0.625, 0.25, 0.09375, 0.03125]),
        ((1000, 400, 150, 50), True, 3, [0.625, 0.25, 0.09375, 0.03125]),
        ((30, 15, 5, 0), True, 2, [0.6, 0.3, 0.1, 0]),
    ],
)
def test_the_final_move_and_the_policy_target(visits, by_mean, action, policy):
    tree = root_with(sum(visits), *[(0.1 * i - 1, n, 1) for i, n in enumerate(visits)])
    planner = VisitPlanner(sum(visits), Uct(), temperature=0.0, by_mean=by_mean)
    plan = jax.jit(lambda tree: planner.decide(ENGINE, KEY, tree))(tree)
    assert plan.action == action
    np.testing.assert_allclose(plan.policy[0], policy, rtol=1e-6)


def test_the_n_step_target():
    targets = muzero.n_step_targets([0, 0, 1], [0, 0, 0, 0.8], discount=0.997, n=3)
    assert targets[0] == pytest.approx(1.786831, abs=1e-6)


def test_self_consistency():
    assert muzero.vote([7, 7, 7, 3, 7]) == (7, 0.8)
    assert muzero.vote([7, None, 3, 7], [1, 9, 6, 1]) == (3, 0.75)
    assert muzero.vote([None]) == (None, 0)
