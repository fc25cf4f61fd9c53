"""The returns of whole episodes. In a two-player game the opponent moves at random."""

from collections.abc import Callable

import numpy as np

from muzero_envs.base import HostEnv, Outcome, Turn
from muzero_envs.errors import TrainingError
from muzero_envs.pure import random_action

Policy = Callable[[Turn], np.ndarray]
"""Chooses actions `[E]`, counted from 0."""


def episode_returns(
    policy: Policy,
    envs: HostEnv,
    episodes: int,
    seed: int,
    watch: Callable[[Outcome], None] | None = None,
) -> np.ndarray:
    """`[episodes]` undiscounted returns. The policy takes the two seats equally often.

    Each environment plays a fixed share, because the first episodes to finish are the short ones.
    `watch` is called after each step.
    """
    index = np.arange(envs.num_envs)
    left = (episodes + index[::-1]) // envs.num_envs
    seat = index % envs.spec.num_players
    running = np.zeros(envs.num_envs)
    returns: list[float] = []
    rng = np.random.default_rng(seed)
    turn = envs.reset(seed)
    while left.any():
        ours, draws = turn.player == seat, rng.random(envs.num_envs)
        action = policy(turn)
        if not ours.all():
            action = np.where(ours, action, random_action(turn.legal, draws))
        is_sound = envs.spec.observations.is_finite(turn.observation) & turn.legal.any(-1)
        outcome, turn = envs.step(action)
        if (outcome.happened & ~(is_sound & np.isfinite(outcome.reward))).any():
            raise TrainingError(
                "In evaluation, the environment gave NaN, infinity or a mask with no legal action."
            )
        if watch is not None:
            watch(outcome)
        running += np.where(ours, outcome.reward, -outcome.reward)
        ended = outcome.game_over
        returns.extend(running[ended & (left > 0)])
        left = np.maximum(left - ended, 0)
        running[ended] = 0
        seat = (seat + ended) % envs.spec.num_players
    return np.array(returns)
