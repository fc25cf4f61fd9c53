"""Searches in the true rules."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest

import muzero
from muzero.environments import training_envs
from muzero.models.evaluators import ByRollout, Mixed
from muzero.models.simulated import Evaluation, SimulatedModel
from muzero.search.engine import Engine
from muzero.search.engine.forms import FORMS
from muzero.search.planners import GumbelPlanner, VisitPlanner
from muzero.search.qtransforms import CompletedQ, SiblingRange
from muzero.search.rules import Puct
from muzero.search.views import view
from muzero_envs.pgx_env import PgxBoardGame, make_pgx
from muzero_envs.probes import ExtraTurn
from muzero_envs.pure import after_move, first_turn

GAME, KEY = ExtraTurn(), jax.random.key(0)
STATES = np.arange(1, 8, dtype=np.int32), np.arange(7, dtype=np.int32) % 2
SIMULATIONS = 40
PLANNERS = {
    "puct": VisitPlanner(SIMULATIONS, Puct(SiblingRange(1.0)), 0.0, temperature=0.0),
    "gumbel": GumbelPlanner(SIMULATIONS, CompletedQ(min_range=1.0), round_at_a_time=True),
}


def misleading(params, key, turn, over):
    """Prefers taking two, also where that is illegal, and gives finished games a value."""
    left = turn.state[0]
    return Evaluation(jnp.stack([0.1 * left, jnp.ones(len(left))], -1), 0.3 * jnp.cos(left))


@functools.cache
def search(planner, form):
    model = SimulatedModel(GAME, misleading, 1.0)
    engine = Engine(functools.partial(model.step, None), FORMS[form], knows_endings=True)

    @jax.jit
    def plan():
        turn = jax.vmap(GAME.turn)(STATES)
        root = model.root(None, turn.observation, STATES)
        return PLANNERS[planner](engine, jax.random.key(0), root, turn.legal)

    return jax.device_get(plan())


@pytest.mark.parametrize("planner", PLANNERS)
def test_only_legal_moves_are_tried_and_nothing_below_a_finished_game(planner):
    plan = search(planner, "scalar")
    nodes, left = plan.tree.nodes, plan.tree.embeddings[0][0]
    used = nodes.visits > 0
    assert (left[used] >= 0).all()
    assert not nodes.num_children[used & (left == 0)].any()
    # With one stone there is one move, and the finished game takes every visit.
    assert used[0].sum() == 2 and nodes.visits[0, 1] == nodes.visits[0, 0] - 1
    assert plan.value[0] == pytest.approx(1, abs=0.03)
    assert (plan.action[[1, 4, 5]] + 1).tolist() == [2, 1, 2]
    assert view(plan.tree, 1).principal_variation(0) == [0, 0]


@pytest.mark.parametrize(
    ("planner", "form"), [("puct", "sweep"), ("gumbel", "sweep"), ("gumbel", "lockstep")]
)
def test_every_form_grows_the_same_tree(planner, form):
    ours, reference = search(planner, form).tree.nodes, search(planner, "scalar").tree.nodes
    np.testing.assert_array_equal(ours.parent, reference.parent)
    np.testing.assert_array_equal(ours.visits, reference.visits)
    np.testing.assert_allclose(ours.value, reference.value, atol=1e-5)


def test_rollouts_average_to_the_value_of_random_play():
    # v(1) = 1, v(2) = (1 - v(1)) / 2, v(3) = -(v(2) + v(1)) / 2, v(4) = (v(3) - v(2)) / 2, ...
    expected = [1, 0, -0.5, -0.25, (0.25 - 0.5) / 2]
    states = np.repeat(np.arange(1, 6, dtype=np.int32), 4000), np.zeros(20_000, np.int32)
    turn = jax.vmap(GAME.turn)(states)._replace(state=states)
    _, values, _ = jax.jit(ByRollout(GAME, 1.0))(
        None, jax.random.key(0), turn, np.zeros(20_000, bool)
    )
    np.testing.assert_allclose(values.reshape(5, -1).mean(-1), expected, atol=0.05)


def test_a_given_policy_steers_rollouts_and_alphago_mixes_them_with_a_network():
    states = np.array([4, 5, 6], np.int32), np.zeros(3, np.int32)
    turn, going = jax.vmap(GAME.turn)(states)._replace(state=states), np.zeros(3, bool)
    take_two = lambda turn: jnp.tile(jnp.array([-jnp.inf, 0]), (len(turn.legal), 1))  # noqa: E731
    rollouts = ByRollout(GAME, 0.5, take_two, lists_moves=True)
    # 4, 2, 0: the other wins. 5, 3 and again 1, 0: the other wins. 6, 4, 2, 0: the mover wins.
    _, values, moves = jax.jit(Mixed(misleading, rollouts, 0.75))(None, KEY, turn, going)
    expected = 0.25 * 0.3 * np.cos([4, 5, 6]) + 0.75 * np.array([-0.5, -0.25, 0.25])
    np.testing.assert_allclose(values, expected, atol=1e-6)
    assert moves.tolist() == [[0, 1], [-1, 1], [0, 1]]


class Misere(PgxBoardGame):
    def step(self, state, action, key):
        state, turn, reward, terminated = super().step(state, action, key)
        return state, turn, -reward, terminated


class MisereRules(type(pgx.make("connect_four"))):
    def _step(self, state, action, key):
        state = super()._step(state, action, key)
        return state.replace(rewards=-state.rewards)


@pytest.mark.parametrize(
    "make", [lambda: Misere(pgx.make("connect_four")), lambda: PgxBoardGame(MisereRules())]
)
def test_a_variant_of_connect_four_is_rolled_out_by_its_own_rules(make):
    game = make()
    turn = jax.tree.map(lambda field: np.stack([field] * 1000), first_turn(game))
    _, values, _ = jax.jit(ByRollout(game, 1.0))(None, KEY, turn, np.zeros(1000, bool))
    assert values.mean() == pytest.approx(-0.11, abs=0.09)


def test_a_variant_keeps_the_symmetries_only_if_its_rules_do():
    class Lopsided(PgxBoardGame):
        def step(self, state, action, key):
            state, turn, reward, terminated = super().step(state, action, key)
            return state, turn, jnp.where(action == 0, 2 * reward, reward), terminated

    config = muzero.make_config({"replay.symmetries": True})
    assert training_envs(config, lambda: Misere(pgx.make("tic_tac_toe"))).simulator.symmetries
    with pytest.raises(muzero.InputError, match="replay.symmetries=false"):
        training_envs(config, lambda: Lopsided(pgx.make("tic_tac_toe")))


def test_connect_fours_own_rollouts_agree_with_pgxs():
    game, rng, turns = make_pgx("connect_four"), np.random.default_rng(0), []
    while len(turns) < 60:  # Late positions, where every kind of line and full columns occur.
        line, is_over = [first_turn(game)], False
        while not is_over:
            turn, _, is_over = after_move(
                game, line[-1], rng.choice(np.flatnonzero(line[-1].legal))
            )
            line.append(turn)
        turns += line[-3:-1] * (len(line) > 24)
    turn = jax.tree.map(lambda *fields: np.stack(fields), *turns)
    uniform = lambda turn: jnp.zeros(turn.legal.shape)  # noqa: E731

    def means(policy):
        many = jax.tree.map(lambda field: np.repeat(field, 500, 0), turn)
        rollouts = jax.jit(ByRollout(game, 0.9, policy, lists_moves=True))
        _, values, moves = rollouts(None, KEY, many, np.zeros(len(many.legal), bool))
        return np.column_stack([values, moves]).reshape(len(turns), 500, 8).mean(1)

    errors = means(None) - means(uniform)
    assert abs(errors).max() < 0.25 and abs(errors.mean(0)).max() < 0.02


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("uct@100,rollout_weight=0.5", "needs a network"),
        ("uct@rave=10,rollouts=2", "follows one rollout"),
        ("uct@4,trees=8", "at most search.simulations"),
        ("uct@100,solvr=true", "nearest is 'search.solver'"),
        ("pretrained:connect_four-muzero@rule=ucb1,solver=true", "needs the true rules"),
        ("pretrained:connect_four-alphazero@leaves=4", "does not fit Sequential Halving"),
        ("pretrained:connect_four-alphazero@rollouts=4", "needs search.rollout_weight"),
    ],
)
def test_settings_that_cannot_work_are_refused(muzero_main, agent, message):
    assert message in muzero_main("eval", agent, "--env", "connect_four", status=2).err


def test_uct_and_random_through_the_public_interface():
    uct, stones = muzero.load("uct", env=ExtraTurn), np.eye(8, dtype=bool)
    assert [uct.act(stones[left], state=(left, 0)) + 1 for left in (1, 2, 5, 6)] == [1, 2, 1, 2]
    random = muzero.load("random", env=ExtraTurn)
    assert {random.act(stones[5]) for _ in range(50)} == {0, 1}
    assert {random.act(stones[1], legal=[1, 0]) for _ in range(50)} == {0}
