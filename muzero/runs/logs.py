"""The rows of `metrics.jsonl`, of which each checkpoint holds a copy."""

import contextlib
import json
import warnings
from pathlib import Path

from muzero.locations import names_in, write_whole
from muzero.runs.checkpoints import Progress, read_progress, stored_checkpoints
from muzero.runs.run_folder import METRICS, Row, read_metrics, read_rows, read_summary


def as_line(row: Row) -> str:
    return json.dumps(row) + "\n"


def write_rows(folder: Path, rows: list[Row]) -> None:
    write_whole(folder / METRICS, "".join(map(as_line, rows)))


def checked_metrics(run: Path) -> list[Row]:
    """A run's rows. It warns if the rest of the folder shows that there were more."""
    # These are read first, as a run that is still going adds to its rows before it saves.
    least_rows, last_step = _known_extent(run)
    rows = read_metrics(run)
    reached = rows[-1].get("env_steps", 0) if rows else 0
    if len(rows) < least_rows or reached < last_step:
        warnings.warn(
            f"{run / METRICS} is cut short or has lost rows. It holds {len(rows)}, and ends at "
            f"step {reached:,}.",
            stacklevel=2,
        )
    return rows


def rows_before(checkpoint: Path, progress: Progress) -> tuple[list[Row], bool]:
    """The rows that came before a checkpoint, and whether the run's own file has them all.

    It warns if the file has not. A checkpoint of format 3 has no copy, so its rows stay lost.
    """
    run, count = checkpoint.parent.parent, progress.logged_rows
    logged, copied = (
        [row for row in read_rows(folder)[0] if row.get("env_steps", 0) <= progress.env_steps]
        for folder in (run, checkpoint)
    )
    if len(logged) >= count:
        return logged[:count], True
    rows = max(logged, copied[:count], key=len)
    state = "cut short or damaged" if METRICS in names_in(run) else "missing"
    lost = f"Training is not affected, but the curves lack {count - len(rows)} of {count} rows."
    outcome = "The checkpoint's copy takes its place." if len(rows) == count else lost
    warnings.warn(f"{run / METRICS} is {state}. {outcome}", stacklevel=2)
    return rows, False


def _known_extent(run: Path) -> tuple[int, int]:
    """The rows that the newest checkpoint counts, and a finished run's last step; 0 if unknown."""
    rows = 0
    with contextlib.suppress(OSError, ValueError, LookupError):
        rows = read_progress(stored_checkpoints(run)[-1]).logged_rows
    return rows, (read_summary(run) or {}).get("env_steps", 0)
