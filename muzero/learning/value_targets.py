"""Value targets: what a target is shown of replay, and the n-step target that is the default."""

from dataclasses import dataclass
from typing import Protocol

import jax.numpy as jnp
from jax import Array
from mctx import RootFnOutput

from muzero.config.schema import Config
from muzero.learning.replay import Windows
from muzero.learning.targets import n_step_targets, signed_discounts
from muzero.models.learned import LearnedModel, on_all_steps
from muzero.networks.networks import Params


@dataclass(frozen=True)
class Window:
    """B stretches of replay, each of T = K + n moves and the T + 1 states around them.

    A stretch may run on into later episodes. Only its first counts, which `in_episode` marks. What
    is not read costs nothing.
    """

    rows: Windows
    model: LearnedModel
    params: Params
    target_params: Params
    progress: Array | float  # From 0 to 1 over the run.

    @property
    def actions(self) -> Array:
        """`[B, T, ...]`"""
        return self.rows.read("action")[:, :-1]

    @property
    def rewards(self) -> Array:
        """`[B, T]` for the player who moved."""
        return self.rows.read("reward")[:, :-1]

    @property
    def terminated(self) -> Array:
        """`[B, T]`"""
        return self.rows.read("terminated")[:, :-1]

    @property
    def truncated(self) -> Array:
        """`[B, T]`. The state after a truncation is the episode's true last one."""
        return self.rows.read("truncated")[:, :-1]

    @property
    def players(self) -> Array:
        """`[B, T + 1]` who is to move."""
        return self.rows.read("player")

    @property
    def discounts(self) -> Array:
        """`[B, T]` 0 at termination, -γ where the turn passes, and γ otherwise."""
        return jnp.where(self.terminated, 0.0, signed_discounts(self.model.discount, self.players))

    @property
    def moves(self) -> Array:
        """`[B, 1]` how many moves belong to the first episode; T + 1 if it outlasts the stretch."""
        length, ended = self.rows.length, self.terminated | self.truncated
        return jnp.where(ended, jnp.arange(1, length), length).min(-1, keepdims=True)

    @property
    def in_episode(self) -> Array:
        """`[B, T]` true for the moves of the first episode."""
        return jnp.arange(self.rows.length - 1) < self.moves

    @property
    def search_values(self) -> Array:
        """`[B, T + 1]` the planner's stored values, for the player to move."""
        return self.rows.read("value")

    @property
    def search_policies(self) -> Array:
        """`[B, T + 1, A]` the planner's stored policy targets, which Reanalyse renews."""
        return self.rows.read("policy")

    @property
    def action_probabilities(self) -> Array:
        """`[B, T]` μ(a | s), with which the acting planner chose each action. It never changes."""
        return self.rows.read("probability")[:, :-1]

    @property
    def age(self) -> Array:
        """`[B]` how many rows the environment has added to replay since the stretch began."""
        return self.rows.age

    def observations(self, steps: Array | None = None) -> Array:
        """`[B, S, ...]` what the agent saw in the states `steps` `[S]` or `[B, S]`, or in all."""
        return self.rows.observations(jnp.arange(self.rows.length) if steps is None else steps)

    def network(self, steps: Array | None = None) -> RootFnOutput:
        """The current network's `prior_logits` `[B, S, A]` and `value` `[B, S]` in those states."""
        return on_all_steps(lambda x: self.model.root(self.params, x), self.observations(steps))

    def target_network(self, steps: Array | None = None) -> RootFnOutput:
        """As `network`, with the slowly moving copy of its weights."""
        params = self.target_params
        return on_all_steps(lambda x: self.model.root(params, x), self.observations(steps))


class ValueTarget(Protocol):
    def __call__(self, window: Window) -> Array:
        """Targets `[B, K + 1]` or longer, for the player to move in each of the first states.

        In the state that follows a truncation, the target is that state's bootstrap value. Later
        states, and those after a termination, may have any target. No gradient passes through.
        """


@dataclass(frozen=True)
class NStep:
    """The n-step λ-return of `muzero.n_step_targets`."""

    n: int
    td_lambda: float = 1.0
    bootstrap: str = "target_network"  # Or "search", for the stored search values.
    ageing: float = (
        0.0  # The steps that n loses for each row of age, as old actions are off-policy.
    )

    @classmethod
    def from_config(cls, config: Config) -> "NStep":
        targets = config.targets
        span = targets.off_policy_correction * min(config.env_steps, config.replay.capacity)
        return cls(targets.n, targets.td_lambda, targets.bootstrap, span and config.num_envs / span)

    def __call__(self, window: Window) -> Array:
        lost = jnp.minimum(window.age[:, None] * self.ageing, self.n - 1).astype(jnp.int32)
        horizon, players = self.n - lost, window.players
        values = self._bootstrap_values(window, horizon)
        returns = n_step_targets(
            window.rewards,
            values,
            discount=window.model.discount,
            n=self.n,
            terminated=window.terminated,
            truncated=window.truncated,
            final_values=signed_discounts(1.0, players) * values[:, 1:],
            players=players,
            td_lambda=self.td_lambda,
            horizons=horizon[:, 0] if self.ageing else None,
        )
        return jnp.where(window.in_episode, returns, values[:, :-1])

    def _bootstrap_values(self, window: Window, horizon: Array) -> Array:
        """`[B, T + 1]` values, right wherever a target of the first K + 1 states reads them."""
        if self.bootstrap == "search":
            return window.search_values
        if self.td_lambda < 1:
            return window.target_network().value
        # With λ = 1 step k reads one value: a horizon on, or in the last state if that comes first.
        last, states = window.model.unroll_steps, jnp.arange(window.rows.length)
        read = jnp.minimum(jnp.arange(last + 1) + horizon, jnp.minimum(window.moves, states[-1]))
        values = window.target_network(read).value
        return jnp.take_along_axis(values, jnp.clip(states - horizon, 0, last), 1)
