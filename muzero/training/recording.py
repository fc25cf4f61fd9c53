"""Turns what happened in the environments into rows of replay, and a report for the host."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.algorithms.base import Algorithm
from muzero.config.schema import Config, ReplayConfig
from muzero.learning.learner import Weights
from muzero.learning.replay import Replay, Row
from muzero.models.learned import on_all_steps
from muzero.planning import UNSOUND_PLAN, TreeSearch
from muzero.search.planners import Plan
from muzero_envs.base import EnvSpec, Outcome, Turn, faults_of


class Transitions(NamedTuple):
    """Fields are `[T, E, ...]`. Where `outcome.happened` is false, they are padding."""

    turn: Turn
    plan: Plan
    outcome: Outcome


class Report(NamedTuple):
    """What the host needs to know about T steps. Fields are `[T, E]`."""

    reward: Array  # For the player who opened the game.
    ended: Array
    happened: Array
    faults: dict[str, Array]  # By description, where it holds.


def blank_row(algorithm: Algorithm, spec: EnvSpec, config: ReplayConfig) -> Row:
    flag, integer, real = np.zeros((), bool), np.zeros((), np.int32), np.zeros((), np.float32)
    observation = np.zeros(spec.observations.encoded_shape, spec.observations.dtype)
    policy = np.zeros(algorithm.model.policy_shape, np.float32)
    legal = np.zeros(spec.num_actions, bool) if config.reanalyse else None
    priority = real if config.priority_exponent else None
    fields: Any = (observation, integer, spec.blank_action, real, flag, flag, flag, policy, real)
    return Row(*fields)._replace(probability=real, legal=legal, priority=priority)


@dataclass(frozen=True)
class Recorder:
    algorithm: Algorithm
    config: Config
    spec: EnvSpec

    def shapes(self, *axes: int) -> Transitions:
        """The shapes of transitions with these leading axes."""
        row = blank_row(self.algorithm, self.spec, self.config.replay)
        seen = np.zeros(self.algorithm.learned.input_shape, self.spec.observations.dtype)
        legal, flag = np.zeros(self.spec.num_actions, bool), row.final
        example = Transitions(
            Turn(seen, legal, row.player),
            Plan(row.action, row.policy, row.value, None, row.probability),
            Outcome(row.reward, flag, flag, seen, row.player, flag),
        )
        return jax.tree.map(lambda x: jax.ShapeDtypeStruct((*axes, *x.shape), x.dtype), example)

    @property
    def keeps_final_values(self) -> bool:
        """Whether targets read the stored value of a truncated episode's last observation."""
        return self.config.targets.bootstrap == "search"

    def final_values(self, weights: Weights, observations: Array) -> Array:
        """The network's values of observations `[T, E, ...]`, on which no search has run."""
        model = self.algorithm.learned
        return on_all_steps(lambda seen: model.root(weights.params, seen).value, observations)

    def record(
        self, replay: Replay, weights: Weights, steps: Transitions, final_values: Array | None
    ) -> tuple[Replay, Report]:
        """Appends the steps. `final_values` `[T, E]` are read only where one was truncated."""
        turn, plan, outcome = steps
        truncated = outcome.truncated & ~outcome.terminated
        no = jnp.zeros_like(truncated)
        config, limit = self.config, self.config.reward_clip
        acted = Row(
            observation=self._newest(turn.observation),
            player=turn.player,
            action=plan.action,
            reward=jnp.clip(outcome.reward, -limit, limit) if limit else outcome.reward,
            terminated=outcome.terminated,
            truncated=truncated,
            final=no,
            policy=plan.policy,
            value=self.algorithm.stored_value(weights, plan),
            probability=plan.probability,
            legal=turn.legal if config.replay.reanalyse else None,
            priority=jnp.full(no.shape, jnp.inf) if config.replay.priority_exponent else None,
        )
        final = self._final_rows(outcome.observation, outcome.player, final_values)

        def interleave(first: Array, second: Array) -> Array:
            return lax.collapse(jnp.stack([first, second], axis=1), 0, 2).swapaxes(0, 1)

        keep = interleave(outcome.happened, outcome.happened & truncated)
        replay = replay.append(jax.tree.map(interleave, acted, final), keep)

        faults = faults_of(self.spec, turn, outcome)
        if self.algorithm.learned.assumes_alternation:
            stays = (outcome.player == turn.player) & ~outcome.terminated & outcome.happened
            faults["a second move in a row, which loss.turn=0 rules out,"] = stays
        if not isinstance(self.algorithm.planner, TreeSearch):
            is_sound = ~functools.reduce(
                jnp.logical_or, faults.values()
            )  # Or it is no planner's fault.
            faults[UNSOUND_PLAN] = jnp.isnan(plan.probability) & is_sound
        reward = jnp.where(turn.player == 0, outcome.reward, -outcome.reward)
        return replay, Report(reward, outcome.game_over, outcome.happened, faults)

    def cut(self, replay: Replay, weights: Weights, turn: Turn) -> Replay:
        """Truncates each episode that is under way. Its last observation is `turn`'s."""
        rows, env = replay.rows, jnp.arange(len(replay.size))
        newest = env, replay.slot_at(env, jnp.zeros_like(env))
        is_under_way = ~(rows.terminated[newest] | rows.final[newest])
        replay = replay.with_rows(truncated=rows.truncated.at[newest].set(is_under_way))
        seen = turn.observation[:, None]
        values = self.final_values(weights, seen) if self.keeps_final_values else None
        final = self._final_rows(seen, turn.player[:, None], values)
        return replay.append(final, is_under_way[:, None])

    def _final_rows(self, observation: Array, player: Array, value: Array | None) -> Row:
        """Rows that hold only an episode's last observation. They have the two axes of `player`."""
        blank = blank_row(self.algorithm, self.spec, self.config.replay)
        rows = jax.tree.map(lambda x: jnp.zeros((*player.shape, *x.shape), x.dtype), blank)
        return rows._replace(
            observation=self._newest(observation),
            player=player,
            final=~rows.final,
            value=rows.value if value is None else value,
            legal=jax.tree.map(jnp.ones_like, rows.legal),
        )

    def _newest(self, stack: Array) -> Array:
        return stack[..., -(stack.shape[-1] // self.config.history) :]
