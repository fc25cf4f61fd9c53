"""The environments that a config asks for."""

import contextlib
import warnings

from muzero.config import Config
from muzero_envs.base import EnvSpec, HostEnv, Simulator
from muzero_envs.errors import InputError
from muzero_envs.history import with_history
from muzero_envs.make import EnvSource, make_envs, on_host
from muzero_envs.pgx_env import PgxBoardGame, has_standard_rules
from muzero_envs.pure import PureBatch
from muzero_envs.symmetries import check_symmetries


def training_envs(
    config: Config, source: EnvSource, stored: EnvSpec | None = None
) -> HostEnv | PureBatch:
    """`stored` is the spec of a run that is resumed, which says how the environment is read."""
    if config.history > 1 and config.opening_moves:
        raise InputError("Replay cannot rebuild history from opening moves. Set opening_moves=0.")
    envs = _make(config, source, config.num_envs, stored)
    if isinstance(envs, HostEnv) and envs.shortage:
        warnings.warn(
            f"Several instances of the environment cannot run together ({envs.shortage}), so "
            "training uses one, and each evaluation truncates its episode. Set num_envs=1, or "
            "return an AsyncVectorEnv for one instance in each worker process.",
            stacklevel=1,
        )
    if isinstance(envs, PureBatch) and config.replay.symmetries and stored is None:
        _check_inherited_symmetries(envs)
    return envs


def _check_inherited_symmetries(envs: PureBatch) -> None:
    """A variant of a pgx game gets that game's symmetries, which its own rules may break."""
    game = envs.simulator
    if not isinstance(game, PgxBoardGame) or has_standard_rules(game, game.pgx_id):
        return
    if game.symmetries is not None and not game.is_stochastic:
        check_symmetries(envs, game.symmetries)


def look_at(config: Config, source: EnvSource) -> tuple[EnvSpec, Simulator | None]:
    """What training would find, from one environment that is closed again."""
    envs = on_host(training_envs(config.model_copy(update={"num_envs": 1}), source))
    with contextlib.closing(envs):
        return envs.spec, envs.simulator


def env_source(config: Config, env: EnvSource | None) -> EnvSource:
    """`env`, or else the id that an agent was trained on. A stored name never imports a module."""
    if env is not None:
        return env
    if config.env is None:
        raise InputError(
            "This agent was trained on an environment factory. Pass it again as env=, or name an "
            "environment with --env."
        )
    if ":" in config.env:
        raise InputError(
            f"This agent's environment '{config.env}' would import a module, and a run folder "
            "never runs code. If you trust it, pass it again as env= or with --env."
        )
    return config.env


def playing_envs(
    config: Config,
    spec: EnvSpec,
    source: EnvSource,
    count: int,
    renders: bool = False,
    whole_games: bool = True,
) -> HostEnv:
    """Games from their true start, shown as an agent with this `spec` saw them in training.

    Unless `whole_games`, a lost life ends an Atari episode if it did so in training.
    """
    if whole_games:
        protocol = config.atari.model_copy(update={"life_loss_terminal": False})
        config = config.model_copy(update={"atari": protocol})
    return on_host(_make(config, source, count, spec, renders))


def _make(
    config: Config, source: EnvSource, count: int, stored: EnvSpec | None, renders: bool = False
) -> HostEnv | PureBatch:
    reading = config.reading(stored, centres=config.network.standardize_observations)
    envs = make_envs(source, count, config.max_episode_steps, config.atari, renders, reading)
    return with_history(envs, config.history)


def env_spec(env: EnvSource) -> EnvSpec:
    """The spaces and players of an id's or a factory's environment, as training would read them."""
    return look_at(Config(), env)[0]
