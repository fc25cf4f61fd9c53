"""From an environment id or a factory to a batch of environments."""

import functools
import re
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import gymnasium as gym

import muzero_envs.boards  # noqa: F401  Registers their ids.
from muzero_envs.atari import AtariEnv
from muzero_envs.base import HostEnv, PureEnv
from muzero_envs.catalogue import (
    BOARD_GAMES,
    PGX_GAMES,
    REFUSED_GAMES,
    is_atari_id,
    is_pettingzoo_id,
)
from muzero_envs.errors import InputError, nearest
from muzero_envs.instances import check_count, is_open, is_refusal, open_envs, share
from muzero_envs.pettingzoo_env import make_pettingzoo
from muzero_envs.pure import PureBatch, SteppedFromHost
from muzero_envs.reading import check_declared
from muzero_envs.settings import UNDECLARED, AtariConfig, Reading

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
    reading: Reading = UNDECLARED,
) -> HostEnv | PureBatch:
    """`num_envs` environments; a vector environment brings its own number.

    With no `episode_limit` the environment's own applies, or else `DEFAULT_EPISODE_LIMIT`. An
    environment that allows no second instance gives a batch of one, which later calls share.
    """
    if isinstance(source, str) and is_atari_id(source):
        if episode_limit:
            atari = atari.model_copy(update={"max_frames": episode_limit * atari.frame_skip})
        check_count(num_envs)
        games = AtariEnv(source, num_envs, atari, renders)
        check_declared(games.spec, reading)
        return games
    factory = factory_for(source, episode_limit, renders)
    origin = source if isinstance(source, str) else _identity(source), episode_limit
    try:
        first = factory()
        if not isinstance(first, PureEnv):
            return open_envs(first, factory, origin, num_envs, episode_limit, reading)
    except Exception as error:  # The user's own code may raise anything.
        if is_refusal(error) or not is_open(origin):
            raise
        return share(origin, reading)
    check_declared(first.spec, reading)
    return PureBatch(first, num_envs, episode_limit)


class _NeverRepeating:
    def __init__(self, factory: Callable[[], Any]):
        self.factory = factory
        # Weak, because some emulators are only released once nothing refers to them.
        self._made: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()

    def __call__(self) -> Any:
        env = self.factory()
        core = getattr(env, "unwrapped", env)
        if id(core) in self._made and not isinstance(env, PureEnv):
            raise InputError("The environment factory must return a new environment on each call.")
        if type(core).__weakrefoffset__:
            self._made[id(core)] = core
        return env


def never_repeating(factory: Callable[[], Any]) -> Callable[[], Any]:
    """Refuses a factory that hands one environment out twice, which would mix up its episodes."""
    if not callable(factory):
        raise InputError("env must be an id, or a function that makes a new environment.")
    return factory if isinstance(factory, _NeverRepeating) else _NeverRepeating(factory)


def _identity(factory: Callable[[], Any]) -> Hashable:
    inner = factory.factory if isinstance(factory, _NeverRepeating) else factory
    return inner if isinstance(inner, Hashable) else id(inner)


def make_host_envs(
    source: EnvSource,
    num_envs: int,
    episode_limit: int | None = None,
    reading: Reading = UNDECLARED,
) -> HostEnv:
    """As `make_envs`, always behind the host interface."""
    return on_host(make_envs(source, num_envs, episode_limit, reading=reading))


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
