"""A comparison's results as report.md, with one picture."""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from muzero.evaluation.plots import save
from muzero.evaluation.statistics import over_seeds
from muzero.locations import write_whole

REPORT, PICTURE, RESULTS = "report.md", "strength.png", "results.json"
Results = dict[str, Any]
_PANELS = (
    ("curve", "env_steps", "environment steps"),
    ("curve", "seconds", "seconds of training"),
    ("budgets", "simulations", "simulations at play time"),
)


def write_report(results: Results, folder: Path) -> None:
    write_whole(folder / RESULTS, json.dumps(results) + "\n")
    _draw(results, folder / PICTURE)
    sections = [_introduction(results), f"![Strength]({PICTURE})", _final_strength(results)]
    sections += [_cross_play(results)] if results["matches"] else []
    sections.append(_by_budget(results))
    write_whole(folder / REPORT, "\n\n".join(sections) + "\n")


def _column(results: Results, algorithm: str, series: str, key: str) -> np.ndarray:
    """`[seeds, points]`."""
    runs = [run for run in results["runs"] if run["algorithm"] == algorithm]
    return np.array([[point[key] for point in run[series]] for run in runs])


def _strength_label(results: Results) -> str:
    return f"score against {results['opponent']}" if results["opponent"] else "mean return"


def _draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 3.8), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    for axes, (series, key, label) in zip(panels, _PANELS, strict=True):
        for algorithm in results["configs"]:
            x = _column(results, algorithm, series, key).mean(0)
            iqm, low, high = over_seeds(_column(results, algorithm, series, "strength"))
            axes.plot(x, iqm, "o-", label=algorithm)
            axes.fill_between(x, low, high, alpha=0.2)
        if key == "simulations":
            axes.set_xscale("log", base=2)
            axes.set_xticks(x)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlabel(label)
        axes.grid(alpha=0.3)
    if results["opponent"]:
        low, high = panels[0].get_ylim()
        panels[0].set_ylim(max(low, 0), min(high, 1))
        panels[0].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[0].set_ylabel(_strength_label(results))
    panels[0].legend(loc="lower right")
    save(figure, path, dpi=100)


def _introduction(results: Results) -> str:
    configs, hardware = results["configs"], results["hardware"]
    config = next(iter(configs.values()))
    seeds = sorted({run["seed"] for run in results["runs"]})
    env = re.sub(r"[^\w/:.-]", "?", results["env"] or "")
    network = ", ".join(f"{key} {config['network'][key]}" for key in ("torso", "width", "blocks"))
    lines = [
        f"# {' and '.join(configs)} on {f'`{env}`' if env else 'your environment'}",
        "",
        f"- Each run: {config['env_steps']:,} environment steps at "
        f"{config['search']['simulations']} simulations; {network}.",
        f"- Seeds: {', '.join(map(str, seeds))}. "
        + (
            "Figures are interquartile means over seeds, with 95% bootstrap intervals."
            if seeds[1:]
            else "One seed gives no interval."
        ),
        f"- Strength is the {_strength_label(results)}, over {results['games']:,} "
        + (
            "games from random openings. A draw counts half."
            if results["opponent"]
            else "episodes."
        ),
        f"- Hardware: {hardware['device']}, {hardware['system']}, {hardware['cpu_cores']} cores; "
        f"jax {results['versions']['jax']}. Times include compilation, which later runs reuse.",
    ]
    for name, settings in configs.items():
        rules = (
            "plans with the true rules"
            if name in results["given_the_rules"]
            else "learns its model"
        )
        symmetries = "and is given the board's" if settings["replay"]["symmetries"] else "without"
        lines.append(f"- `{name}` {rules}, {symmetries} symmetries.")
    return "\n".join(lines)


def _final_strength(results: Results) -> str:
    rows = []
    for name in results["configs"]:
        finals = _column(results, name, "curve", "strength")[:, -1]
        seconds = _column(results, name, "curve", "seconds")[:, -1]
        each = ", ".join(_figure(results, [final]) for final in finals)
        rows.append([name, _figure(results, finals), each, ", ".join(f"{s:.0f}" for s in seconds)])
    return _section("Final agents", ["", "Strength", "Each seed", "Seconds"], rows)


def _cross_play(results: Results) -> str:
    def cell(row: str, column: str) -> str:
        records = [
            (match["wins"], match["draws"], match["losses"])[:: 1 if is_first else -1]
            for match in results["matches"]
            if (is_first := match["players"] == [row, column]) or match["players"] == [column, row]
        ]
        if not records:
            return ""
        scores = np.array(records) @ [1, 0.5, 0] / results["games"]
        return f"{_figure(results, scores)} ({'/'.join(map(str, np.sum(records, 0)))})"

    names = list(results["configs"])
    rows = [[row, *(cell(row, column) for column in names)] for row in names]
    note = "The row's score, and its wins/draws/losses. Agents of the same seed meet."
    return _section("Cross-play", ["", *names], rows, note)


def _by_budget(results: Results) -> str:
    budgets = [str(point["simulations"]) for point in results["runs"][0]["budgets"]]
    rows = [
        [name, *(_figure(results, x) for x in _column(results, name, "budgets", "strength").T)]
        for name in results["configs"]
    ]
    return _section("Strength by simulations at play time", ["", *budgets], rows)


def _figure(results: Results, by_seed: Any) -> str:
    style = ".1%" if results["opponent"] else ".4g"
    iqm, low, high = map(float, over_seeds(by_seed))
    return f"{iqm:{style}}" + ("" if np.isnan(low) else f" [{low:{style}}, {high:{style}}]")


def _section(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], note: str = ""
) -> str:
    table = [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)]
    return "\n\n".join(filter(None, [f"## {title}", note, "\n".join(table)]))
