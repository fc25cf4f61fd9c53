"""Turns sampled windows into the inputs and targets of a K-step unroll."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero.learning.value_targets import Window
from muzero_envs.errors import InputError


class Batch(NamedTuple):
    """Step k is the state after k actions. All fields are `[B, K + 1, ...]` unless noted."""

    observations: Array
    actions: Array  # [B, K]; random once the episode has ended.
    rewards: Array  # [B, K]; 0 once the episode has terminated.
    signs: Array  # [B, K] of the discounts: -1 if the turn passed, 0 after termination, else 1.
    values: Array  # For the player to move; 0 once the episode has terminated.
    policies: Array
    known: Array  # The value mask, and that of the reward that leads here: not past a truncation.
    observed: Array  # The observation mask: it belongs to this episode.
    searched: Array  # The policy mask: the agent searched here.
    weights: Array  # [B] each window's importance weight; 0 if it cannot be used.


def make_batch(window: Window, targets: Array, weights: Array, random_actions: Array) -> Batch:
    """The first K + 1 states of each window, masked where its first episode has ended.

    Args:
        window: B stretches of replay.
        targets: `[B, K + 1]` or longer, from a `ValueTarget`.
        weights: `[B]`; a window with 0 is masked out whole.
        random_actions: `[B, K]`, so that the model learns that no action leaves an ended episode.
    """
    last, shape = random_actions.shape[1], jnp.shape(targets)
    if len(shape) != 2 or shape[0] != len(weights) or shape[1] <= last:
        raise InputError(
            f"The value target must give one number for each window and step, "
            f"{(len(weights), last + 1)} or longer, but gave {shape}."
        )
    steps, moves, usable = jnp.arange(last + 1), window.moves, weights[:, None] > 0
    absorbs = (window.terminated & window.in_episode).any(-1, keepdims=True)
    searched = steps < moves
    observed = searched | ((steps == moves) & ~absorbs)
    actions = window.rows.read("action", steps[:-1])
    return Batch(
        observations=window.observations(steps),
        actions=jax.vmap(jax.vmap(jnp.where))(searched[:, :-1], actions, random_actions),
        rewards=jnp.where(searched[:, :-1], window.rewards[:, :last], 0.0),
        signs=jnp.where(observed[:, 1:], jnp.sign(window.discounts[:, :last]), 0).astype(
            jnp.float32
        ),
        values=jnp.where(observed & usable, targets[:, : last + 1], 0).astype(jnp.float32),
        policies=window.rows.read("policy", steps),
        known=(observed | absorbs) & usable,
        observed=observed & usable,
        searched=searched & usable,
        weights=weights.astype(jnp.float32),
    )
