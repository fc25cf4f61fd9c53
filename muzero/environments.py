"""The environments that a config asks for."""

import contextlib
import dataclasses

from muzero.config import Config
from muzero_envs.base import EnvSpec, HostEnv, Simulator
from muzero_envs.errors import InputError
from muzero_envs.history import with_history
from muzero_envs.make import EnvSource, make_envs, on_host
from muzero_envs.pure import PureBatch


def training_envs(
    config: Config, source: EnvSource, stored: EnvSpec | None = None
) -> HostEnv | PureBatch:
    """`stored` is the spec of a run that is resumed."""
    if config.history > 1 and config.opening_moves:
        raise InputError("Replay cannot rebuild history from opening moves. Set opening_moves=0.")
    envs = make_envs(source, config.num_envs, config.max_episode_steps, config.atari)
    return with_history(envs, config.history)


def look_at(config: Config, source: EnvSource) -> tuple[EnvSpec, Simulator | None]:
    """What training would find, from one environment that is closed again."""
    envs = on_host(training_envs(config.model_copy(update={"num_envs": 1}), source))
    with contextlib.closing(envs):
        return envs.spec, envs.simulator


def own_source(config: Config, env: EnvSource | None) -> EnvSource:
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
    protocol = config.atari
    if whole_games:
        protocol = protocol.model_copy(update={"life_loss_terminal": False})
    envs = make_envs(source, count, config.max_episode_steps, protocol, renders)
    if isinstance(envs, HostEnv):
        observations = envs.spec.observations.in_layout_of(spec.observations)
        envs.spec = dataclasses.replace(envs.spec, observations=observations)
    return on_host(with_history(envs, config.history))
