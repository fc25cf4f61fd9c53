"""Acting in batches and under JAX's transformations, by sampling, and with no search."""

import pickle

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pgx
import pytest
from tiny import lowerings

import muzero
from muzero.acting.inputs import read_observations
from muzero.learning.learner import Weights
from muzero_envs.actions import describe_actions
from muzero_envs.spaces import describe

KEY = jax.random.key(0)
OBSERVATIONS = np.random.default_rng(0).normal(size=(6, 4)).astype(np.float32)


def untrained(spec, **settings):
    """An agent with random weights, whose moves so depend on what it sees."""
    config = muzero.make_config({"network.width": 8, "search.simulations": 2}, settings)
    shapes, rng = (
        jax.eval_shape(muzero.build_algorithm(config, spec).learned.init, 0),
        np.random.default_rng(0),
    )
    params = jax.tree.map(lambda x: rng.normal(size=x.shape).astype(x.dtype), shapes)
    params["statistics"] = jax.tree.map(np.abs, params["statistics"])
    return muzero.Agent(config, spec, Weights(params, params, np.float32(1)))


def test_a_batch_and_the_pure_policy_act_as_single_calls_do(cartpole_run):
    agent, legal = cartpole_run.agent, np.array([[1, 1]] * 4 + [[1, 0], [0, 1]])
    singles = [agent.act(*pair) for pair in zip(OBSERVATIONS, legal, strict=True)]
    assert agent.act_batch(OBSERVATIONS, legal).tolist() == singles and singles[4:] == [0, 1]
    action, policy, value = jax.jit(agent.policy)(KEY, OBSERVATIONS, legal)
    assert action.tolist() == singles and value.shape == (6,)
    np.testing.assert_allclose(policy[4:], legal[4:], atol=1e-6)


def test_the_policy_plays_whole_games_inside_scan():
    agent, game = muzero.load("pretrained:tic_tac_toe-muzero"), pgx.make("tic_tac_toe")

    def move(state, key):
        action = agent.policy(key, state.observation, state.legal_action_mask).action
        state = jax.vmap(game.step)(state, action)
        return state, state.rewards

    start = jax.vmap(game.init)(jax.random.split(KEY, 2))
    end, rewards = jax.lax.scan(move, start, jax.random.split(KEY, 9))
    assert end.terminated.all() and not rewards.any()  # Perfect play draws.


def test_an_agent_with_the_rules_takes_a_batch_of_states():
    uct, game = muzero.load("uct", env="tic_tac_toe").with_simulations(40), pgx.make("tic_tac_toe")
    states = jax.vmap(game.init)(jax.random.split(KEY, 2))
    for moves in ([0, 3], [3, 0], [1, 4], [4, 1]):
        states = jax.jit(jax.vmap(game.step))(states, jnp.array(moves))
    assert uct.act_batch(states.observation, state=states).tolist() == [2, 5]
    policy = jax.jit(lambda states: uct.policy(KEY, states.observation, state=states).action)
    assert policy(states).tolist() == [2, 5]


def test_inference_gives_what_the_search_is_built_on(cartpole_run):
    agent = cartpole_run.agent
    tree, first = agent.tree(OBSERVATIONS[0]), agent.initial_inference(OBSERVATIONS[:1])
    step = agent.recurrent_inference(first.latent, tree.action[1:2])
    found = (
        first.value,
        jax.nn.softmax(first.policy_logits)[:, tree.action[1]],
        *step[1:3],
        step.value,
    )
    expected = tree.raw_value[0], tree.prior[1], tree.reward[1], tree.discount[1], tree.raw_value[1]
    np.testing.assert_allclose(np.concatenate(found), expected, rtol=1e-4, atol=1e-4)
    with pytest.raises(muzero.InputError, match="from 0 to 1"):
        agent.recurrent_inference(first.latent, [2])


def test_no_simulations_follow_the_prior_and_a_temperature_draws_from_it():
    agent = untrained(muzero.EnvSpec(describe(gym.spaces.Box(-1, 1, (4,))), 3, first_action=5))
    logits, greedy = agent.initial_inference(OBSERVATIONS).policy_logits, agent.with_simulations(0)
    assert greedy.act_batch(OBSERVATIONS).tolist() == (logits.argmax(-1) + 5).tolist()
    draws = greedy.with_search(play_temperature=20).act_batch(np.tile(OBSERVATIONS[0], (4000, 1)))
    np.testing.assert_allclose(
        np.bincount(draws - 5) / 4000, jax.nn.softmax(logits[0] / 20), atol=0.03
    )
    with pytest.raises(muzero.InputError, match="gives no tree"):
        greedy.tree(OBSERVATIONS[0])


def test_a_temperature_draws_from_the_searchs_policy(cartpole_run):
    agent, same = cartpole_run.agent.with_search(play_temperature=1), np.zeros((2000, 4))
    action, policy, _ = jax.device_get(agent.policy(KEY, same))
    assert 0.05 < policy[0, 1] < 0.95 and action.mean() == pytest.approx(policy[0, 1], abs=0.04)
    assert pickle.loads(pickle.dumps(agent)).algorithm.play_temperature == 1


def test_a_batch_keeps_a_history_for_each_environment():
    agent = untrained(muzero.EnvSpec(describe(gym.spaces.Box(-9, 9, (1,))), 2), history=2)
    agent.choose = lambda turn: seen.append(turn.observation.tolist()) or np.zeros(2, int)
    seen = []
    agent.act_batch([[1], [2]])
    agent.reset([False, True])
    agent.act_batch([[3], [4]])
    agent.act_batch([[5], [6]])
    assert seen == [[[1, 1], [2, 2]], [[1, 3], [4, 4]], [[3, 5], [4, 6]]]
    assert read_observations(agent.spec, [[[3], [5]]], 2).tolist() == [[3, 5]]
    with pytest.raises(muzero.InputError, match="remembers 2 environments"):
        agent.act([1])


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.MultiDiscrete([3, 2], start=[-1, 5]),
        gym.spaces.Box(0, 255, (2, 6, 6), np.uint8),
        gym.spaces.Dict(
            a=gym.spaces.Discrete(3, start=2), b=gym.spaces.Box(0, 255, (4, 4), np.uint8)
        ),
        gym.spaces.Tuple([gym.spaces.MultiBinary(2), gym.spaces.Box(0, 1, (2, 2))]),
    ],
)
def test_traced_observations_are_encoded_as_others_are(space):
    spec, batch = (
        muzero.EnvSpec(describe(space), 2),
        gym.vector.utils.batch_space(space, 3).sample(),
    )
    found = jax.jit(lambda batch: read_observations(spec, batch))(batch)
    np.testing.assert_array_equal(found, read_observations(spec, batch), strict=True)


@pytest.mark.parametrize(
    "space",
    [
        gym.spaces.Box(np.array([0.0, -8]), np.array([1.0, 0]), dtype=float),
        gym.spaces.Dict(a=gym.spaces.Discrete(3, start=2), b=gym.spaces.MultiBinary(2)),
    ],
)
def test_encoding_actions_undoes_decoding_them(space):
    vectors = describe_actions(space)["vectors"]
    actions = vectors.uniform(np.random.default_rng(0).random((5, len(vectors.low))))
    np.testing.assert_allclose(vectors.encode(vectors.decode(actions), 5), actions, atol=1e-6)


@pytest.mark.parametrize(
    ("observations", "legal", "message"),
    [
        (OBSERVATIONS[0], None, "a first axis"),
        (OBSERVATIONS[:0], None, "one or more rows"),
        (OBSERVATIONS * np.nan, None, "NaN"),
        (OBSERVATIONS, np.ones((5, 2)), "each of the 6"),
        (OBSERVATIONS, np.eye(6, 2), "one or more true"),
    ],
)
def test_a_bad_batch_is_explained(cartpole_run, observations, legal, message):
    with pytest.raises(muzero.InputError, match=message):
        cartpole_run.agent.act_batch(observations, legal)


def test_budgets_that_share_one_search_choose_the_moves_of_their_own():
    agent = muzero.load("pretrained:tic_tac_toe-muzero").with_search(rule="puct")
    rng, boards = np.random.default_rng(0), np.zeros((64, 3, 3, 2), bool)
    boards[..., 0] = rng.random((64, 3, 3)) < 0.2
    boards[..., 1] = ~boards[..., 0] & (rng.random((64, 3, 3)) < 0.25)
    turn = muzero.Turn(boards, ~boards.any(-1).reshape(64, 9), None)
    few, many = (agent.with_simulations(count) for count in (3, 40))
    expected = few.choose(turn), many.choose(turn)
    with lowerings() as counts:
        found = few.with_room(64).choose(turn), many.with_room(64).choose(turn)
    np.testing.assert_array_equal(found, expected)
    assert (expected[0] != expected[1]).any() and counts["jit(plan)"] == 1
