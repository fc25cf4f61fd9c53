"""The model of AlphaZero and UCT: the true rules, and an evaluator for each position reached."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.config import Config
from muzero.models.base import Model
from muzero.models.learned import LearnedModel
from muzero.networks.networks import Params
from muzero.search import noise
from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.pure import checked_step


class Evaluation(NamedTuple):
    logits: Array  # [B, A]
    value: Array  # [B] for the player to move.
    moves: Array | None = None  # [B, A] 1 or -1: that player or the other first played it.


class Evaluator(Protocol):
    def __call__(self, params: Params, key: Array, turn: Turn, over: Array) -> Evaluation:
        """Of B turns with their states. It is ignored where the game is `over` `[B]`."""


class Position(NamedTuple):
    """A node's embedding."""

    state: Any
    player: Array
    moves: Array | None  # Of the rollout from here, for RAVE.


@dataclass(frozen=True)
class SimulatedModel(Model):
    """Steps the simulator, and tries only legal moves at every node."""

    simulator: Simulator
    evaluate: Evaluator
    discount: float
    learned: LearnedModel | None = None  # The network that `evaluate` asks, if any.
    knows_rules = True

    @property
    def spec(self) -> EnvSpec:
        return self.simulator.spec

    def check(self, config: Config) -> None:
        super().check(config)
        if config.history > 1 or config.replay.reanalyse:
            raise InputError(
                f"{config.algorithm} searches from a game's true state, which neither history nor "
                "replay holds. Set history=1 and replay.reanalyse=0."
            )

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        turn = jax.vmap(self.simulator.turn)(state)._replace(state=state)
        going = jnp.zeros(len(observation), bool)
        logits, value, moves = self.evaluate(params, jax.random.key(0), turn, going)
        position = Position(state, turn.player, moves)
        return RootFnOutput(prior_logits=logits, value=value, embedding=position)

    def step(
        self, params: Params, key: Array, action: Array, embedding: Position
    ) -> tuple[RecurrentFnOutput, Position]:
        state, mover, _ = embedding
        seeds = noise.random_words(key, (len(action), 2), stream=0)
        turn, reward, discount = play(self.simulator, state, mover, action, self.discount, seeds)
        return self._arrive(params, key, turn, reward, discount)

    def _arrive(
        self, params: Params, key: Array, turn: Turn, reward: Array, discount: Array
    ) -> tuple[RecurrentFnOutput, Position]:
        over = discount == 0
        logits, value, moves = self.evaluate(params, key, turn, over)
        output = RecurrentFnOutput(
            reward=reward,
            discount=discount,
            prior_logits=jnp.where(turn.legal, logits, -jnp.inf),
            value=jnp.where(over, 0.0, value),
        )
        return output, Position(turn.state, turn.player, moves)


def play(
    simulator: Simulator, state: Any, mover: Array, action: Array, discount: float, seeds: Array
) -> tuple[Turn, Array, Array]:
    """The next turns with their states, the movers' rewards and the signed discounts, all `[B]`.

    `seeds` `[B, 2]` are the keys' words. They are hashes, so the real game never has the same.
    """
    keys = jax.random.wrap_key_data(seeds * simulator.is_stochastic, impl="threefry2x32")
    step = jax.vmap(functools.partial(checked_step, simulator))
    state, turn, reward, terminated = step(state, action.astype(jnp.int32), keys)
    signed = jnp.where(terminated, 0.0, jnp.where(turn.player == mover, discount, -discount))
    return turn._replace(state=state), reward.astype(jnp.float32), signed.astype(jnp.float32)
