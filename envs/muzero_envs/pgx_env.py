"""pgx's board games and MinAtar games."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from muzero_envs.base import EnvSpec, PureEnv, Simulator, Turn
from muzero_envs.catalogue import CHANCE_GAMES, MINATAR_GAMES
from muzero_envs.errors import InputError
from muzero_envs.spaces import Space
from muzero_envs.symmetries import board_symmetries

if TYPE_CHECKING:
    import pgx


class PgxState(NamedTuple):
    game: "pgx.State"  # Without its observation, which a search would copy into every node.
    opener: Array  # The id that pgx gave at random to player 0.


def _in_32_bits(function: Callable[..., Any], *arguments: Any) -> Any:
    """pgx mixes its integer types, and so fails, where JAX's default is 64 bits."""
    with jax.enable_x64(False):
        return jax.tree.map(jnp.asarray, function(*arguments))


class PgxEnv(PureEnv):
    def __init__(self, game: "pgx.Env"):
        self._game, self.pgx_id = game, game.id
        self._example = jax.eval_shape(functools.partial(_in_32_bits, game.init), jax.random.key(0))
        observation = self._example.observation
        dtype: Any = "bool" if observation.dtype == bool else "float32"
        self.spec = EnvSpec(
            Space("array", observation.shape, dtype),
            len(self._example.legal_action_mask),
            num_players=game.num_players,
        )

    def reset(self, key: Array) -> tuple[PgxState, Turn]:
        game = _in_32_bits(self._game.init, key)
        return self._split(game, game.current_player)

    def step(
        self, state: PgxState, action: Array, key: Array
    ) -> tuple[PgxState, Turn, Array, Array]:
        # pgx computes each observation afresh, and needs only the old one's shape.
        before = state.game.replace(observation=jnp.zeros_like(self._example.observation))
        game = _in_32_bits(self._game.step, before, jnp.asarray(action, jnp.int32), key)
        reward = game.rewards[before.current_player]
        return *self._split(game, state.opener), reward, game.terminated

    def has_timed_out(self, state: PgxState) -> Any:
        """Freeway ends only by a timer that the player cannot see, and pgx calls it terminal."""
        return state.game.terminated if self.pgx_id == "minatar-freeway" else False

    def _split(self, game: "pgx.State", opener: Array) -> tuple[PgxState, Turn]:
        space = self.spec.observations
        observation = game.observation.astype(space.dtype).reshape(space.encoded_shape)
        player = (game.current_player != opener).astype(jnp.int32)
        turn = Turn(observation, game.legal_action_mask, player)
        return PgxState(game.replace(observation=None), opener), turn


class PgxBoardGame(PgxEnv, Simulator):
    def __init__(self, game: "pgx.Env"):
        super().__init__(game)
        self.is_stochastic = game.id in CHANCE_GAMES
        side = self.spec.observations.shape[:2]
        self.symmetries = board_symmetries(game.id, side, self.spec.num_actions)

    def turn(self, state: PgxState) -> Turn:
        game = state.game.replace(observation=_in_32_bits(self._game.observe, state.game))
        return self._split(game, state.opener)[1]

    def adopt(self, state: Any) -> PgxState:
        """Takes one game's `pgx.State`."""
        if isinstance(state, PgxState):
            return state
        is_ours = isinstance(state, type(self._example))
        if not is_ours or state.legal_action_mask.shape != (self.spec.num_actions,):
            raise InputError(f"state must be the pgx state of one game of {self._game.id}.")
        if not isinstance(state.terminated, jax.core.Tracer) and state.terminated:
            raise InputError("The game is over, so there is no move to choose.")
        return PgxState(state.replace(observation=None), state.current_player)


def has_standard_rules(env: Any, game: str) -> bool:
    """Whether `env` is pgx's own `game`, with nothing overridden by a subclass or a wrapper."""
    if type(env) is not PgxBoardGame or env.pgx_id != game:
        return False
    is_patched = any(callable(value) for part in (env, env._game) for value in vars(part).values())
    inner = getattr(env._game, "_game", env._game)
    return not is_patched and all(type(x).__module__.startswith("pgx.") for x in (env._game, inner))


@functools.cache
def make_pgx(env_id: str) -> PgxEnv:
    """One instance for each id, so that compiled functions are shared."""
    import pgx  # Not above, as importing it starts JAX's backend.

    with jax.enable_x64(False):  # Importing a game makes its constants.
        game = pgx.make(env_id)
    return (PgxEnv if env_id in MINATAR_GAMES else PgxBoardGame)(game)
