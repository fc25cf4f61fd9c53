"""Real Atari, through ale-py's threaded vector environment."""

from typing import Any

import gymnasium as gym
import numpy as np

from muzero_envs.base import Batch, EnvSpec, HostEnv, Outcome, Turn
from muzero_envs.errors import InputError, nearest
from muzero_envs.gymnasium_env import spread_seed
from muzero_envs.settings import AtariConfig
from muzero_envs.spaces import Space

_SCREEN = {"img_height": 210, "img_width": 160, "grayscale": False}


class AtariEnv(HostEnv):
    """Observations are single frames, the brighter of the last two. Rewards are unclipped."""

    steps_in_background = True

    def __init__(self, env_id: str, num_envs: int, protocol: AtariConfig, renders: bool = False):
        size = protocol.screen_size
        options = {
            "img_height": size,
            "img_width": size,
            "grayscale": protocol.grayscale,
            "frameskip": protocol.frame_skip,
            "noop_max": protocol.noop_max,
            "max_num_frames_per_episode": protocol.max_frames,
            "full_action_space": protocol.full_action_space,
            "use_fire_reset": protocol.fire_reset,
        }
        self._games = _make(env_id, num_envs, protocol.sticky_actions, options)
        # ALE hands out no full screen, so a twin with the same seed and actions draws the game.
        self._twin = (
            _make(env_id, 1, protocol.sticky_actions, options | _SCREEN) if renders else None
        )
        space = Space("array", (size, size) if protocol.grayscale else (size, size, 3), "uint8")
        self.spec = EnvSpec(space, int(self._games.single_action_space.n))
        self.num_envs = num_envs
        self._life_loss_terminal = protocol.life_loss_terminal
        self._has_begun = False
        self._screen: np.ndarray | None = None

    def reset(self, seed: int) -> Turn:
        self._finish()
        frames, info = self._games.reset(seed=spread_seed(seed))
        self._lives = info["lives"].copy()
        if self._twin is not None:
            self._screen = self._twin.reset(seed=spread_seed(seed))[0][0, 0]
        return self._turn(frames)

    def begin_step(self, action: Batch) -> None:
        self._games.send(np.asarray(action, np.int32))
        self._has_begun = True

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        if not self._has_begun:
            self.begin_step(action)
        frames, reward, terminated, truncated, info = self._finish()
        if self._twin is not None:
            self._screen = self._twin.step(np.asarray(action[:1], np.int32))[0][0, 0]
        turn, ended = self._turn(frames), terminated | truncated
        following = turn.observation
        if ended.any():
            following = following.copy()
            following[ended] = self._turn(info["final_obs"]).observation[ended]
        lost_life = (info["lives"] < self._lives) & ~ended & self._life_loss_terminal
        self._lives = info["lives"].copy()
        outcome = Outcome(
            reward.astype(np.float32),
            terminated | lost_life,
            truncated.copy(),
            following,
            turn.player,
            np.ones(self.num_envs, bool),
            lost_life,
        )
        return outcome, turn

    def render(self) -> np.ndarray | None:
        return self._screen

    def close(self) -> None:
        self._finish()
        self._games.close()

    def _finish(self) -> Any:
        has_begun, self._has_begun = self._has_begun, False
        return self._games.recv() if has_begun else None

    def _turn(self, frames: np.ndarray) -> Turn:
        observation = self.spec.observations.encode(frames[:, 0], (self.num_envs,))
        legal = np.ones((self.num_envs, self.spec.num_actions), bool)
        return Turn(observation, legal, np.zeros(self.num_envs, np.int32))


def _make(env_id: str, num_envs: int, sticky: float | None, options: dict[str, Any]) -> Any:
    try:
        from ale_py import ALEInterface, LoggerMode
        from ale_py.vector_env import AtariVectorEnv
    except ImportError as error:
        raise InputError(f"'{env_id}' needs ale-py: install muzero[atari].") from error
    ALEInterface.setLoggerMode(LoggerMode.Error)
    name = env_id.removeprefix("ale_py:")
    if name not in gym.registry:
        raise InputError(f"Unknown environment '{env_id}'. {nearest(name, gym.registry)}")
    registered = gym.spec(name).kwargs
    sticky = registered["repeat_action_probability"] if sticky is None else sticky
    return AtariVectorEnv(
        registered["game"],
        num_envs,
        repeat_action_probability=sticky,
        autoreset_mode=gym.vector.AutoresetMode.SAME_STEP,
        stack_num=1,
        maxpool=options["frameskip"] > 1,
        reward_clipping=False,
        **options,
    )
