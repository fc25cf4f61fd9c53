"""`muzero.load`: a player from a run folder, a pretrained agent's name or a baseline's."""

import difflib
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero import pretrained
from muzero.acting.player import RandomPlayer
from muzero.agent import Agent
from muzero.algorithms.base import MissingSimulator
from muzero.algorithms.building import build_algorithm
from muzero.compilation import use_compilation_cache
from muzero.config import Config, make_config
from muzero.environments import look_at
from muzero.learning.learner import Weights
from muzero.locations import Place, locate
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.run_folder import MANIFEST, read_settings
from muzero.runs.stored_agents import Which, check_networks, read_weights
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.catalogue import PGX_GAMES
from muzero_envs.errors import InputError, nearest
from muzero_envs.make import EnvSource

BASELINES = ("uct", "random")
UCT_SIMULATIONS = 1000


def load(
    source: Place,
    checkpoint: Which = "latest",
    *,
    env: EnvSource | None = None,
    seed: int = 0,
    networks: OwnNetworks = BUILT_IN,
) -> Any:
    """An `Agent`, or a `RandomPlayer`. It imports nothing that a file names.

    Args:
        source: a run folder's path or URL, "pretrained:NAME", "uct" or "random".
        checkpoint: "latest", or "best" for the one with the highest evaluation score.
        env: an id or a factory. The baselines need it, and so does AlphaZero unless it was trained
            on a pgx id. MuZero never builds an environment.
        seed: for a baseline's random choices.
        networks: your own modules, if the run was trained with them.
    """
    if checkpoint not in ("latest", "best"):
        raise InputError(f"checkpoint must be 'latest' or 'best', not '{checkpoint}'.")
    use_compilation_cache()
    if is_baseline(source):
        return _baseline(str(source).lower(), env, seed)

    path = folder_of(source)
    config, spec = read_settings(path)
    check_networks(path, networks)
    simulator = None
    try:
        algorithm = build_algorithm(config, spec, None, networks)
    except MissingSimulator:
        simulator = _simulator_of(path, config, spec, env)
        algorithm = build_algorithm(config, spec, simulator, networks)
    weights = read_weights(path, checkpoint, jax.eval_shape(algorithm.learned.init, 0))
    return Agent(config, spec, weights, simulator, networks, algorithm=algorithm)


def _simulator_of(
    path: Path, config: Config, spec: EnvSpec, env: EnvSource | None
) -> Simulator | None:
    if env is None and config.env not in PGX_GAMES:
        raise InputError(f"{path} plans in your own simulator. Pass it again as env=.")
    found, simulator = _look_at(env or str(config.env))
    if found != spec:
        raise InputError(f"The agent was trained on {spec}, but the environment has {found}.")
    return simulator


def is_baseline(source: Place) -> bool:
    """A run folder of the same name comes first."""
    is_named = isinstance(source, str) and source.lower() in BASELINES
    return is_named and not (Path(source) / MANIFEST).exists()


def folder_of(source: Place) -> Path:
    name, agents = str(source).lower(), pretrained.agents()
    if name in agents:
        return agents[name]
    path, names = locate(source), [*agents, *BASELINES]
    is_near = difflib.get_close_matches(name, names) and not path.exists()
    if is_near or name.startswith(pretrained.PREFIX):
        raise InputError(
            f"'{source}' is not a run folder or an agent's name. {nearest(name, names)}"
        )
    return path


def _baseline(name: str, env: EnvSource | None, seed: int) -> Agent | RandomPlayer:
    if env is None:
        raise InputError(f"{name} needs an environment, such as connect_four.")
    spec, simulator = _look_at(env)
    settings = {"env": env if isinstance(env, str) else None, "algorithm": name, "seed": seed}
    config = make_config(settings, {"discount": 1.0, "search.simulations": UCT_SIMULATIONS})
    if name == "random":
        return RandomPlayer(config, spec)
    return Agent(config, spec, Weights({}, {}, jax.device_put(np.float32(1))), simulator)


def _look_at(env: EnvSource) -> tuple[EnvSpec, Simulator | None]:
    return look_at(make_config({"env": env if isinstance(env, str) else None}), env)
