"""What a position is worth: by a network, by rollouts, or by AlphaGo's mix of the two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.models.bitboards import connect_four_rollouts
from muzero.models.learned import LearnedModel
from muzero.models.simulated import Evaluation, Evaluator, play
from muzero.networks.networks import Params
from muzero.search import noise
from muzero_envs.base import DEFAULT_EPISODE_LIMIT, Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.pgx_env import has_standard_rules
from muzero_envs.pure import random_action

RolloutPolicy = Callable[[Turn], Array]
"""Logits `[B, A]` for a batch of turns. Illegal moves are masked afterwards."""


@dataclass(frozen=True)
class ByNetwork:
    learned: LearnedModel

    def __call__(self, params: Params, key: Array, turn: Turn, over: Array) -> Evaluation:
        root = self.learned.root(params, turn.observation)
        return Evaluation(root.prior_logits, root.value)


class _Rollouts(NamedTuple):
    length: Array
    turn: Turn
    total: Array
    weight: Array  # The product of the signed discounts so far.
    moves: Array | None


@dataclass(frozen=True)
class ByRollout:
    """A uniform prior, and the mean return of `count` games played to their ends."""

    simulator: Simulator
    discount: float
    policy: RolloutPolicy | ByNetwork | None = None
    """None plays each legal move equally often, and `ByNetwork` follows its prior."""
    count: int = 1
    lists_moves: bool = False

    def __call__(self, params: Params, key: Array, turn: Turn, over: Array) -> Evaluation:
        logits = jnp.zeros(turn.legal.shape, jnp.float32)
        turn, over = jax.tree.map(lambda x: jnp.repeat(x, self.count, 0), (turn, over))
        if self.policy is None and has_standard_rules(self.simulator, "connect_four"):
            _, returns, moves = connect_four_rollouts(key, turn.observation, over, self.discount)
        else:
            _, _, returns, _, moves = self._play_out(params, key, turn, over)
        value = returns.reshape(-1, self.count).mean(-1)
        return Evaluation(logits, value, moves if self.lists_moves else None)

    def _play_out(self, params: Params, key: Array, turn: Turn, over: Array) -> _Rollouts:
        def carried(turn: Turn) -> Turn:
            return turn._replace(observation=None) if self.policy is None else turn

        def goes_on(rollouts: _Rollouts) -> Array:
            return rollouts.weight.any() & (rollouts.length < DEFAULT_EPISODE_LIMIT)

        def move(rollouts: _Rollouts) -> _Rollouts:
            length, turn, total, weight, moves = rollouts
            draw = noise.uniform(key, over.shape, stream=length)
            action = random_action(self._odds(params, turn), draw)
            seeds = noise.random_words(key, (len(over), 2), stream=~length)
            turn, reward, discount = play(
                self.simulator, turn.state, turn.player, action, self.discount, seeds
            )
            total += jnp.where(weight == 0, 0.0, weight * reward)
            if moves is not None:
                is_first = (jnp.arange(moves.shape[1]) == action[:, None]) & (moves == 0)
                moves = jnp.where(is_first, jnp.sign(weight).astype(jnp.int8)[:, None], moves)
            return _Rollouts(length + 1, carried(turn), total, weight * discount, moves)

        weight = jnp.where(over, 0.0, 1.0).astype(jnp.float32)
        moves = jnp.zeros(turn.legal.shape, jnp.int8) if self.lists_moves else None
        start = _Rollouts(jnp.int32(0), carried(turn), jnp.zeros_like(weight), weight, moves)
        return lax.while_loop(goes_on, move, start)

    def _odds(self, params: Params, turn: Turn) -> Array:
        if self.policy is None:
            return turn.legal
        if isinstance(self.policy, ByNetwork):
            logits: Any = self.policy.learned.root(params, turn.observation).prior_logits
        else:
            logits = self.policy(turn)
        if jnp.shape(logits) != turn.legal.shape:
            raise InputError(
                f"The rollout policy must give logits {turn.legal.shape}, not {jnp.shape(logits)}."
            )
        # Made finite, so that a policy which rules out every legal move still plays one.
        return jax.nn.softmax(jnp.nan_to_num(logits.astype(jnp.float32)), where=turn.legal)


@dataclass(frozen=True)
class Mixed:
    """The network's prior, and V = (1 - λ)·v + λ·z of its value and the rollouts' return."""

    network: Evaluator
    rollouts: Evaluator
    rollout_weight: float

    def __call__(self, params: Params, key: Array, turn: Turn, over: Array) -> Evaluation:
        logits, value, _ = self.network(params, key, turn, over)
        _, outcome, moves = self.rollouts(params, key, turn, over)
        return Evaluation(logits, value + self.rollout_weight * (outcome - value), moves)
