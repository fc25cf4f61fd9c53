import gymnasium as gym
import numpy as np
import pytest

import muzero
from muzero.evaluation.episodes import episode_returns
from muzero_envs.gymnasium_env import vectorise
from muzero_envs.make import make_host_envs
from muzero_envs.probes import TakeAway


class Lasts:
    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, length):
        self.length = length

    def reset(self, *, seed=None, options=None):
        self.left = self.length
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, 1.0, self.left == 0, False, {}


def test_short_episodes_are_not_favoured():
    envs = vectorise([Lasts(1), Lasts(10)], None)
    returns = episode_returns(lambda turn: np.zeros(2, int), envs, episodes=4, seed=0)
    assert sorted(returns) == [1, 1, 10, 10] and returns.mean() == 5.5
    assert len(episode_returns(lambda turn: np.zeros(2, int), envs, episodes=5, seed=0)) == 5


def test_in_a_game_the_policy_takes_both_seats_and_a_loss_counts_against_it():
    # With one stone, whoever opens wins.
    envs = make_host_envs(lambda: TakeAway(1), 3)
    returns = episode_returns(lambda turn: np.zeros(3, int), envs, episodes=12, seed=0)
    assert sorted(returns) == [-1] * 6 + [1] * 6


def test_an_agent_of_a_factory_is_scored_from_python():
    agent = muzero.load("random", env=lambda: Lasts(3))
    assert muzero.evaluate(agent, lambda: Lasts(3), episodes=200).tolist() == [3] * 200
    with pytest.raises(muzero.InputError, match="Pass it again as env="):
        muzero.evaluate(agent)
    with pytest.raises(muzero.InputError, match="episodes must be"):
        muzero.evaluate(agent, episodes=0)
