"""Optional copies of `metrics.jsonl`, for TensorBoard and for Weights & Biases."""

import contextlib
import importlib
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from muzero.config import Config
from muzero_envs.errors import InputError

Sink = Callable[[dict[str, Any]], None]
"""Takes one row of metrics."""


@contextlib.contextmanager
def tensorboard_sink(path: Path, logged_steps: int) -> Iterator[Sink]:
    """TensorBoard hides what an earlier process logged after `logged_steps`."""
    library = _library("tensorboardX", "tensorboard")
    with library.SummaryWriter(str(path / "tensorboard"), purge_step=logged_steps + 1) as writer:

        def log(row: dict[str, Any]) -> None:
            for name, value in row.items():
                writer.add_scalar(name, value, row["env_steps"])

        yield log


@contextlib.contextmanager
def wandb_sink(path: Path, project: str, config: Config) -> Iterator[Sink]:
    wandb = _library("wandb", "wandb")
    stored = path / "wandb_id"  # So that a resumed run goes on with the same curves.
    if not stored.exists():
        stored.write_text(secrets.token_hex(8), encoding="utf-8")
    try:
        run = wandb.init(
            project=project,
            name=path.name,
            id=stored.read_text(encoding="utf-8"),
            resume="allow",
            reinit="create_new",
            dir=path,
            config=config.model_dump(),
            allow_val_change=True,
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases did not start: {error}") from error
    with run:
        yield lambda row: run.log(row, step=row["env_steps"])


def _library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"Logging to {extra} needs {name}: install muzero[{extra}].") from error
