"""`muzero.resume`: goes on with a stored run, once it is sure to be the same run."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from muzero.agent import Agent
from muzero.compilation import use_compilation_cache
from muzero.config import Config, make_config
from muzero.config.files import flatten
from muzero.config.loading import Overrides
from muzero.config.registry import find_registration
from muzero.environments import env_source
from muzero.learning.losses import LossTerm
from muzero.locations import Place, locate
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.run_folder import (
    EXPORTED,
    SUMMARY,
    read_manifest,
    read_settings,
    seed_folders,
)
from muzero.runs.stored_agents import check_networks
from muzero.training.launch import Outputs, launch
from muzero.training.preparation import prepare
from muzero.training.run_state import Run
from muzero.training.trainer import Trainer
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource

CHANGEABLE = (
    "env",
    "env_steps",
    "checkpoint",
    "evaluation",
    "optimizer",
    "search",
    "replay.batch_size",
    "replay.capacity",
    "replay.frames",
    "replay.ratio",
)
"""Keys and sections that leave the meaning of the stored state alone."""
_STORED_SHAPES = {
    "search.samples": "Replay holds each step's draws",
    "optimizer.name": "The checkpoint holds the optimiser's state",
    "optimizer.warmup_updates": "The checkpoint holds the optimiser's state",
}


def resume(
    folder: Place,
    overrides: Overrides = (),
    *,
    env: EnvSource | None = None,
    progress: bool = True,
    on_evaluation: Callable[[dict[str, Any], Agent], None] | None = None,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
    tensorboard: bool = False,
    wandb: str | None = None,
) -> Run:
    """Trains on from the folder's newest checkpoint, or from step 0 if it has none.

    `overrides` may raise `env_steps` to extend a run. The other arguments are those of `train`. A
    folder holds no code, so pass again the `env`, `networks` and `loss_terms` that were your own.
    """
    path = locate(folder)
    if seed_folders(path):
        raise InputError(f"{path} holds several seeds. Use muzero.resume_seeds.")
    outputs = Outputs(progress, on_evaluation, tensorboard, wandb)
    return resume_all(path, [path], overrides, env, networks, loss_terms, outputs)[0]


def resume_all(
    home: Path,
    paths: Sequence[Path],
    overrides: Overrides,
    env: EnvSource | None,
    networks: OwnNetworks,
    loss_terms: Sequence[LossTerm],
    outputs: Outputs,
    vectorise: bool | None = None,
) -> list[Run]:
    """Resumes runs that differ only in their seeds."""
    started = time.perf_counter()
    use_compilation_cache()
    stored = {path: _stored_config(path, networks) for path in paths}
    # A finished seed has not stored the settings that an earlier resume changed.
    first = stored[min(paths, key=lambda path: (path / SUMMARY).exists())]
    config = make_config(first, {"search.rule": first.search.rule}, overrides)
    _check_changes(first, config)
    named = make_config(first.model_copy(update={"env": None}), overrides).env
    source = env or named or env_source(first, None)
    spec = read_manifest(paths[0]).env
    with prepare(config, (), source, None, networks, loss_terms, spec) as (trainer, source):
        for path, earlier in stored.items():
            _check_changes(earlier, trainer.config.model_copy(update={"seed": earlier.seed}))
            _check_own_parts(path, trainer)
        folders = {earlier.seed: path for path, earlier in stored.items()}
        return launch(
            trainer, source, home, folders, outputs, started, resumes=True, vectorise=vectorise
        )


def _stored_config(path: Path, networks: OwnNetworks) -> Config:
    if read_manifest(path).format < 3 or (path / EXPORTED).exists():
        raise InputError(
            f"{path} holds an agent without its optimiser or replay, so it cannot be resumed."
        )
    check_networks(path, networks)
    config = read_settings(path)[0]
    find_registration(config.algorithm)
    return config


def _check_changes(stored: Config, config: Config) -> None:
    before, after = flatten(stored.model_dump()), flatten(config.model_dump())
    for key, value in before.items():
        if value != after.get(key) and key in _STORED_SHAPES:
            raise InputError(f"{_STORED_SHAPES[key]}, so {key} cannot change.")
        if value != after.get(key) and not {key, key.partition(".")[0]} & {
            *CHANGEABLE,
            stored.algorithm,
        }:
            raise InputError(
                f"The run has {key}={value}, which cannot become {after.get(key)}. A resumed run "
                f"can change only {', '.join(CHANGEABLE)}."
            )


def _check_own_parts(path: Path, trainer: Trainer) -> None:
    manifest = read_manifest(path)
    if manifest.env != trainer.spec:
        raise InputError(
            f"{path} was trained on {manifest.env}, but the environment has {trainer.spec}."
        )
    if manifest.own_loss_terms != trainer.own_terms:
        raise InputError(
            f"{path} was trained with your own loss terms {manifest.own_loss_terms}, and now has "
            f"{trainer.own_terms}. From Python, pass the same loss_terms= that muzero.train had."
        )
