"""Settings and environments for runs that take a second or two."""

import gymnasium as gym
import numpy as np

TINY = {
    "env_steps": 400,
    "num_envs": 4,
    "network": {"width": 16, "channels": 4, "bins": 21, "max_return": 500},
    "search": {"simulations": 4},
    "targets": {"unroll": 2, "n": 3},
    "replay": {"batch_size": 16, "ratio": 4, "capacity": 256},
    "evaluation": {"count": 2, "episodes": 4},
}


class Cue:
    """Has only spaces, `reset` and `step`. The action that matches the cue pays 1, and ends it."""

    observation_space = gym.spaces.Discrete(3, start=5)
    action_space = gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.cue = int(self.rng.integers(5, 8))
        return self.cue, {}

    def step(self, action):
        assert action in (-1, 0, 1)
        return self.cue, float(action == self.cue - 6), True, False, {}
