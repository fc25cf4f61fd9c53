"""Argument types, and the options that several commands share."""

import argparse
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from muzero.agent import Agent


def whole_number(lowest: int, highest: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        value = number(text)
        if not (value.is_integer() and lowest <= value <= highest):
            raise argparse.ArgumentTypeError(
                f"expected a whole number from {lowest:,} to {highest:,}, got '{text}'"
            )
        return int(value)

    return parse


def number(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"expected a finite number, got '{text}'")


seed = whole_number(0, 2**31 - 1)


def add_agent_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--env", metavar="ID", help="the environment (default: the run's)")
    parser.add_argument(
        "--best", action="store_true", help="use the best checkpoint, not the latest"
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="for the episodes")


def load_agent(path: str, arguments: argparse.Namespace) -> tuple["Agent", str]:
    """A run's agent, and the id of the environment to play it in."""
    from muzero.training.run_folder import load

    agent = load(path, "best" if arguments.best else "latest")
    stored = agent.config.env
    if arguments.env:
        return agent, arguments.env
    if stored is None:
        raise InputError(
            f"{path} was trained on an environment factory. Name an environment with --env."
        )
    if ":" in stored:
        raise InputError(
            f"{path} names the environment '{stored}', which would import a module, and a run "
            f"folder never runs code. If you trust it, add --env {stored}."
        )
    return agent, stored
