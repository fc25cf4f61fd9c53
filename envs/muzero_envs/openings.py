"""Random opening moves, without which self-play never sees most positions."""

import dataclasses

import numpy as np

from muzero_envs.base import Batch, HostEnv, HostWrapper, Outcome, Turn
from muzero_envs.errors import InputError
from muzero_envs.pure import PureBatch, random_action


def with_openings(envs: HostEnv | PureBatch, most_moves: int) -> HostEnv | PureBatch:
    """Each episode starts after a random number of random moves, from none to `most_moves`."""
    if most_moves and envs.spec.vectors is not None:
        raise InputError("opening_moves needs Discrete actions. Set it to 0.")
    if isinstance(envs, PureBatch):
        return dataclasses.replace(envs, opening_moves=most_moves)
    return _HostOpenings(envs, most_moves) if most_moves else envs


class _HostOpenings(HostWrapper):
    """Overrules the first actions of each episode, and reports them as not having happened."""

    def __init__(self, envs: HostEnv, most_moves: int):
        super().__init__(envs)
        self._most_moves = most_moves

    def reset(self, seed: int) -> Turn:
        self._rng = np.random.default_rng([seed, 3])
        self._left, self._turn = self._lengths(), self._envs.reset(seed)
        return self._turn

    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        opens = self._left > 0
        drawn = random_action(self._turn.legal, self._rng.random(self.num_envs))
        outcome, self._turn = self._envs.step(np.where(opens, drawn, action))
        ended = outcome.terminated | outcome.truncated
        self._left = np.where(ended, self._lengths(), self._left - (opens & outcome.happened))
        return outcome._replace(happened=outcome.happened & ~opens), self._turn

    def _lengths(self) -> np.ndarray:
        return self._rng.integers(self._most_moves + 1, size=self.num_envs)
