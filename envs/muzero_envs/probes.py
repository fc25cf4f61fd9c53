"""Tiny problems whose true values are known. They find faults that a real task would hide."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from muzero_envs.base import EnvSpec, PureEnv, Simulator, Turn
from muzero_envs.spaces import Space


class EndlessReward(PureEnv):
    """Every step pays 1 and looks the same, so the value is 1 / (1 - γ) under any time limit."""

    spec = EnvSpec(Space("array", (1,)), num_actions=2)

    def reset(self, key: Array) -> tuple[Any, Turn]:
        return (), Turn(jnp.ones(1, jnp.float32), jnp.ones(2, bool), jnp.int32(0))

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Turn, Array, Array]:
        return *self.reset(key), jnp.float32(1), jnp.bool_(False)


class TakeAway(Simulator):
    """Two players take one or two of `stones`, and whoever takes the last one wins.

    The player to move loses exactly when the number left is a multiple of three.
    """

    def __init__(self, stones: int = 7):
        self._stones = stones
        self.spec = EnvSpec(Space("array", (stones + 1,), "bool"), num_actions=2, num_players=2)

    def reset(self, key: Array) -> tuple[Any, Turn]:
        state = jnp.int32(self._stones), jnp.int32(0)
        return state, self.turn(state)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Turn, Array, Array]:
        left = state[0] - action.astype(jnp.int32) - 1
        state = left, jnp.where(self._moves_again(left), state[1], 1 - state[1])
        return state, self.turn(state), jnp.float32(left == 0), left == 0

    def turn(self, state: Any) -> Turn:
        left, player = state
        return Turn(jnp.arange(self._stones + 1) == left, jnp.arange(2) < left, player)

    def _moves_again(self, left: Array) -> Array:
        return jnp.bool_(False)


class ExtraTurn(TakeAway):
    """`TakeAway`, except that whoever leaves exactly three stones moves again.

    The player to move loses with 3, 4, 7, 10, ... left. With five left the winning move takes one
    stone; an agent that assumes alternating turns takes two, and must then move again and lose.
    """

    def _moves_again(self, left: Array) -> Array:
        return left == 3


class Coin(Simulator):
    """Action 0 pays 0.6 and ends. Action 1 shows a coin, and naming it next pays 1.

    The gamble is worth 1 to a plan that can react, and 0.5 to one that fixes both moves at once.
    """

    spec = EnvSpec(Space("array", (3,), "bool"), num_actions=2)
    is_stochastic = True

    def reset(self, key: Array) -> tuple[Any, Turn]:
        return jnp.int32(2), self.turn(jnp.int32(2))

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Turn, Array, Array]:
        """The states 0 and 1 show the coin, and 2 is the start."""
        tosses = (state == 2) & (action == 1)
        reward = jnp.where(state == 2, 0.6 * ~tosses, action == state).astype(jnp.float32)
        state = jnp.where(tosses, jax.random.bernoulli(key), state).astype(jnp.int32)
        return state, self.turn(state), reward, ~tosses

    def turn(self, state: Any) -> Turn:
        return Turn(jnp.arange(3) == state, jnp.ones(2, bool), jnp.int32(0))
