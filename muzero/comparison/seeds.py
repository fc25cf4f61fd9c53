"""`muzero.train_seeds`: one run for each of several seeds, and their joint score."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from muzero.agent import Agent
from muzero.comparison.curves import plot
from muzero.compilation import use_compilation_cache
from muzero.config.loading import Overrides, Target, make_config
from muzero.devices import is_lead
from muzero.evaluation.statistics import over_seeds
from muzero.learning.losses import LossTerm
from muzero.locations import Place, locate, write_whole
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.faults import writing_to
from muzero.runs.run_folder import CURVE, SUMMARY, seed_folders
from muzero.training.launch import Outputs, launch
from muzero.training.preparation import prepare
from muzero.training.resume import resume_all
from muzero.training.run_state import Run
from muzero.training.train import default_folder
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource

MOST_SEEDS = 100


@dataclass(frozen=True)
class Seeds:
    path: Path  # Holds summary.json, a picture, and the run folders seed0, seed1, ...
    runs: list[Run]
    summary: dict[str, Any]


def train_seeds(
    target: Target | Callable[[], Any],
    overrides: Overrides = (),
    *,
    seeds: int,
    vectorise: bool | None = None,
    env: EnvSource | None = None,
    seed: int | None = None,
    out: Place | None = None,
    init: Place | None = None,
    progress: bool = True,
    on_evaluation: Callable[[dict[str, Any], Agent], None] | None = None,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
    tensorboard: bool = False,
    wandb: str | None = None,
) -> Seeds:
    """Trains several seeds, which share their compilation. The other arguments are `train`'s.

    Args:
        seeds: how many, counted from `seed` or else the config's.
        vectorise: whether to train them at once, under `jax.vmap`. By default they are if the
            environment is pure, and one accelerator has room for them all.
    """
    started = time.perf_counter()
    check_seed_count(seeds)
    path = locate(out) if out else None
    use_compilation_cache()
    with prepare(target, overrides, env, seed, networks, loss_terms, init=init) as (
        trainer,
        source,
    ):
        first = trainer.config.seed
        make_config(trainer.config, {"seed": first + seeds - 1})
        path = path or default_folder(target, trainer.config, "seeds")
        folders = {number: path / f"seed{number}" for number in range(first, first + seeds)}
        outputs = Outputs(progress, on_evaluation, tensorboard, wandb)
        runs = launch(trainer, source, path, folders, outputs, started, vectorise=vectorise)
    return _report(path, runs)


def resume_seeds(
    folder: Place,
    overrides: Overrides = (),
    *,
    vectorise: bool | None = None,
    env: EnvSource | None = None,
    progress: bool = True,
    on_evaluation: Callable[[dict[str, Any], Agent], None] | None = None,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
    tensorboard: bool = False,
    wandb: str | None = None,
) -> Seeds:
    """As `resume`, for each run in a folder that `train_seeds` made."""
    path = locate(folder)
    if not (paths := seed_folders(path)):
        raise InputError(f"{path} holds no run folders named seed0, seed1 and so on.")
    outputs = Outputs(progress, on_evaluation, tensorboard, wandb)
    runs = resume_all(path, paths, overrides, env, networks, loss_terms, outputs, vectorise)
    return _report(path, runs)


def check_seed_count(seeds: int) -> None:
    if not (isinstance(seeds, int) and 1 <= seeds <= MOST_SEEDS):
        raise InputError(f"seeds must be a number from 1 to {MOST_SEEDS}, not {seeds}.")


def _report(path: Path, runs: list[Run]) -> Seeds:
    scores = [run.summary["eval_return"] for run in runs]
    iqm, *interval = map(float, over_seeds(scores))
    summary = {
        "seeds": [run.config.seed for run in runs],
        "eval_returns": scores,
        "iqm": iqm,
        "interval": interval if len(runs) > 1 else None,
        "env_steps": runs[0].summary["env_steps"],
    }
    if is_lead():
        logged = {name for run in runs for row in run.metrics for name in row}
        metrics = [name for name in ("train_return", "eval_return") if name in logged]
        with writing_to(path):
            plot([run.path for run in runs], path / CURVE, metrics=metrics)
            write_whole(path / SUMMARY, json.dumps(summary, indent=2) + "\n")
    return Seeds(path, runs, summary)
