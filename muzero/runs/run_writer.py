"""The one process that may write to a run folder."""

import contextlib
import json
import time
from pathlib import Path

from muzero.config import Config
from muzero.evaluation.plots import draw_learning_curve
from muzero.locations import (
    is_local,
    make_folder,
    names_in,
    reason,
    remove_file,
    remove_folder,
    streaming,
    write_whole,
)
from muzero.runs.archives import Arrays, write_archive
from muzero.runs.checkpoints import CHECKPOINTS, remove_unfinished
from muzero.runs.faults import writing_to
from muzero.runs.lease import Lease
from muzero.runs.logs import as_line, write_rows
from muzero.runs.run_folder import (
    CONFIG,
    CURVE,
    EXPORTED,
    INITIAL,
    MANIFEST,
    METRICS,
    SUMMARY,
    Manifest,
    Row,
    read_manifest,
    seed_folders,
    unused_path,
    write_settings,
)
from muzero_envs.errors import InputError

_LOCK_OF_FORMAT_3 = ".lock"
_UPLOAD_SECONDS = 5.0  # A bucket cannot append, so it is sent all the rows this often.


def check_unused(path: Path) -> None:
    """Refuses a folder in which a new run would replace a file, or hide other runs."""
    try:
        ours = {CONFIG, MANIFEST, METRICS, SUMMARY, CURVE, CHECKPOINTS, EXPORTED, INITIAL}
        taken, has_seeds = names_in(path) & ours, bool(seed_folders(path))
    except OSError as error:
        raise InputError(f"Cannot write a run to {path}: {reason(error)}.") from error
    is_run = False
    with contextlib.suppress(InputError):
        is_run = MANIFEST in taken and bool(read_manifest(path))
    # A manifest alone is what a kill leaves between a run's first two writes.
    if not has_seeds and taken <= ({MANIFEST} if is_run else set()):
        return
    another = f"another folder, such as {unused_path(path)}."
    if is_run or has_seeds:
        raise InputError(
            f"{path} already holds {'seeds' if has_seeds else 'a run'}, and nothing was changed. "
            f"Go on by 'muzero resume {path}', or choose {another}"
        )
    raise InputError(
        f"{path} already holds {min(taken)}, which a run would replace, and nothing was changed. "
        f"Choose {another}"
    )


class RunWriter:
    """Holds the folder's lease until `close`."""

    def __init__(self, path: Path):
        self._path = path
        self._unsent: list[Row] | None = None
        self._sent_at = time.monotonic()
        self._has_begun = False
        try:
            make_folder(path, parents=True)
            self.lease = Lease(path)
        except InputError:
            raise
        except Exception as error:  # The drivers of buckets share no error type.
            raise InputError(f"Cannot write a run to {path}: {reason(error)}.") from error

    def begin(self, config: Config, manifest: Manifest, initial: Arrays | None) -> None:
        check_unused(self._path)
        self._has_begun = True
        with writing_to(self._path):
            if initial is not None:  # A run that is killed before its first checkpoint needs them.
                with streaming(self._path / INITIAL) as file:
                    write_archive(file, initial)
            write_settings(self._path, config, manifest)

    def rewind(self, config: Config, manifest: Manifest, rows: list[Row]) -> None:
        """Drops whatever was written after the checkpoint that counts `rows`."""
        with writing_to(self._path):
            for name in (SUMMARY, _LOCK_OF_FORMAT_3):
                remove_file(self._path / name)
            remove_unfinished(self._path)
            write_rows(self._path, rows)
            write_settings(self._path, config, manifest)

    def log(self, rows: list[Row]) -> None:
        """Takes all the rows so far, of which the last is new."""
        self.lease.check()
        if is_local(self._path):
            with writing_to(self._path), (self._path / METRICS).open("a", encoding="utf-8") as file:
                file.write(as_line(rows[-1]))
        else:
            self._unsent = rows
            if time.monotonic() - self._sent_at > _UPLOAD_SECONDS:
                self.flush()

    def flush(self) -> None:
        if self._unsent is not None:
            self.replace_rows(self._unsent)

    def replace_rows(self, rows: list[Row]) -> None:
        with writing_to(self._path):
            self.lease.confirm()
            write_rows(self._path, rows)
        self._unsent, self._sent_at = None, time.monotonic()

    def finish(self, config: Config, rows: list[Row], summary: Row) -> None:
        title = f"{config.env or 'Own environment'}, {config.algorithm}"
        with writing_to(self._path):
            self.lease.confirm()
            draw_learning_curve(rows, title, self._path / CURVE)
            write_whole(self._path / SUMMARY, json.dumps(summary, indent=2) + "\n")

    def discard(self) -> None:
        """Frees the folder of a run that never started, so that a retry may use it."""
        if not self._has_begun:  # The files are another run's.
            return
        with contextlib.suppress(Exception):  # The fault that ended the run is the one to report.
            self.lease.confirm()
            remove_folder(self._path / CHECKPOINTS)
            for name in (CONFIG, MANIFEST, METRICS, INITIAL):
                remove_file(self._path / name)

    def close(self) -> None:
        self.lease.release()
