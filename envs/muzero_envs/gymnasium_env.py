"""Gymnasium environments, in any of the three autoreset modes."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from muzero_envs.actions import describe_actions
from muzero_envs.base import DEFAULT_EPISODE_LIMIT, Batch, EnvSpec, HostEnv, Outcome, Turn
from muzero_envs.errors import EnvironmentFault, InputError
from muzero_envs.seats import Seats
from muzero_envs.spaces import describe


class GymnasiumEnv(HostEnv):
    def __init__(self, envs: VectorEnv):
        actions = describe_actions(envs.single_action_space)
        observations = describe(envs.single_observation_space)
        self._envs = envs
        # Only a first `info` tells whether this is a game for two.
        self._seats = Seats(self._call(envs.reset, seed=0)[1], envs.num_envs)
        self.spec = EnvSpec(observations, num_players=self._seats.count, **actions)
        self.num_envs = envs.num_envs
        if type(envs) is SyncVectorEnv:
            # Its SAME_STEP loses the final observation of an environment that reuses one array.
            envs.autoreset_mode = AutoresetMode.DISABLED
        mode = getattr(envs, "autoreset_mode", envs.metadata.get("autoreset_mode", "NextStep"))
        self._mode = AutoresetMode(mode)
        self._ended = np.zeros(self.num_envs, bool)

    def reset(self, seed: int) -> Turn:
        observation, info = self._call(self._envs.reset, seed=spread_seed(seed))
        self._ended = np.zeros(self.num_envs, bool)
        player = self._seats.read(info, ~self._ended)
        return Turn(self._encode(observation), self._legal(observation, info), player)

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        action = self.spec.own_action(action)
        observation, reward, terminated, truncated, info = self._call(self._envs.step, action)
        legal = self._legal(observation, info)
        observation = following = self._encode(observation)
        terminated, truncated = np.array(terminated, bool), np.array(truncated, bool)
        reward = np.array(reward, np.float32)
        ended = terminated | truncated
        happened = ~self._ended
        is_same_step = self._mode is AutoresetMode.SAME_STEP
        waiting = self._seats.read(info.get("final_info", {}), over=terminated)
        player = self._seats.read(info, ended if is_same_step else self._ended, terminated)
        next_player = np.where(ended & is_same_step, waiting, player)

        if self._mode is AutoresetMode.NEXT_STEP:
            self._ended = ended
        elif is_same_step and ended.any():
            following = observation.copy()
            for i in np.flatnonzero(ended):
                following[i] = self.spec.observations.encode(info["final_obs"][i])
        elif ended.any():
            restarted, info = self._call(self._envs.reset, options={"reset_mask": ended})
            observation = self._encode(restarted)
            legal = np.where(ended[:, None], self._legal(restarted, info), legal)
            player = self._seats.read(info, ended, terminated)

        outcome = Outcome(reward, terminated, truncated, following, next_player, happened)
        return outcome, Turn(observation, legal, player)

    def render(self) -> np.ndarray | None:
        if self._envs.render_mode != "rgb_array":
            return None
        try:
            frames: Any = self._envs.render()
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"Drawing needs muzero[video]: {error}") from error
        return np.asarray(frames[0])

    def close(self) -> None:
        self._envs.close()

    def _call(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        except InputError:
            raise
        except Exception as error:  # The user's own code may raise anything.
            cause = f"The environment's {method.__name__} raised {type(error).__name__}: {error}"
            workers = self._envs.unwrapped
            if isinstance(workers, AsyncVectorEnv):
                if (
                    isinstance(error, EOFError | ConnectionError)
                    and None not in workers.parent_pipes
                ):
                    cause = "A worker process of the environments has died"
                # Its own `close` would wait for the failed worker's answer.
                for process in workers.processes:
                    process.kill()
                workers.closed = True
            raise EnvironmentFault(f"{cause.rstrip('.')}.") from error

    def _encode(self, observation: Any) -> np.ndarray:
        return self.spec.observations.encode(observation, (self.num_envs,))

    def _legal(self, observation: Any, info: dict[str, Any]) -> np.ndarray:
        shape = (self.num_envs, self.spec.num_actions)
        if "action_mask" not in info and "action_mask" in self.spec.observations.keys:
            info = observation
        if "action_mask" not in info:
            return np.ones(shape, bool)
        if self.spec.vectors is not None:
            raise InputError("An action_mask needs Discrete actions.")
        given = info.get("_action_mask", np.ones(self.num_envs, bool))
        legal = np.ones(shape, bool)
        masks = np.stack(info["action_mask"][given]) != 0
        if masks.shape[1:] != shape[1:]:
            raise InputError(f"The action_mask has shape {masks.shape[1:]}, not {shape[1:]}.")
        legal[given] = masks
        return legal


def spread_seed(seed: int) -> int:
    """Vector environments seed number i with seed + i, so close seeds would share episodes."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 2)


def vectorise(envs: Sequence[Any], episode_limit: int | None) -> GymnasiumEnv:
    """Steps single environments together. Each needs only its two spaces, `reset` and `step`."""

    def limited(env: Any) -> gym.Env:
        env = env if isinstance(env, gym.Env) else _Plain(env)
        own_limit = _time_limit(env)
        if own_limit and episode_limit is None:
            return env
        if own_limit and episode_limit and own_limit < episode_limit:
            raise InputError(
                f"max_episode_steps={episode_limit} cannot raise the environment's own limit of "
                f"{own_limit}. Set it where the environment is made."
            )
        return gym.wrappers.TimeLimit(env, episode_limit or DEFAULT_EPISODE_LIMIT)

    makers = [functools.partial(limited, env) for env in envs]
    return GymnasiumEnv(SyncVectorEnv(makers, copy=False))


def _time_limit(env: gym.Env) -> int | None:
    if isinstance(env, gym.wrappers.TimeLimit):
        return env._max_episode_steps
    return _time_limit(env.env) if isinstance(env, gym.Wrapper) else None


class _Plain(gym.Env):
    """Makes a `gym.Env` of an object that only looks like one."""

    def __init__(self, env: Any):
        for name in ("observation_space", "action_space", "reset", "step"):
            if not hasattr(env, name):
                raise InputError(f"The environment {type(env).__name__} has no '{name}'.")
            setattr(self, name, getattr(env, name))
