"""n-step value targets: the one function that users and the learner both call."""

import functools
import numbers
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero_envs.errors import InputError


def n_step_targets(
    rewards: Any,
    values: Any,
    *,
    discount: float | Array,
    n: int,
    terminated: Any = None,
    truncated: Any = None,
    final_values: Any = None,
    players: Any = None,
    td_lambda: float | Array = 1.0,
    horizons: Any = None,
) -> Array:
    """The target for each step t, from the viewpoint of the player who moves at t.

        z_t = G_t(n),   G_t(n) = r_t + d_t·((1 - λ)·v_{t+1} + λ·G_{t+1}(n - 1)),   G_t(0) = v_t

    With λ = 1 and one player that is Σ_{i<n} γⁱ·r_{t+i} + γⁿ·v_{t+n}. The discount d_t is 0 at
    termination, -γ when the turn passes and γ otherwise. No sum crosses the end of an episode, so
    the data may hold several. The horizon shortens at the end of the data.

    Args:
        rewards: `[..., T]` what followed each action, for the player who moved.
        values: `[..., T + 1]` each state's value, for the player to move in it.
        discount: γ.
        n: how many rewards to add before bootstrapping. Static under `jit`.
        terminated: `[..., T]` true where action t ended the episode. It wins over `truncated`.
        truncated: `[..., T]` true where the episode was cut after action t.
        final_values: `[..., T]`, required with `truncated` and read only there: the value of the
            true final observation, for the player who moved at t.
        players: `[..., T + 1]` who is to move in each state, in a two-player zero-sum game.
        td_lambda: λ.
        horizons: `[...]` each trajectory's own n, which is clipped to lie from 1 to n.

    Returns:
        `[..., T]` the targets.
    """
    if isinstance(n, bool) or not isinstance(n, numbers.Integral) or n < 1:
        raise InputError(f"n must be a whole number of at least 1, and static under jit; got {n}.")
    for name, number in (("discount", discount), ("td_lambda", td_lambda)):
        if isinstance(number, numbers.Real) and not 0 <= float(number) <= 1:
            raise InputError(f"{name} must lie between 0 and 1, got {number}.")
    if truncated is not None and final_values is None:
        raise InputError("truncated needs final_values: the true final observation's value.")
    if not isinstance(players, jax.core.Tracer | None):
        ids = np.sort(np.atleast_1d(players))
        if ((ids[..., 1:] != ids[..., :-1]).sum(-1) > 1).any():
            raise InputError("Games have one or two players, but players names more.")
        players = np.atleast_1d(players) != ids[..., :1]  # Any two names will do.

    rewards = jnp.asarray(rewards)
    if rewards.ndim == 0:
        raise InputError("rewards must have a time axis.")
    steps, states = rewards.shape, (*rewards.shape[:-1], rewards.shape[-1] + 1)

    def checked(name: str, array: Any, shape: tuple[int, ...]) -> Any:
        array = np.zeros(shape, bool) if array is None else jnp.asarray(array)
        if array.shape != shape:
            raise InputError(
                f"With rewards of shape {steps}, {name} must be {shape}, not {array.shape}."
            )
        return array

    return _targets(
        rewards,
        checked("values", values, states),
        checked("terminated", terminated, steps),
        checked("truncated", truncated, steps),
        checked("final_values", final_values, steps),
        checked("players", players, states),
        n if horizons is None else checked("horizons", horizons, steps[:-1]).astype(int)[..., None],
        discount,
        td_lambda,
        n=min(int(n), steps[-1]),
    )


def signed_discounts(discount: float | Array, players: Array) -> Array:
    """`[..., T]` -γ where the turn passes and γ otherwise, from players `[..., T + 1]`."""
    return jnp.where(players[..., 1:] == players[..., :-1], discount, -discount)


@functools.partial(jax.jit, static_argnames="n")
def _targets(
    rewards: Array,
    values: Array,
    terminated: Array,
    truncated: Array,
    final_values: Array,
    players: Array,
    horizons: Array,
    discount: Array,
    td_lambda: Array,
    n: int,
) -> Array:
    """Each step is a map G ↦ offset + slope·G. Doubling composes n of them in log₂ n passes."""
    dtype = jnp.result_type(rewards, values, jnp.float32)
    rewards, values = rewards.astype(dtype), values.astype(dtype)
    length = rewards.shape[-1]
    terminated, ended = terminated != 0, (terminated != 0) | (truncated != 0)
    discounts = signed_discounts(discount, players)

    def scaled(factor: Array, x: Array) -> Array:
        return jnp.where(factor == 0, 0, factor * x)  # What lies past an end may be anything.

    def later(x: Array, steps: int) -> Array:
        return jnp.pad(x[..., steps:], [(0, 0)] * (x.ndim - 1) + [(0, min(steps, length))])

    at_end = jnp.where(terminated, 0, discount * final_values)
    targets = rewards + jnp.where(ended, at_end, scaled(discounts, values[..., 1:]))
    stops = ended | (jnp.arange(length) == length - 1)
    offset = jnp.where(
        stops, targets, rewards + scaled(discounts * (1 - td_lambda), values[..., 1:])
    )
    slope = jnp.where(stops, 0, discounts * td_lambda)

    # `targets` looks one step ahead, and (offset, slope) puts `span` more steps in front of it.
    span = 1
    while span < n:
        longer = offset + scaled(slope, later(targets, span))
        targets = jnp.where((jnp.clip(horizons, 1, n) - 1) & span, longer, targets)
        offset, slope = offset + scaled(slope, later(offset, span)), slope * later(slope, span)
        span *= 2
    return targets.astype(dtype)
