"""Optional copies of `metrics.jsonl`, for TensorBoard and for Weights & Biases."""

import contextlib
import importlib
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from muzero.config import Config
from muzero.locations import is_local, write_whole
from muzero.runs.faults import writing_to
from muzero.runs.run_folder import Row
from muzero_envs.errors import InputError

Sink = Callable[[Row], None]
"""Takes one row of metrics."""

_UPLOAD_SECONDS = 30
_WANDB_RECORD = "wandb_id"
_ONLY_METRICS_AND_CONFIG = {
    "console": "off",
    "disable_code": True,
    "disable_git": True,
    "host": "",
    "save_code": False,
    "x_disable_machine_info": True,
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_save_requirements": False,
}


@contextlib.contextmanager
def tensorboard_sink(path: Path, earlier_rows: Sequence[Row]) -> Iterator[Sink]:
    """Starts a file of events with `earlier_rows`, and has TensorBoard hide all older files'."""
    library = _library("tensorboardX", "tensorboard")
    folder, sent_at = path / "tensorboard", time.monotonic()
    with contextlib.ExitStack() as stack:
        local = folder.absolute()  # tensorboardX would take a name such as s3:old for a URL.
        if not is_local(folder):
            local = Path(stack.enter_context(tempfile.TemporaryDirectory()))

        def upload() -> None:
            with writing_to(path):
                for file in () if is_local(folder) else local.iterdir():
                    write_whole(folder / file.name, file.read_bytes())

        stack.callback(upload)
        writer = stack.enter_context(library.SummaryWriter(str(local), purge_step=1))

        def log(row: Row) -> None:
            nonlocal sent_at
            for name, value in row.items():
                writer.add_scalar(name, value, row["env_steps"])
            if time.monotonic() - sent_at > _UPLOAD_SECONDS:
                writer.flush()
                upload()
                sent_at = time.monotonic()

        for row in earlier_rows:
            log(row)
        yield log


@contextlib.contextmanager
def wandb_sink(
    path: Path, project: str, config: Config, earlier_rows: Sequence[Row]
) -> Iterator[Sink]:
    """Goes on with the folder's W&B run if that holds exactly `earlier_rows`, or else starts one.

    W&B ignores a row for a step that it has passed, and only some of its servers can rewind a run.
    So after a kill, a new run is given all the rows.
    """
    wandb, record = _library("wandb", "wandb"), path / _WANDB_RECORD
    name, _, held = (record.read_text("utf-8") if record.exists() else "").partition(" ")
    goes_on = held == f"{project} {len(earlier_rows)}"
    name, count = (name, len(earlier_rows)) if goes_on else (secrets.token_hex(8), 0)
    try:
        run = wandb.init(
            project=project,
            name=path.name,
            id=name,
            resume="allow",
            reinit="create_new",
            dir=path if is_local(path) else None,
            config=config.model_dump(mode="json"),
            allow_val_change=True,
            settings=_ONLY_METRICS_AND_CONFIG,
        )
    except wandb.Error as error:
        raise InputError(f"Weights & Biases did not start: {error}") from error

    def log(row: Row) -> None:
        nonlocal count
        run.log(row, step=row["env_steps"], commit=True)
        count += 1

    try:
        with run:
            with writing_to(path):
                write_whole(record, name)  # With no count, which a kill would make untrue.
            for row in earlier_rows[count:]:
                log(row)
            yield log
    finally:
        with contextlib.suppress(Exception):  # Without it, a resumed run only starts anew there.
            write_whole(record, f"{name} {project} {count}")


def _library(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"Logging to {extra} needs {name}: install muzero[{extra}].") from error
