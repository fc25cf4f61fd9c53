"""Gymnasium environments, single or vectorised, behind the host interface."""

import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import SyncVectorEnv, VectorEnv

from muzero_envs.base import Batch, HostEnv, Outcome, Turn
from muzero_envs.copies import Copies
from muzero_envs.errors import InputError
from muzero_envs.reading import read
from muzero_envs.settings import UNDECLARED, Reading
from muzero_envs.stepping import Step, Stepper, member
from muzero_envs.vector_env import Vector
from muzero_envs.watch import Watch


class GymnasiumEnv(HostEnv):
    """Encodes what the environments show. Several of these may take turns with one `Stepper`."""

    def __init__(self, envs: VectorEnv | Stepper, reading: Reading = UNDECLARED):
        self.stepper = stepper = envs if isinstance(envs, Stepper) else stepper_for(envs)
        self.num_envs, self.default_limit = stepper.num_envs, stepper.default_limit
        stepper.attributes = []
        self.spec, self._masks, self._seats = read(stepper, reading)
        self._attributes = stepper.attributes
        self._watch = Watch(stepper, self.spec, self._masks, reading)
        self._has_warned = False
        self._waiting: np.ndarray | None = None
        stepper.users.append(self)

    @property
    def is_interrupted(self) -> bool:
        return self.stepper.users[-1] is not self

    def reset(self, seed: int) -> Turn:
        stepper = self.stepper
        stepper.users.remove(self)
        stepper.users.append(self)
        stepper.attributes, self._seed = self._attributes, spread_seed(seed)
        self._shown, self._waiting = stepper.reset(self._seed), None
        self._starts = np.ones(self.num_envs, bool)
        return self._turn(self._seats.start(self._shown.facts))

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        if self.is_interrupted:
            return self._start_again()
        step = self.stepper.step(self.spec.env_action(action))
        self._shown, self._waiting = step.shown, step.waiting if step.endings else None
        self._starts = step.starts
        next_player, player = self._seats.advance(step)
        turn = self._turn(player)
        following = turn.observation
        if step.endings:
            following = following.copy()
            for row in step.endings:
                following[row] = self._last_observation(step, row)
        outcome = Outcome(
            step.reward, step.terminated, step.truncated, following, next_player, step.happened
        )
        return outcome, turn

    def shows_misfit(self) -> bool:
        """Whether the first environment's latest observation lies outside its declared space."""
        if self._waiting is not None and self._waiting[0]:
            return False
        observation = member(self._shown.observation, 0)
        space = self.stepper.observation_space
        return not space.contains(np.asarray(observation) if space.shape == () else observation)

    def render(self) -> np.ndarray | None:
        try:
            frame = self.stepper.render()
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"Drawing needs muzero[video]: {error}") from error
        return None if frame is None else np.asarray(frame)

    def close(self) -> None:
        users = self.stepper.users
        if self not in users:
            return
        # An adapter that was playing leaves its place taken, so that the others start again.
        users[users.index(self)] = None
        if not any(users):
            users.clear()
            self.stepper.close()

    def _turn(self, player: np.ndarray) -> Turn:
        shown, waiting = self._shown, self._waiting
        observation = self.spec.observations.encode(shown.observation, (self.num_envs,), waiting)
        legal = self._masks.read(shown.facts, waiting)
        if self._watch.turns_left and (waiting is None or not waiting[0]):
            self._watch.see(member(shown.observation, 0))
        return Turn(observation, legal, player)

    def _last_observation(self, step: Step, row: int) -> np.ndarray:
        """Nothing is learned from a terminal observation, so it may be anything."""
        space, observation = self.spec.observations, step.endings[row].observation
        try:
            return space.encode(observation)
        except InputError:
            if step.terminated[row]:
                return np.zeros(space.encoded_shape, space.dtype)
        nearest = space.encode(observation, clips=np.True_)
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(
                "The last observation of a truncated episode lies outside the observation space. "
                "Value targets bootstrap from the nearest one inside it.",
                stacklevel=1,
            )
        return nearest

    def _start_again(self) -> tuple[Outcome, Turn]:
        """A step that only resets, because others have played in these environments meanwhile."""
        truncated = ~self._starts
        turn, no = self.reset(self._seed), np.zeros(self.num_envs, bool)
        reward = np.zeros(self.num_envs, np.float32)
        return Outcome(reward, no, truncated, turn.observation, turn.player, happened=no), turn


def spread_seed(seed: int) -> int:
    """Vector environments seed number i with seed + i, so close seeds would share episodes."""
    return int(np.random.SeedSequence(seed).generate_state(1)[0] >> 2)


def stepper_for(envs: VectorEnv) -> Stepper:
    """A plain `SyncVectorEnv` adds nothing to its environments, so they are stepped directly."""
    return (
        Copies(envs.envs, None, default_limit=None) if type(envs) is SyncVectorEnv else Vector(envs)
    )


def vectorise(envs: Sequence[Any], episode_limit: int | None) -> GymnasiumEnv:
    """Steps single environments together. Each needs only its two spaces, `reset` and `step`."""
    return GymnasiumEnv(Copies(envs, episode_limit))
