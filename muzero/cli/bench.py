"""Time our search beside mctx and beside the model calls alone (the floor)."""

import argparse
import dataclasses
import itertools
import json
import statistics
import sys
from typing import TYPE_CHECKING, Any

from muzero.cli import arguments as types
from muzero_envs.catalogue import BOARD_GAMES
from muzero_envs.errors import nearest

if TYPE_CHECKING:
    from muzero.benchmark.measure import Row

_RULES = ("puct", "gumbel", "chance")
_MODELS = ("mlp", "residual", *BOARD_GAMES)
_HEADER = (
    f"{'':46}{'ms per search':^29}{'':16}{'compile, s':^14}{'memory, MB':^18}\n"
    f"{'model':<13}{'batch':>6}{'sims':>6}{'acts':>5}{'width':>6} {'priors':<7}{'rule':<6}"
    f"{'ours':>9}{'mctx':>10}{'floor':>9}{'speed-up':>9}{'/floor':>7}"
    f"{'ours':>6}{'mctx':>6}{'ours':>9}{'mctx':>9}"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--suite",
        choices=["grid", "models", "large"],
        action="append",
        help="default: grid and models, and on an accelerator large too",
    )
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        metavar="B,S,A,W[,MODEL]",
        help="batch, simulations, actions, width, and mlp (default), residual or a pgx board game",
    )
    parser.add_argument(
        "--rule", choices=_RULES, action="append", help="default: all; chance is Stochastic MuZero"
    )
    parser.add_argument(
        "--priors", choices=["flat", "peaked"], action="append", help="default: both"
    )
    parser.add_argument(
        "--form", choices=["auto", "scalar", "sweep", "lockstep", "pallas"], default="auto"
    )
    parser.add_argument(
        "--seconds", type=types.number, default=0.5, help="of timing for each row; 0 only compiles"
    )
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, and the table on standard error"
    )


def run(arguments: argparse.Namespace) -> None:
    import jax

    from muzero.benchmark.measure import measure
    from muzero.benchmark.workloads import SUITES, Shape
    from muzero.machine import describe_machine

    jax.config.update("jax_enable_compilation_cache", False)  # Compilation is being timed.
    usual = ["grid", "models"] + ["large"] * (jax.default_backend() != "cpu")
    groups = {name: SUITES[name] for name in arguments.suite or ([] if arguments.shape else usual)}
    if arguments.shape:
        groups["shapes"] = [Shape(*shape) for shape in arguments.shape]
    rules = arguments.rule or _RULES
    table = sys.stderr if arguments.json else sys.stdout
    machine = describe_machine()
    print(
        f"{', '.join(map(str, machine['hardware'].values()))} cores, jax {jax.__version__}",
        file=table,
    )

    report: dict[str, Any] = {**machine, "rows": [], "summary": []}
    for group, shapes in groups.items():
        print(f"\n{_HEADER}", file=table)
        rows = []
        for shape, priors in itertools.product(shapes, arguments.priors or ["flat", "peaked"]):
            for row in measure(shape, priors, rules, max(arguments.seconds, 0), arguments.form):
                print(_format(row), file=table, flush=True)
                rows.append(row)
        report["rows"] += [
            {
                "suite": group,
                **dataclasses.asdict(row),
                "shape": row.shape._asdict(),
                "speedup": row.speedup,
            }
            for row in rows
        ]
        for rule in rules:
            if speedups := [row.speedup for row in rows if row.rule == rule and row.speedup]:
                mean, lowest = statistics.geometric_mean(speedups), min(speedups)
                report["summary"].append(
                    dict(suite=group, rule=rule, geometric_mean=mean, lowest=lowest)
                )
                print(
                    f"{group}, {rule}: {mean:.1f}x mctx (geometric mean), {lowest:.1f}x at least",
                    file=table,
                )
    if arguments.json:
        print(json.dumps(report))


def _format(row: "Row") -> str:
    shape, costs = row.shape, (row.ours, row.mctx)
    ours, mctx, floor = (1000 * (cost.seconds or float("nan")) for cost in (*costs, row.floor))
    times = f"{ours:9.2f}{mctx:10.2f}{floor:9.2f}{mctx / ours:8.1f}x{ours / floor:6.1f}x"
    return (
        f"{shape.model:<13}{shape.batch:6}{shape.simulations:6}{shape.actions:5}{shape.width:6} "
        f"{row.priors:<7}{row.rule:<6}{times if row.speedup else '':44}"
        + "".join(f"{cost.compile_seconds:6.2f}" for cost in costs)
        + "".join(f"{cost.peak_bytes / 1e6:9.1f}" for cost in costs)
    )


def _shape(text: str) -> tuple[Any, ...]:
    fields = [field.strip().lower() for field in text.split(",")]
    if len(fields) not in (4, 5):
        raise argparse.ArgumentTypeError(f"expected four numbers such as 64,50,18,64, got '{text}'")
    if fields[4:] and fields[4] not in _MODELS:
        raise argparse.ArgumentTypeError(
            f"unknown model '{fields[4]}'. {nearest(fields[4], _MODELS)[:-1]}"
        )
    limits = (2**20, 10**6, 10**5, 2**14)
    sizes = (
        types.whole_number(1, most)(field) for most, field in zip(limits, fields, strict=False)
    )
    return *sizes, *fields[4:]
