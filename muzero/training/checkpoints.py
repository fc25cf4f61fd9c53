"""Checkpoints, written in the background. A folder takes its step's name only once it is whole."""

import os
import shutil
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pydantic

from muzero.devices import is_lead
from muzero.training.archives import Arrays, read_archive, write_archive
from muzero.training.metrics import TallyState
from muzero.training.run_folder import replacing
from muzero_envs.errors import TrainingError

CHECKPOINTS, PROGRESS, SHARED_STATE = "checkpoints", "progress.json", "shared.npz"
KEPT = 2  # So that one is left if the newest is damaged.
_UNFINISHED = ".unfinished"
_PATIENCE_SECONDS = 600  # For another process's part.


class Progress(pydantic.BaseModel):
    """All of a checkpoint that is not an array."""

    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    logged_rows: int = 0
    best_score: float | None = None
    tally: TallyState | None = None
    parts: int = 0  # The processes that wrote their environments' state; 0 if none is stored.


class Contents(NamedTuple):
    progress: Progress
    archives: dict[str, Arrays]  # By file name. The lead writes them.
    part: Arrays | None  # This process's own.


def stored_checkpoints(run: Path) -> list[Path]:
    """The whole ones, oldest first."""
    found = [folder for folder in (run / CHECKPOINTS).glob("*") if folder.name.isdecimal()]
    return sorted(found, key=lambda folder: int(folder.name))


def way_back(run: Path) -> str:
    """Advice for when the newest checkpoint cannot be read."""
    *earlier, newest = stored_checkpoints(run)
    return f" To use the one of step {earlier[-1].name}, remove {newest}." if earlier else ""


def read_progress(folder: Path) -> Progress:
    return Progress.model_validate_json((folder / PROGRESS).read_bytes())


def read_own_part(folder: Path, parts: int, num_envs: int) -> Arrays:
    """This process's environments, from a checkpoint that any number of processes wrote."""
    stored, wanted = num_envs // parts, num_envs // jax.process_count()
    first = wanted * jax.process_index()
    pieces = []
    for index in range(first // stored, (first + wanted - 1) // stored + 1):
        rows = slice(max(first - index * stored, 0), first + wanted - index * stored)
        arrays = read_archive(_part_path(folder, index))
        pieces.append({name: array[rows] for name, array in arrays.items()})
    if len(pieces) == 1:
        return pieces[0]
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def remove_unfinished(run: Path) -> None:
    for folder in (run / CHECKPOINTS).glob(f"*{_UNFINISHED}"):
        shutil.rmtree(folder, ignore_errors=True)


class CheckpointWriter:
    """Writes one checkpoint at a time. A failure is raised by the next call."""

    def __init__(self, run: Path, metrics: Path):
        self._run, self._metrics = run, metrics
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._is_closing = threading.Event()

    def save(self, contents: Contents) -> None:
        """Call `wait` before gathering `contents`, so that only one copy is ever held."""
        self._pending = self._thread.submit(self._write, contents)

    def check(self) -> None:
        if self._pending is not None and self._pending.done():
            self.wait()

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending is not None:
            pending.result()

    def close(self) -> None:
        """Lets a write end, but waits for no other process."""
        self._is_closing.set()
        self._thread.shutdown()

    def _write(self, contents: Contents) -> None:
        final = self._run / CHECKPOINTS / str(contents.progress.env_steps)
        folder = final.with_suffix(_UNFINISHED)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if contents.part is not None:
                write_archive(_part_path(folder, jax.process_index()), contents.part)
            if is_lead():
                self._complete(folder, contents)
                if final.exists():  # It was interrupted before this step's evaluation.
                    _remove(final)
                folder.rename(final)
                for old in stored_checkpoints(self._run)[:-KEPT]:
                    _remove(old)
        except OSError:
            shutil.rmtree(folder, ignore_errors=True)
            raise

    def _complete(self, folder: Path, contents: Contents) -> None:
        for name, arrays in contents.archives.items():
            write_archive(folder / name, arrays)
        with replacing(folder / PROGRESS) as file:
            file.write(contents.progress.model_dump_json().encode())
        with self._metrics.open("ab") as file:  # The rows that it counts must outlast a power cut.
            os.fsync(file.fileno())
        deadline = time.monotonic() + _PATIENCE_SECONDS
        for index in range(contents.progress.parts):
            while not _part_path(folder, index).exists():
                if self._is_closing.wait(0.01) or time.monotonic() > deadline:
                    raise TrainingError(f"Process {index} did not write its part of {folder}.")


def _part_path(folder: Path, index: int) -> Path:
    return folder / f"environments-{index}.npz"


def _remove(checkpoint: Path) -> None:
    """Renamed first, so that a kill leaves nothing that looks whole."""
    shutil.rmtree(checkpoint.rename(checkpoint.with_suffix(f".old{_UNFINISHED}")))
