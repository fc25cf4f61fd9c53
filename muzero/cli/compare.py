"""Train algorithms on matched networks and budgets, and write one report."""

import argparse

from muzero.cli import arguments as types
from muzero.cli import train


def add_arguments(parser: argparse.ArgumentParser) -> None:
    train.add_target(parser)
    parser.add_argument(
        "--algorithms",
        default="muzero,alphazero",
        metavar="A,B",
        help="default: muzero,alphazero",
    )
    parser.add_argument(
        "--seeds", type=types.whole_number(1, 100), default=3, metavar="N", help="default: 3"
    )
    parser.add_argument(
        "--games",
        type=types.whole_number(1, 10**6),
        default=200,
        metavar="N",
        help="behind each measurement (default: 200)",
    )
    parser.add_argument("--opponent", metavar="AGENT", help="the evaluator (default: uct@100)")
    parser.add_argument("--out", metavar="DIR", help="default: a new folder in runs/")


def run(arguments: argparse.Namespace) -> None:
    from muzero.config import make_config

    config = make_config(arguments.target, arguments.overrides)

    from muzero.comparison.compare import compare
    from muzero.comparison.report import REPORT

    opponent = None
    if arguments.opponent:
        where = argparse.Namespace(env=config.env, seed=0, best=False)
        (opponent,), _ = types.load_agents([arguments.opponent], where)
    path = compare(
        arguments.target,
        arguments.algorithms,
        arguments.overrides,
        seeds=arguments.seeds,
        games=arguments.games,
        opponent=opponent,
        out=arguments.out,
    ).path
    print((path / REPORT).read_text(encoding="utf-8"))
    print(f"Saved in {path / REPORT}")
