"""From an environment id or a factory to a batch of environments."""

import functools
import re
from collections.abc import Callable
from typing import Any

import gymnasium as gym

import muzero_envs.boards  # noqa: F401  Registers their ids.
from muzero_envs.atari import AtariEnv
from muzero_envs.base import DEFAULT_EPISODE_LIMIT, HostEnv, PureEnv
from muzero_envs.catalogue import (
    BOARD_GAMES,
    PGX_GAMES,
    REFUSED_GAMES,
    is_atari_id,
    is_pettingzoo_id,
)
from muzero_envs.errors import InputError, nearest
from muzero_envs.gymnasium_env import GymnasiumEnv, vectorise
from muzero_envs.pettingzoo_env import FromAec, is_pettingzoo, make_pettingzoo
from muzero_envs.pure import PureBatch, SteppedFromHost
from muzero_envs.settings import AtariConfig

EnvSource = str | Callable[[], Any]
"""An id, or a function that makes a Gymnasium (vector) environment, an AEC game or a `PureEnv`."""


def known_ids() -> list[str]:
    return [*PGX_GAMES, *gym.registry]


def make_envs(
    source: EnvSource,
    num_envs: int,
    episode_limit: int | None = None,
    atari: AtariConfig = AtariConfig(),  # noqa: B008
    renders: bool = False,
) -> HostEnv | PureBatch:
    """`num_envs` environments; a vector environment brings its own number.

    With no `episode_limit` the environment's own applies, or else `DEFAULT_EPISODE_LIMIT`.
    """
    if isinstance(source, str) and is_atari_id(source):
        if episode_limit:
            atari = atari.model_copy(update={"max_frames": episode_limit * atari.frame_skip})
        return AtariEnv(source, num_envs, atari, renders)
    factory = factory_for(source, episode_limit, renders)
    first = factory()
    if isinstance(first, PureEnv):
        if first.spec.num_players not in (1, 2):
            raise InputError(f"Games have one or two players, not {first.spec.num_players}.")
        return PureBatch(first, num_envs, episode_limit or DEFAULT_EPISODE_LIMIT)
    if isinstance(first, gym.vector.VectorEnv):
        if episode_limit:
            raise InputError("A vector environment sets its own limit: unset max_episode_steps.")
        return GymnasiumEnv(first)
    envs = [first, *(factory() for _ in range(num_envs - 1))]
    return vectorise([FromAec(env) if is_pettingzoo(env) else env for env in envs], episode_limit)


def never_repeating(factory: Callable[[], Any]) -> Callable[[], Any]:
    """Refuses a factory that hands one environment out twice, which would mix up its episodes."""
    if not callable(factory):
        raise InputError("env must be an id, or a function that makes a new environment.")
    made: dict[int, Any] = {}

    def make() -> Any:
        env = factory()
        core = getattr(env, "unwrapped", env)
        if id(core) in made and not isinstance(env, PureEnv):
            raise InputError("The environment factory must return a new environment on each call.")
        made[id(core)] = core
        return env

    return make


def make_host_envs(source: EnvSource, num_envs: int, episode_limit: int | None = None) -> HostEnv:
    """As `make_envs`, always behind the host interface."""
    return on_host(make_envs(source, num_envs, episode_limit))


def on_host(envs: HostEnv | PureBatch) -> HostEnv:
    return SteppedFromHost(envs) if isinstance(envs, PureBatch) else envs


def factory_for(
    source: EnvSource, episode_limit: int | None = None, renders: bool = False
) -> Callable[[], Any]:
    """A function that makes one environment."""
    if not isinstance(source, str):
        return never_repeating(source)
    env_id = source
    if env_id in REFUSED_GAMES:
        raise InputError(
            f"'{env_id}' is not supported, because {REFUSED_GAMES[env_id]}. "
            f"Supported board games: {', '.join(BOARD_GAMES)}."
        )
    if env_id in PGX_GAMES:
        from muzero_envs.pgx_env import make_pgx

        return lambda: make_pgx(env_id)
    if is_pettingzoo_id(env_id):
        return lambda: make_pettingzoo(env_id)
    if ":" in env_id and not re.fullmatch(r"\w+(\.\w+)*:[^:]+", env_id):
        raise InputError(
            f"'{env_id}' must be an importable module and an id, as in my_envs:Maze-v0."
        )
    if ":" not in env_id and env_id not in gym.registry:
        raise InputError(
            f"Unknown environment '{env_id}'. {nearest(env_id, known_ids())} "
            f"If a module of yours registers it, name it as module:{env_id}."
        )

    def make() -> gym.Env:
        build = functools.partial(gym.make, env_id, episode_limit, disable_env_checker=True)
        try:
            env = build()
            if renders and "rgb_array" in env.metadata.get("render_modes", ()):
                env.close()
                return build(render_mode="rgb_array")
            return env
        except (gym.error.Error, ImportError) as error:
            raise InputError(f"Cannot make the environment '{env_id}': {error}") from error

    return make
