"""What mctx does not have, against plain-Python readings of the papers."""

import functools

import jax
import numpy as np
import pytest
import references
from jax.sharding import Mesh, PartitionSpec
from search_models import random_model, recurrent_fn

from muzero.search.engine import Engine
from muzero.search.engine.forms import FORMS
from muzero.search.halving import round_widths
from muzero.search.mctx_compat.dense_tree import dense_edges
from muzero.search.planners import GumbelPlanner, VisitPlanner
from muzero.search.qtransforms import CompletedQ, TreeRange
from muzero.search.rules import Puct

COMPILED_FORMS = "scalar", "sweep", "lockstep"  # test_forms.py holds `pallas` to these.

BATCH = 12


def search(planner, form, params, root, legal):
    engine = Engine(functools.partial(recurrent_fn, params), FORMS[form])
    plan = jax.jit(lambda: planner(engine, jax.random.key(1), root, legal))()
    return plan, np.asarray(jax.jit(dense_edges)(plan.tree)["children_visits"][:, 0])


def plain_problem(params, root, row):
    """`recurrent_fn` for one root, in float64."""
    params = jax.tree.map(lambda x: np.asarray(x, float), params)

    def model(state, action):
        state = np.tanh(state @ params["state"] + params["action"][action])
        reward, value, kind, *logits = state @ params["heads"]
        return state, 0.3 * reward, 0.0 if kind > 1.2 else -0.9 if kind > 0 else 0.9, logits, value

    state = np.asarray(root.embedding["state"][row])
    return references.Node(
        state, 0, 0, root.prior_logits[row].tolist(), float(root.value[row])
    ), model


@pytest.mark.parametrize("form", FORMS)
def test_puct_with_the_papers_tree_wide_range(form):
    params, root = random_model(3, BATCH, 4)
    planner = VisitPlanner(30, Puct(TreeRange()), dirichlet_fraction=0)
    plan, visits = search(planner, form, params, root, np.ones((BATCH, 4), bool))
    for row in range(BATCH):
        node, model = plain_problem(params, root, row)
        references.puct_with_tree_range(node, model, 30)
        assert visits[row].tolist() == [node.visits(action) for action in range(4)]
        assert plan.value[row] == pytest.approx(np.mean(node.returns), abs=1e-5)


@functools.cache
def in_rounds(form, considered, simulations):
    """The compiled search, and the list to which each call of the model adds its rows."""
    planner = GumbelPlanner(simulations, CompletedQ(), considered, round_at_a_time=True)
    calls = []

    def step(params, key, action, embedding):
        jax.debug.callback(lambda: calls.append(len(action)))
        return recurrent_fn(params, key, action, embedding)

    @jax.jit
    def run(params, root, legal):
        engine = Engine(functools.partial(step, params), FORMS[form])
        plan = planner(engine, jax.random.key(1), root, legal)
        return plan, dense_edges(plan.tree)["children_visits"][:, 0]

    return run, calls


def legal_moves(counts, actions):
    rng = np.random.default_rng(0)
    return np.array([rng.permutation(actions) < count for count in counts])


FEW_MOVES = [1, 2, 3, 4, 5, 6, 7, 8, 11, 15, 16, 20]


@pytest.mark.parametrize(
    ("form", "actions", "considered", "simulations"),
    [*((form, 20, 16, 32) for form in COMPILED_FORMS), ("lockstep", 7, 7, 23)],
)
@pytest.mark.parametrize("counts", [FEW_MOVES, [16, 17, 20] * 4], ids=["few moves", "enough"])
def test_sequential_halving_a_round_at_a_time(form, actions, considered, simulations, counts):
    params, root = random_model(4, BATCH, actions)
    legal = legal_moves(counts, actions)
    plan, visits = jax.device_get(in_rounds(form, considered, simulations)[0](params, root, legal))
    np.testing.assert_array_equal(visits.sum(-1), simulations)
    for row in range(BATCH):
        node, model = plain_problem(params, root, row)
        node.logits = np.where(legal[row], node.logits, -np.inf).tolist()
        gumbel = plan.tree.root_gumbel[row].tolist()
        action = references.sequential_halving(
            node, model, gumbel, legal[row], simulations, considered
        )
        assert visits[row].tolist() == [node.visits(action) for action in range(actions)]
        assert plan.action[row] == action
        np.testing.assert_allclose(plan.policy[row], references.improved_policy(node), atol=1e-4)
        assert plan.tree.nodes.value[row, 0] == pytest.approx(np.mean(node.returns), abs=1e-5)


def test_rounds_give_the_sorted_visits_of_the_sequential_search():
    params, root = random_model(4, BATCH, 20)
    legal = legal_moves(FEW_MOVES, 20)
    _, expected = search(GumbelPlanner(32, CompletedQ()), "lockstep", params, root, legal)
    _, visits = in_rounds("scalar", 16, 32)[0](params, root, legal)
    np.testing.assert_array_equal(np.sort(visits), np.sort(expected))


@pytest.mark.parametrize("form", COMPILED_FORMS)
def test_a_neighbour_with_few_moves_changes_the_model_calls_and_not_the_tree(form):
    params, root = random_model(5, BATCH, 20)
    run, calls = in_rounds(form, 16, 32)
    trees = []
    for first, widths in ((16, [16, 8, 4, 4]), (2, [1] * 32)):
        jax.effects_barrier()
        calls.clear()
        plan, _ = run(params, root, legal_moves([first] + [16] * (BATCH - 1), 20))
        trees.append(jax.device_get(plan.tree.nodes))
        jax.effects_barrier()
        assert calls == [BATCH * width for width in widths]
    for field in ("parent", "action", "visits", "value"):
        np.testing.assert_allclose(*(getattr(nodes, field)[1:] for nodes in trees), atol=1e-5)


def test_under_vmap_rounds_run_only_one_of_their_two_schedules():
    params, root = random_model(4, BATCH, 7)
    run = jax.vmap(in_rounds("lockstep", 7, 23)[0], (None, None, 0))
    assert "cond[" in str(jax.make_jaxpr(run)(params, root, np.ones((2, BATCH, 7), bool)))


def test_under_shard_map_each_device_takes_the_schedule_that_its_roots_need():
    params, root = random_model(4, 4, 4)
    planner = GumbelPlanner(6, CompletedQ(), round_at_a_time=True)
    engine = Engine(functools.partial(recurrent_fn, params), FORMS["scalar"])
    mesh, spec = Mesh(np.array(jax.devices("cpu")[:2]), ("devices",)), PartitionSpec("devices")

    @functools.partial(jax.shard_map, mesh=mesh, in_specs=spec, out_specs=spec)
    def visits(root, legal):
        return planner(engine, jax.random.key(0), root, legal).tree.nodes.visits[:, 0] - 1

    np.testing.assert_array_equal(jax.jit(visits)(root, legal_moves([4, 4, 1, 3], 4)), 6)


def test_32_simulations_over_16_actions_take_4_model_calls():
    assert round_widths(16, 32) == [16, 8, 4, 4]


def test_rounds_spend_exactly_the_budget():
    for considered in range(1, 20):
        for simulations in (1, 2, 7, 50, 200):
            assert sum(round_widths(considered, simulations)) == simulations
