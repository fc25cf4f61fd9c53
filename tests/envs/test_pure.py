import jax
import numpy as np
import pgx

from muzero_envs import catalogue
from muzero_envs.make import make_envs, make_host_envs
from muzero_envs.openings import with_openings
from muzero_envs.probes import TakeAway
from muzero_envs.pure import random_action


def test_the_catalogue_covers_pgx():
    listed = {*catalogue.PGX_GAMES, *catalogue.REFUSED_GAMES}
    assert listed == {*pgx.available_envs(), "bridge_bidding"}


def test_the_winner_gets_the_reward_and_the_game_restarts():
    envs = make_host_envs("tic_tac_toe", 16)
    turn = envs.reset(0)
    for ply, action in enumerate([0, 3, 1, 4, 2]):
        assert (turn.player == ply % 2).all()  # Whichever id pgx gave the opener.
        outcome, turn = envs.step(np.full(16, action))
    assert (outcome.reward == 1).all() and outcome.terminated.all() and not outcome.truncated.any()
    assert (outcome.observation.sum((1, 2, 3)) == 5).all()
    assert not turn.observation.any() and turn.legal.all() and (turn.player == 0).all()


def test_the_time_limit_truncates_and_keeps_the_final_observation():
    envs = make_host_envs(TakeAway, 1, episode_limit=2)
    envs.reset(0)
    steps = [envs.step(np.array([0])) for _ in range(4)]
    assert [bool(outcome.truncated[0]) for outcome, _ in steps] == [False, True] * 2
    assert [outcome.observation.argmax() for outcome, _ in steps] == [6, 5] * 2
    assert [turn.observation.argmax() for _, turn in steps] == [6, 7] * 2


def test_openings_vary_in_length_and_never_finish_the_game():
    envs = with_openings(make_envs("tic_tac_toe", 500), 9)
    batch, turn = jax.jit(envs.reset)(jax.random.key(0))
    stones = np.asarray(turn.observation.sum((1, 2, 3)))
    assert set(stones) == set(range(9))
    assert not batch.states.game.terminated.any()
    np.testing.assert_array_equal(turn.player, stones % 2)
    np.testing.assert_array_equal(turn.legal.sum(-1), 9 - stones)


def test_random_actions_are_uniform_over_the_legal_ones():
    legal = np.tile([False, True, False, True, True], (300, 1))
    actions = random_action(legal, np.arange(300) / 300 + 1e-6)
    assert np.bincount(actions).tolist() == [0, 100, 0, 100, 100]
