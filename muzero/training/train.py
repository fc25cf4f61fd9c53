"""`muzero.train`: a new run."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from muzero.agent import Agent
from muzero.compilation import use_compilation_cache
from muzero.config.loading import Overrides, Target, is_file
from muzero.config.schema import Config
from muzero.devices import from_lead
from muzero.learning.losses import LossTerm
from muzero.locations import Place, locate
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.run_folder import unused_path
from muzero.training.launch import Outputs, launch
from muzero.training.preparation import prepare
from muzero.training.run_state import Run
from muzero_envs.make import EnvSource


def train(
    target: Target | Callable[[], Any],
    overrides: Overrides = (),
    *,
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
) -> Run:
    """Trains an agent and writes a run folder.

    Args:
        target: a preset's name, a YAML file, an environment id, a `Config`, a mapping of settings,
            or a function that returns a new environment.
        overrides: "key=value" strings, or a mapping from keys to values.
        env: an id or a factory, to use the target's settings on another environment.
        seed: replaces the config's.
        out: the run folder, as a path or a gs:// or s3:// URL; by default a new one under `runs/`.
        init: a run folder or "pretrained:NAME", whose weights the run starts from.
        progress: whether to show progress on standard error.
        on_evaluation: called after each evaluation, with its row of metrics and the agent.
        networks: your own Flax modules, in place of ours.
        loss_terms: added to the algorithm's own.
        tensorboard: whether to copy the metrics to the run's `tensorboard` folder.
        wandb: a Weights & Biases project to copy them to.
    """
    started = time.perf_counter()
    path = locate(out) if out else None
    use_compilation_cache()
    with prepare(target, overrides, env, seed, networks, loss_terms, init=init) as (
        trainer,
        source,
    ):
        config = trainer.config
        path = path or default_folder(target, config, f"seed{config.seed}")
        outputs = Outputs(progress, on_evaluation, tensorboard, wandb)
        return launch(trainer, source, path, {config.seed: path}, outputs, started)[0]


def default_folder(target: Any, config: Config, suffix: str) -> Path:
    name = (
        Path(str(target)).stem
        if is_file(target)
        else target
        if isinstance(target, str)
        else config.env
    )
    name = re.sub(r"[^\w.-]", "_", name or "run")
    return Path(from_lead(lambda: str(unused_path(Path("runs") / f"{name}-{suffix}"))))
