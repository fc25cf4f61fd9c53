"""`muzero.plot`: curves from several run folders. Runs that differ only in seed share a curve."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from muzero.config.files import flatten
from muzero.evaluation.plots import picture_path, save
from muzero.evaluation.statistics import over_seeds
from muzero.locations import Place, locate
from muzero.runs.logs import checked_metrics
from muzero.runs.run_folder import read_manifest, read_settings, seed_folders
from muzero_envs.errors import InputError, nearest

Rows = list[dict[str, Any]]
_MOST_KEYS_IN_LABEL = 3
_NOT_ABOUT_LEARNING = ("checkpoint", "evaluation", "env")


def plot(
    runs: Iterable[Place] | Place,
    out: Place | None = None,
    *,
    metrics: Sequence[str] = ("train_return", "eval_return"),
    x: str = "env_steps",
) -> Figure:
    """One panel for each metric. A curve is its seeds' interquartile mean, in its interval."""
    path = None if out is None else picture_path(out)
    groups = _grouped(
        list(runs) if isinstance(runs, Iterable) and not isinstance(runs, str) else [runs]
    )
    metrics = [metrics] if isinstance(metrics, str) else metrics
    logged = {name for seeds in groups.values() for rows in seeds for row in rows for name in row}
    for name in (x, *metrics):
        if name not in logged:
            raise InputError(f"No run has logged '{name}'. {nearest(name, logged)}")

    figure = Figure(figsize=(6 * len(metrics), 4), layout="constrained")
    for axes, metric in zip(
        figure.subplots(1, len(metrics), squeeze=False)[0], metrics, strict=True
    ):
        for number, (label, seeds) in enumerate(groups.items()):
            grid, values = _aligned(seeds, x, metric)
            if not grid.size:
                continue
            label += f" ({len(values)} seeds)" if len(values) > 1 else ""
            style = "o-" if len(grid) < 30 else "-"
            iqm, low, high = over_seeds(values)
            axes.plot(grid, iqm, style, color=f"C{number}", label=f" {label}")
            axes.fill_between(grid, low, high, color=f"C{number}", alpha=0.2)
        axes.set(xlabel=x, ylabel=metric)
        axes.grid(alpha=0.3)
        for text in (*axes.legend(fontsize="small").texts, axes.xaxis.label, axes.yaxis.label):
            text.set_parse_math(False)
    if path is not None:
        save(figure, path)
    return figure


def _grouped(runs: Sequence[Place]) -> dict[str, list[Rows]]:
    """Each group's label is the settings that set it apart, or a folder if they are many."""
    named = [path for run in map(locate, runs) for path in seed_folders(run) or [run]]
    folders = list({path.resolve(): path for path in named}.values())
    if not folders:
        raise InputError("Name one or more run folders.")
    metrics = [checked_metrics(folder) for folder in folders]
    settings = [_settings(folder, rows) for folder, rows in zip(folders, metrics, strict=True)]
    seeds = [of_run.pop("seed") for of_run in settings]
    # An algorithm's own keys are missing from other algorithms' runs, and set only its own apart.
    found = defaultdict(set)
    for key, value in (pair for of_run in settings for pair in of_run.items()):
        found[key].add(repr(value))
    varied = [key for key, values in found.items() if len(values) > 1]
    groups, taken = defaultdict(list), set()
    for folder, of_run, seed, rows in zip(folders, settings, seeds, metrics, strict=True):
        label = ", ".join(f"{key}={of_run[key]}" for key in varied if key in of_run)
        if not 0 < len(varied) <= _MOST_KEYS_IN_LABEL:
            label = str(folders[settings.index(of_run)])
        if (label, seed) in taken:  # One seed twice means that something else differs.
            label = str(folder)
        taken.add((label, seed))
        groups[label].append(rows)
    return groups


def _settings(folder: Path, rows: Rows) -> dict[str, Any]:
    """The config, and what the folder knows of the parts that came from Python."""
    settings = flatten(read_settings(folder)[0].model_dump())
    manifest = read_manifest(folder)
    # Formats 1 and 2 stored no weights, so there only the logged names tell terms apart.
    logged = {
        name.removeprefix("loss/") for row in rows for name in row if name.startswith("loss/")
    }
    is_old = manifest.format < 3
    terms = {name: name for name in logged if is_old and f"loss.{name}" not in settings}
    terms |= {name: f"{weight!r}*{name}" for name, weight in manifest.own_loss_terms.items()}
    # A run that was resumed with other settings did not have today's throughout.
    replaced = [
        f"{key}={value}"
        for change in manifest.changes
        for key, value in change.before.items()
        if key.partition(".")[0] not in _NOT_ABOUT_LEARNING
    ]
    # A factory has no name, so only folders that are named alike can be taken to share one.
    but_for_seed = re.sub(rf"(?<!\d)0*{settings['seed']}(?=\D*$)", "*", str(folder))
    return settings | {
        "env": settings["env"] or but_for_seed,
        "init": manifest.init or "none",
        "own networks": "+".join(manifest.own_networks) or "none",
        "own losses": "+".join(terms[name] for name in sorted(terms)) or "none",
        "before resuming": " ".join(replaced) or "the same",
    }


def _aligned(seeds: list[Rows], x: str, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Points `[P]` in the stretch that every seed covers, and each seed's values `[seeds, P]`."""
    series = [
        [(row[x], row[metric]) for row in rows if x in row and metric in row] for rows in seeds
    ]
    curves: list[np.ndarray] = [np.array(points).T for points in series if points]
    if not curves:
        return np.zeros(0), np.zeros((0, 0))
    start, end = max(xs[0] for xs, _ in curves), min(xs[-1] for xs, _ in curves)
    grid = np.unique(curves[0][0].clip(start, end))
    return grid, np.array([np.interp(grid, xs, ys) for xs, ys in curves])
