"""The picture that each run saves, and where pictures and videos may go."""

import io
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from muzero.locations import Place, is_local, locate, reason, write_whole
from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def output_path(out: Place, suffixes: Collection[str]) -> Path:
    """Refuses, before any work, a file that could not be written."""
    path = locate(out)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path} must end in {' or '.join(suffixes)}.")
    has_folder = not is_local(path) or (path.parent.is_dir() and os.access(path.parent, os.W_OK))
    if path.is_dir() or not has_folder:
        raise InputError(f"Cannot write {path}: it must be a file in a folder that exists.")
    return path


def picture_path(out: Place) -> Path:
    return output_path(out, (".png", ".svg", ".pdf"))


def save(figure: "Figure", path: Path, dpi: int = 110) -> None:
    try:
        path.write_bytes(_drawn(figure, path.suffix, dpi))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {reason(error)}.") from error


def _drawn(figure: "Figure", suffix: str, dpi: int = 110) -> bytes:
    figure.savefig(picture := io.BytesIO(), format=suffix[1:].lower(), dpi=dpi)
    return picture.getvalue()


def draw_learning_curve(rows: Sequence[Mapping[str, Any]], title: str, path: Path) -> None:
    """Training and evaluation returns against environment steps, from rows of `metrics.jsonl`."""
    from matplotlib.figure import Figure  # A run need not wait a third of a second for it.

    figure = Figure(figsize=(7, 4))
    axes = figure.subplots()
    for key, style, label in (
        ("train_return", "-", "training, with exploration"),
        ("eval_return", "o-", "evaluation"),
    ):
        points = [row for row in rows if key in row]
        axes.plot([p["env_steps"] for p in points], [p[key] for p in points], style, label=label)
    axes.set(xlabel="environment steps", ylabel="mean return")
    axes.set_title(title, parse_math=False)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.subplots_adjust(bottom=0.13)
    write_whole(path, _drawn(figure, path.suffix))
