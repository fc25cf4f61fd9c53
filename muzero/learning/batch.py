"""Turns sampled windows into the inputs and targets of a K-step unroll."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero.config.schema import TargetConfig
from muzero.learning.replay import Windows
from muzero.learning.targets import n_step_targets, signed_discounts
from muzero.models.learned import on_all_steps


class Batch(NamedTuple):
    """Step k is the state after k actions. All fields are `[B, K + 1, ...]` unless noted."""

    observations: Array
    actions: Array  # [B, K]; random once the episode has ended.
    rewards: Array  # [B, K]; 0 once the episode has terminated.
    signs: Array  # [B, K] of the discounts: -1 if the turn passed, 0 after termination, else 1.
    values: Array  # For the player to move; 0 once the episode has terminated.
    policies: Array
    known: Array  # The value, and the reward that leads here, are known: not past a truncation.
    observed: Array  # The observation belongs to this episode.
    searched: Array  # The agent searched here, so there is a policy.
    weights: Array  # [B] each window's importance weight; 0 if it cannot be used.


def make_batch(
    windows: Windows,
    weights: Array,
    random_actions: Array,
    value_of: Callable[[Array], Array],
    config: TargetConfig,
    discount: float,
    ageing: float = 0.0,
) -> Batch:
    """Computes targets for the first K + 1 rows of each window.

    Args:
        windows: each has K + n + 1 rows.
        weights: `[B]`; a window with 0 is masked out whole.
        random_actions: `[B, K]`, so that the model learns that no action leaves an ended episode.
        value_of: the target network, from observations `[M, ...]` to values `[M]`.
        config: the unroll K, the horizon n, λ, and where bootstrap values come from.
        discount: γ.
        ageing: the steps that a horizon loses for each row of age. Old actions are off-policy.
    """
    rows, read = windows.rows, windows.read
    steps = jnp.arange(config.unroll + 1)
    rewards, terminated, truncated = (
        read(x)[:, :-1] for x in (rows.reward, rows.terminated, rows.truncated)
    )
    players = read(rows.player)

    # How many of the window's actions belong to its first episode, and how that episode ends.
    ended = terminated | truncated
    moves = jnp.where(ended, jnp.arange(1, windows.length), windows.length).min(-1, keepdims=True)
    absorbs = (terminated & (jnp.arange(1, windows.length) == moves)).any(-1, keepdims=True)

    lost = jnp.minimum(windows.age[:, None] * ageing, config.n - 1).astype(jnp.int32)
    horizon = config.n - lost
    values = _bootstrap_values(windows, moves, horizon, value_of, config)
    returns = n_step_targets(
        rewards,
        values,
        discount=discount,
        n=config.n,
        terminated=terminated,
        truncated=truncated,
        final_values=signed_discounts(1.0, players) * values[:, 1:],
        players=players,
        td_lambda=config.td_lambda,
        horizons=horizon[:, 0] if ageing else None,
    )
    searched = steps < moves
    signs = signed_discounts(1.0, players[:, : config.unroll + 1])
    is_final = (steps == moves) & ~absorbs
    unrolled = slice(config.unroll + 1)
    usable = weights[:, None] > 0
    return Batch(
        observations=windows.observations(steps),
        actions=jax.vmap(jax.vmap(jnp.where))(
            searched[:, :-1], read(rows.action, steps[:-1]), random_actions
        ),
        rewards=jnp.where(searched[:, :-1], rewards[:, : config.unroll], 0.0),
        signs=jnp.where((searched | is_final)[:, 1:], signs, 0.0),
        values=jnp.where(
            searched, returns[:, unrolled], jnp.where(is_final, values[:, unrolled], 0.0)
        ),
        policies=read(rows.policy, steps),
        known=(searched | is_final | absorbs) & usable,
        observed=(searched | is_final) & usable,
        searched=searched & usable,
        weights=weights.astype(jnp.float32),
    )


def _bootstrap_values(
    windows: Windows,
    moves: Array,
    horizon: Array,
    value_of: Callable[[Array], Array],
    config: TargetConfig,
) -> Array:
    """`[B, K + n + 1]` values, right wherever a target of the first episode reads them."""
    if config.bootstrap == "search":
        return windows.read(windows.rows.value)

    def evaluate(steps: Array) -> Array:
        return on_all_steps(value_of, windows.observations(steps))

    rows = jnp.arange(windows.length)
    if config.td_lambda < 1:
        return evaluate(rows)
    # With λ = 1 step k reads one value: a horizon on, or at the final row if that comes first.
    values = evaluate(jnp.minimum(jnp.arange(config.unroll + 1) + horizon, moves))
    return jnp.take_along_axis(values, jnp.clip(rows - horizon, 0, config.unroll), 1)
