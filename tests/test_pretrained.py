import pickle
from pathlib import Path

import jax
import pettingzoo
import pgx
import pytest

import muzero
from muzero import pretrained
from muzero.evaluation.episodes import episode_returns
from muzero.evaluation.exhaustive import results_against_all_replies
from muzero.evaluation.positions import find_mistakes, read_positions
from muzero_envs.make import make_host_envs
from muzero_envs.pgx_env import make_pgx

POSITIONS = Path(__file__).parent.parent / "experiments/positions/connect_four.txt"


@pytest.mark.parametrize(
    "name",
    [
        "tic_tac_toe-muzero",
        "connect_four-muzero",
        "connect_four-alphazero",
        "minatar_breakout-muzero",
    ],
)
def test_each_is_small_and_names_its_command(name):
    folder = pretrained.agents()[f"pretrained:{name}"]
    assert sum(file.stat().st_size for file in folder.iterdir()) <= 2_000_000
    assert "muzero train" in (folder / "config.yaml").read_text("utf-8").partition("\n")[0]


@pytest.mark.parametrize("seat", [0, 1])
def test_tic_tac_toe_is_never_lost(seat):
    agent = muzero.load("pretrained:tic_tac_toe-muzero")
    results = results_against_all_replies(agent, make_pgx("tic_tac_toe"), seat)
    assert results.min() == 0 and results.max() == 1


def test_the_breakout_agent_clears_bricks():
    agent = muzero.load("pretrained:minatar_breakout-muzero")
    envs = make_host_envs("minatar-breakout", 8, episode_limit=200)
    assert episode_returns(agent.choose, envs, 8, seed=0).mean() > 10  # Random play scores under 1.


def test_the_walk_finds_the_losses_of_random_play():
    random = muzero.load("random", env="tic_tac_toe")
    assert results_against_all_replies(random, make_pgx("tic_tac_toe"), 1).min() == -1


def test_act_takes_a_pettingzoo_observation_as_it_comes():
    game = pettingzoo.make("aec", "classic/tictactoe_v3")
    game.reset()
    for action in (0, 4, 1):
        game.step(action)
    assert muzero.load("pretrained:tic_tac_toe-muzero").act(game.last()[0]) == 2


def test_an_agent_without_the_rules_takes_the_legal_moves_from_a_state():
    game, random = pgx.make("tic_tac_toe"), muzero.load("random", env="tic_tac_toe")
    state = jax.jit(game.step)(game.init(jax.random.key(0)), 4)
    assert {random.act(state.observation, state=state) for _ in range(99)} == {*range(9)} - {4}


def test_alphazero_acts_from_a_pgx_state():
    agent, game = muzero.load("pretrained:connect_four-alphazero"), pgx.make("connect_four")
    state, step = game.init(jax.random.key(0)), jax.jit(game.step)
    for action in (6, 0, 6, 0, 6):
        state = step(state, action)
    assert agent.act(state.observation, state=state) == 6
    assert agent.act(state.observation, legal=[0, 1, 0, 0, 0, 0, 0], state=state) == 1
    with pytest.raises(muzero.InputError, match="game is over"):
        agent.act(state.observation, state=step(step(state, 1), 6))
    with pytest.raises(muzero.InputError, match="pgx state of one game"):
        agent.act(state.observation, state=pgx.make("tic_tac_toe").init(jax.random.key(0)))


@pytest.mark.parametrize("name", ["connect_four-muzero", "connect_four-alphazero"])
def test_connect_four_agents_play_well(name):
    agent, positions = muzero.load(f"pretrained:{name}"), read_positions(POSITIONS, 7)[::8]
    assert find_mistakes(agent.choose, make_pgx("connect_four"), positions).mean() < 0.25


def test_an_agent_that_has_acted_can_be_sent_to_another_process():
    agent = muzero.load("pretrained:tic_tac_toe-muzero")
    board = pgx.make("tic_tac_toe").init(jax.random.key(0)).observation
    move = agent.act(board)
    assert pickle.loads(pickle.dumps(agent)).act(board) == move
