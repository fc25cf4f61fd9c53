"""Argument types, and the options that several commands share."""

import argparse
import math
from collections.abc import Callable
from typing import Any

from muzero.locations import locate
from muzero_envs.errors import InputError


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
simulations = whole_number(0, 10**6)
AGENT_HELP = (
    "a run folder, pretrained:NAME, uct or random; "
    "AGENT@N,key=value,... sets its simulations and search.* keys"
)


def add_agent_options(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--env", metavar="ID", help="the environment (default: the agent's)")
    parser.add_argument(
        "--best", action="store_true", help="use the best checkpoint, not the latest"
    )
    parser.add_argument("--seed", type=seed, default=0, metavar="N", help="for the episodes")


def add_simulations_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--simulations", type=simulations, metavar="N", help="default: the run's; 1,000 for uct"
    )


def load_agents(names: list[str], arguments: argparse.Namespace) -> tuple[list[Any], str]:
    """The players that `names` stand for, and the id of the environment to play them in."""
    from muzero.runs.loading import load

    sources = [_split_settings(name) for name in names]
    env = arguments.env or _stored_env([source for source, _ in sources])
    players = []
    for number, (source, settings) in enumerate(sources):
        seed = (arguments.seed + number) % 2**31
        player = load(source, "best" if arguments.best else "latest", env=env, seed=seed)
        budget = getattr(arguments, "simulations", None)
        settings = [f"simulations={budget}"] * (budget is not None) + settings
        players.append(player.with_search(*settings) if settings else player)
    return players, env


def _split_settings(name: str) -> tuple[str, list[str]]:
    """uct@800,rave=300 gives uct, with simulations=800 and rave=300."""
    source, _, rest = name.rpartition("@")
    if not (source and (rest[:1].isdecimal() or "=" in rest)) or locate(name).exists():
        return name, []
    first, *others = rest.split(",")
    try:
        return source, [first if "=" in first else f"simulations={simulations(first)}", *others]
    except argparse.ArgumentTypeError as error:
        raise InputError(f"In '{name}', the simulations after @: {error}.") from None


def _stored_env(sources: list[str]) -> str:
    from muzero.environments import env_source
    from muzero.runs.loading import folder_of, is_baseline
    from muzero.runs.run_folder import read_settings

    trained = [source for source in sources if not is_baseline(source)]
    if not trained:
        raise InputError(f"{sources[0]} needs an environment, such as --env connect_four.")
    return str(env_source(read_settings(folder_of(trained[0]))[0], None))
