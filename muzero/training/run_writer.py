"""The one process that may write to a run folder."""

import json
import shutil
from pathlib import Path
from typing import Any

import filelock

from muzero.config import Config
from muzero.evaluation.plots import draw_learning_curve
from muzero.training.checkpoints import CHECKPOINTS, remove_unfinished
from muzero.training.run_folder import (
    CONFIG,
    CURVE,
    EXPORTED,
    MANIFEST,
    METRICS,
    SUMMARY,
    Manifest,
    unused_path,
    write_settings,
    write_text,
)
from muzero_envs.errors import InputError

LOCK = ".lock"
Row = dict[str, Any]


def check_unused(path: Path) -> None:
    names = (CONFIG, METRICS, SUMMARY, CURVE, CHECKPOINTS, EXPORTED)
    if taken := [name for name in names if (path / name).exists()]:
        raise InputError(
            f"{path} already holds a run ({taken[0]}), and nothing was changed. Go on with it by "
            f"'muzero resume {path}', or choose another folder, such as {unused_path(path)}."
        )


class RunWriter:
    """Holds the folder's lock until `close`. The system lifts it if the process dies."""

    def __init__(self, path: Path):
        self._path = path
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = filelock.FileLock(path / LOCK, blocking=False)
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"Another process is training in {path}, and nothing was changed."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write a run to {path}: {error.strerror}.") from error

    def begin(self, config: Config, manifest: Manifest) -> None:
        check_unused(self._path)
        write_settings(self._path, config, manifest)

    def rewind(self, config: Config, manifest: Manifest, rows: list[Row]) -> None:
        """Drops whatever was written after the checkpoint that counts `rows`."""
        (self._path / SUMMARY).unlink(missing_ok=True)
        remove_unfinished(self._path)
        write_text(self._path / METRICS, "".join(map(_line, rows)))
        write_settings(self._path, config, manifest)

    def log(self, row: Row) -> None:
        with (self._path / METRICS).open("a", encoding="utf-8") as file:
            file.write(_line(row))

    def finish(self, config: Config, rows: list[Row], summary: Row) -> None:
        title = f"{config.env or 'Own environment'}, {config.algorithm}"
        draw_learning_curve(rows, title, self._path / CURVE)
        write_text(self._path / SUMMARY, json.dumps(summary, indent=2) + "\n")

    def discard(self) -> None:
        """Frees the folder of a run that never started, so that a retry may use it."""
        shutil.rmtree(self._path / CHECKPOINTS, ignore_errors=True)
        for name in (CONFIG, MANIFEST, METRICS):
            (self._path / name).unlink(missing_ok=True)
        self.close()
        (self._path / LOCK).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.release()


def _line(row: Row) -> str:
    return json.dumps(row) + "\n"
