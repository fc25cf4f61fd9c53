"""Whole runs on probe problems, whose right answers are known."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import TINY, Cue

import muzero
from muzero_envs.probes import EndlessReward, ExtraTurn, TakeAway

QUICK = {
    "num_envs": 16,
    "env_steps": 3200,
    "replay.batch_size": 32,
    "replay.capacity": 4000,
    "optimizer.learning_rate": 0.01,
}


def train(env, tmp_path, **changes):
    config = muzero.make_config(TINY, QUICK, changes)
    return muzero.train(config, env=env, out=tmp_path, progress=False).agent


def values(agent, observations):
    return np.asarray(jax.jit(agent.algorithm.learned.root)(agent.params, observations).value)


@pytest.mark.parametrize(
    ("algorithm", "backend"),
    [("gumbel_muzero", "native"), ("gumbel_muzero", "mctx"), ("muzero", "mctx")],
)
def test_an_environment_with_only_reset_and_step(tmp_path, algorithm, backend):
    train(Cue, tmp_path, algorithm=algorithm, search={"backend": backend})
    agent = muzero.load(tmp_path)
    agent.reset()
    assert [agent.act(cue) for cue in (5, 6, 7)] == [-1, 0, 1]
    assert type(agent.act(5)) is int
    assert agent.act(5, legal=[False, False, True]) == 1


@pytest.mark.parametrize("bootstrap", ["target_network", "search"])
def test_a_time_limit_is_not_taken_for_the_end(tmp_path, bootstrap):
    targets = {"bootstrap": bootstrap, "update_rate": 0.2}
    replay = {"capacity": 320}  # Stored search values improve only as replay turns over.
    settings = dict(discount=0.9, max_episode_steps=5, env_steps=8000)
    agent = train(EndlessReward, tmp_path, **settings, targets=targets, replay=replay)
    # Taking the limit as terminal would keep it under 4.1.
    assert values(agent, np.ones((1, 1), np.float32)) == pytest.approx(10, abs=0.5)


@pytest.mark.parametrize(
    ("algorithm", "search"),
    [
        ("gumbel_muzero", {"halving": "rounds", "form": "sweep"}),
        ("muzero", {"q_range": "tree", "temperature": 0.3}),
    ],
)
def test_self_play_learns_who_wins(tmp_path, algorithm, search):
    agent = train(
        TakeAway,
        tmp_path,
        algorithm=algorithm,
        search=search | {"simulations": 12},
        discount=1,
        opening_moves=4,
        env_steps=6400,
        network={"max_return": 1, "width": 32},
    )
    stones = np.eye(8, dtype=bool)
    assert [agent.act(stones[left]) + 1 for left in (2, 4, 5, 7)] == [2, 1, 2, 1]
    np.testing.assert_allclose(values(agent, stones[1:]), [1, 1, -1, 1, 1, -1, 1], atol=0.4)


@pytest.mark.parametrize("algorithm", ["gumbel_muzero", "alphazero", "gumbel_alphazero"])
def test_a_second_move_in_a_row_keeps_its_sign(tmp_path, algorithm):
    settings = dict(discount=1, env_steps=6400, network={"max_return": 1, "width": 32})
    search = {"simulations": 12, "temperature": 0.3}
    train(ExtraTurn, tmp_path, algorithm=algorithm, search=search, **settings)
    agent, stones = muzero.load(tmp_path, env=ExtraTurn), np.eye(8, dtype=bool)
    assert [agent.act(stones[left], state=(left, 1)) + 1 for left in (2, 5, 6)] == [2, 1, 2]
    np.testing.assert_allclose(values(agent, stones[1:]), [1, 1, -1, -1, 1, 1, -1], atol=0.4)

    if algorithm == "gumbel_muzero":
        model = agent.algorithm.model
        latent = model.root(agent.params, stones[[5, 5, 2]]).embedding
        imagined, _ = model.step(agent.params, None, np.array([0, 1, 1]), latent)
        np.testing.assert_allclose(imagined.discount, [-1, 1, 0], atol=0.15)
    else:
        assert "dynamics" not in agent.params["params"]
        with pytest.raises(muzero.InputError, match="state="):
            agent.act(stones[5])
        with pytest.raises(muzero.InputError, match="env="):
            muzero.load(tmp_path)


def test_a_model_that_assumes_alternation_refuses_a_second_move_in_a_row(tmp_path):
    with pytest.raises(muzero.TrainingError, match="second move in a row, which loss.turn=0"):
        train(ExtraTurn, tmp_path, loss={"turn": 0})


@pytest.mark.usefixtures("optimised")
def test_muzero_learns_pettingzoos_own_tic_tac_toe(tmp_path):
    settings = "env_steps=2e4 num_envs=32 replay.batch_size=64 network.width=64 evaluation.count=1"
    run = muzero.train(
        "tic_tac_toe", settings.split(), env="classic/tictactoe_v3", out=tmp_path, progress=False
    )
    assert run.summary["eval_return"] > 0.6  # Against random play, from both seats; 0 is chance.


@pytest.mark.usefixtures("optimised")
def test_the_cartpole_preset_solves_cartpole_at_any_scale_of_reward(tmp_path):
    def scaled():
        return gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda reward: reward / 1000)

    run = muzero.train("cartpole", env=scaled, out=tmp_path, progress=False)
    assert run.summary["eval_return"] >= 0.475


class Gamble(EndlessReward):
    """One step. Action 0 pays 0. Action 1 pays 2, or -300 one time in 50, so it is worth -4.04."""

    def step(self, state, action, key):
        reward = action * jnp.where(jax.random.uniform(key) < 0.02, -300.0, 2.0)
        return *self.reset(key), reward, jnp.bool_(True)


@pytest.mark.usefixtures("optimised")
def test_a_gamble_is_worth_its_mean_return(tmp_path):
    settings = {"env_steps": 40_000, "num_envs": 64, "replay.ratio": 3, "evaluation.count": 1}
    sizes = {"network.width": 16, "search.simulations": 2, "targets": {"unroll": 1, "n": 1}}
    agent = muzero.train(
        Gamble, settings | sizes | {"optimizer.learning_rate": 0.01}, out=tmp_path, progress=False
    ).agent
    tree = agent.tree(np.ones(1))
    assert tree.q[(tree.parent == 0) & (tree.action == 1)] == pytest.approx(-4.04, abs=2.5)
    assert agent.act(np.ones(1)) == 0
