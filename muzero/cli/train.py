"""Train an agent, and write a run folder."""

import argparse
from typing import Any

from muzero.cli import arguments as types
from muzero.cli import processes


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "target", metavar="TARGET", help="a preset, a YAML file or an environment id"
    )
    parser.add_argument(
        "overrides", nargs="*", default=[], metavar="key=value", help="see 'muzero list keys'"
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--vectorise",
        action=argparse.BooleanOptionalAction,
        help="train the seeds at once (default: on an accelerator, if the environment is pure)",
    )
    parser.add_argument("--tensorboard", action="store_true", help="also log to DIR/tensorboard")
    parser.add_argument("--wandb", metavar="PROJECT", help="also log to Weights & Biases")
    processes.add_arguments(parser)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target(parser)
    parser.add_argument("--seed", type=types.seed, metavar="N")
    parser.add_argument(
        "--seeds", type=types.whole_number(1, 100), metavar="N", help="N runs, counted from --seed"
    )
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="a path, or a gs:// or s3:// URL (default: a new folder in runs/)",
    )
    parser.add_argument(
        "--init", metavar="AGENT", help="start from the weights of a run or of pretrained:NAME"
    )
    add_run_options(parser)


def run(arguments: argparse.Namespace) -> None:
    options = {
        key: getattr(arguments, key) for key in ("seed", "out", "init", "tensorboard", "wandb")
    }
    if arguments.seeds:
        from muzero.comparison.seeds import train_seeds

        options |= {"seeds": arguments.seeds, "vectorise": arguments.vectorise}
        print_result(train_seeds(arguments.target, arguments.overrides, **options))
    else:
        from muzero.training.train import train

        print_result(train(arguments.target, arguments.overrides, **options))


def print_result(result: Any) -> None:
    """Takes a `Run` or `Seeds`."""
    from muzero.devices import is_lead

    summary = result.summary
    if "seeds" in summary:
        each = ", ".join(f"{score:.4g}" for score in summary["eval_returns"])
        score = f"Final returns {each}: interquartile mean {summary['iqm']:.4g}"
        if summary["interval"]:
            caveat = ", too narrow with so few seeds" * (len(summary["seeds"]) < 5)
            low, high = summary["interval"]
            score += f" (95% interval {low:.4g} to {high:.4g}{caveat})"
    else:
        episodes = result.config.evaluation.episodes
        score = f"Final return {summary['eval_return']:.4g} over {episodes} episodes"
    if is_lead():
        print(f"{score}, after {summary['env_steps']:,} steps. Saved in {result.path}")
