"""Writes checkpoints in the background, with no need for the storage to rename a folder."""

import io
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import jax

from muzero.devices import is_lead
from muzero.locations import make_folder, names_in, streaming, write_whole
from muzero.runs.archives import Arrays, write_archive
from muzero.runs.checkpoints import (
    CHECKPOINTS,
    PROGRESS,
    Progress,
    part_path,
    remove_checkpoint,
    remove_old,
)
from muzero.runs.faults import writing_to
from muzero.runs.lease import Lease
from muzero.runs.logs import write_rows
from muzero.runs.run_folder import Row
from muzero_envs.errors import TrainingError

_PATIENCE_SECONDS = 600  # For another process's part.


class Contents(NamedTuple):
    progress: Progress
    rows: list[Row]
    archives: dict[str, Arrays]  # By file name. The lead writes them.
    part: Arrays | None = None  # This process's own.


class CheckpointWriter:
    """Writes one checkpoint at a time. A failure is raised by the next call.

    Only the lead has a `lease`. It makes a checkpoint whole once every process has written a part.
    """

    def __init__(self, run: Path, lease: Lease | None):
        self._run, self._lease = run, lease
        self._thread = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None
        self._is_closing = threading.Event()

    def save(self, contents: Contents) -> None:
        """Call `wait` before gathering `contents`, so that only one copy is ever held."""
        self._pending = self._thread.submit(self._write, contents)

    def amend(self, contents: Contents) -> None:
        """Replaces some files of a whole checkpoint, which stays whole throughout."""
        if not is_lead():
            return
        folder = self._folder(contents)
        with writing_to(self._run):
            self._confirm_lease()
            for name, arrays in contents.archives.items():
                write_archive(buffer := io.BytesIO(), arrays)
                write_whole(folder / name, buffer.getvalue())
            self._complete(folder, contents)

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
        folder = self._folder(contents)
        with writing_to(self._run):
            self._confirm_lease()
            try:
                self._write_arrays(folder, contents)
                if is_lead():
                    self._wait_for_parts(folder, contents.progress.parts)
                    self._confirm_lease()
                    self._complete(folder, contents)
            except Exception:
                self._confirm_lease()  # Otherwise the checkpoint may be another process's.
                remove_checkpoint(folder)
                raise
            if is_lead():
                remove_old(self._run)

    def _write_arrays(self, folder: Path, contents: Contents) -> None:
        files = {folder / name: arrays for name, arrays in contents.archives.items() if is_lead()}
        if contents.part is not None:
            files[part_path(folder, jax.process_index())] = contents.part
        if files:
            make_folder(folder.parent)
            make_folder(folder)
        for path, arrays in files.items():
            with streaming(path) as file:
                write_archive(file, arrays)
        if files and not is_lead():
            (folder / _receipt(jax.process_index())).write_bytes(b"")

    def _wait_for_parts(self, folder: Path, parts: int) -> None:
        deadline, pause = time.monotonic() + _PATIENCE_SECONDS, 0.01
        missing = list(range(1, parts))
        while missing:
            found = names_in(folder)
            missing = [process for process in missing if _receipt(process) not in found]
            if missing and (self._is_closing.wait(pause) or time.monotonic() > deadline):
                raise TrainingError(f"Process {missing[0]} did not write its part of {folder}.")
            pause = min(1.5 * pause, 1.0)

    def _complete(self, folder: Path, contents: Contents) -> None:
        write_rows(folder, contents.rows)
        write_whole(folder / PROGRESS, contents.progress.model_dump_json())

    def _confirm_lease(self) -> None:
        if self._lease is not None:
            self._lease.confirm()

    def _folder(self, contents: Contents) -> Path:
        return self._run / CHECKPOINTS / str(contents.progress.env_steps)


def _receipt(process: int) -> str:
    """The name of the empty file by which a process says that its part is whole."""
    return f".written-{process}"
