"""A run's checkpoints. A checkpoint is whole once it has `progress.json`, which is written last."""

import contextlib
from pathlib import Path

import pydantic

from muzero.locations import names_in, remove_file, remove_folder
from muzero.runs.run_folder import SUMMARY, read_manifest

CHECKPOINTS, PROGRESS, SHARED_STATE = "checkpoints", "progress.json", "shared.npz"
AGENTS = {"latest": "latest.npz", "best": "best.npz"}
KEPT = 2  # So that one is left if the newest is damaged.
_UNFINISHED_IN_FORMAT_3 = ".unfinished"


class RunningMetricsState(pydantic.BaseModel):
    returns: list[float]  # Of the episodes under way.
    lengths: list[float]
    sums: dict[str, float] = {}
    counts: dict[str, int] = {}
    episodes: int = 0


class Progress(pydantic.BaseModel):
    """A checkpoint's counters."""

    env_steps: int = 0
    updates: int = 0
    seconds: float = 0.0
    logged_rows: int = 0
    best_score: float | None = None
    tally: RunningMetricsState | None = None
    parts: int = 0  # The processes that wrote their environments' state; 0 if none is stored.


def stored_checkpoints(run: Path) -> list[Path]:
    """The whole checkpoints, oldest first."""
    return [folder for folder in _numbered(run) if is_whole(folder)]


def newest_checkpoint(run: Path) -> Path | None:
    """The checkpoint to load or resume from.

    In a finished run, and in format 3, no numbered folder is half written. One that is not whole
    is then returned all the same, so that its damage is reported and not passed over.
    """
    may_be_writing = read_manifest(run).format > 3 and SUMMARY not in names_in(run)
    folders = stored_checkpoints(run) if may_be_writing else _numbered(run)
    return folders[-1] if folders else None


def is_whole(folder: Path) -> bool:
    return PROGRESS in names_in(folder)


def way_back(damaged: Path) -> str:
    """Advice for when a checkpoint cannot be read."""
    earlier = [folder for folder in stored_checkpoints(damaged.parent.parent) if folder != damaged]
    return f" To use the one of step {earlier[-1].name}, remove {damaged}." if earlier else ""


def read_progress(folder: Path) -> Progress:
    if not is_whole(folder):
        raise ValueError(f"{PROGRESS} is missing")
    return Progress.model_validate_json((folder / PROGRESS).read_bytes())


def part_path(folder: Path, process: int) -> Path:
    return folder / f"environments-{process}.npz"


def remove_unfinished(run: Path) -> None:
    for name in names_in(run / CHECKPOINTS):
        folder = run / CHECKPOINTS / name
        if name.endswith(_UNFINISHED_IN_FORMAT_3) or (name.isdecimal() and not is_whole(folder)):
            remove_folder(folder)


def remove_old(run: Path) -> None:
    """Keeps the newest checkpoints. What cannot be removed now is left for the next time."""
    oldest_kept = stored_checkpoints(run)[-KEPT:][0]
    for folder in _numbered(run):
        if int(folder.name) < int(oldest_kept.name):
            remove_checkpoint(folder)


def remove_checkpoint(folder: Path) -> None:
    with contextlib.suppress(OSError):
        remove_file(folder / PROGRESS)  # So a kill leaves nothing that looks whole.
        remove_folder(folder)


def _numbered(run: Path) -> list[Path]:
    names = [name for name in names_in(run / CHECKPOINTS) if name.isdecimal()]
    return [run / CHECKPOINTS / name for name in sorted(names, key=int)]
