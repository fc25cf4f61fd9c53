"""pgx's board games and MinAtar games."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import pgx
from jax import Array

from muzero_envs.base import EnvSpec, PureEnv, Turn
from muzero_envs.spaces import Space


class PgxEnv(PureEnv):
    """The state is pgx's, paired with the id that pgx gave at random to the opening player."""

    def __init__(self, game: pgx.Env):
        self._game = game
        state = jax.eval_shape(game.init, jax.random.key(0))
        is_binary = state.observation.dtype == bool
        observations = Space("array", state.observation.shape, "bool" if is_binary else "float32")
        self.spec = EnvSpec(
            observations, len(state.legal_action_mask), num_players=game.num_players
        )

    def reset(self, key: Array) -> tuple[Any, Turn]:
        game = self._game.init(key)
        return (game, game.current_player), self._turn(game, game.current_player)

    def step(self, state: Any, action: Array, key: Array) -> tuple[Any, Turn, Array, Array]:
        before, opener = state
        game = self._game.step(before, action, key)
        reward = game.rewards[before.current_player]
        return (game, opener), self._turn(game, opener), reward, game.terminated

    def _turn(self, game: pgx.State, opener: Array) -> Turn:
        space = self.spec.observations
        observation = game.observation.astype(space.dtype).reshape(space.encoded_shape)
        player = (game.current_player != opener).astype(jnp.int32)
        return Turn(observation, game.legal_action_mask, player)


@functools.cache
def make_pgx(env_id: str) -> PgxEnv:
    """One instance for each id, so that compiled functions are shared."""
    return PgxEnv(pgx.make(env_id))
