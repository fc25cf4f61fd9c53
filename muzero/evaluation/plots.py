"""Pictures of a run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure


def draw_learning_curve(rows: Sequence[Mapping[str, Any]], title: str, path: Path) -> None:
    """Training and evaluation returns against environment steps, from rows of `metrics.jsonl`."""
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
    figure.savefig(path, dpi=110)
