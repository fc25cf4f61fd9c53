"""Play an environment at random, and say what would hinder training."""

import argparse

from muzero.cli import arguments as types
from muzero_envs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("env", metavar="ID", help="an environment id, or module:ID")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="key=value",
        help="players, channel_axis, pixels or max_episode_steps, as in training",
    )
    parser.add_argument(
        "--steps",
        type=types.whole_number(1, 10**7),
        default=2000,
        metavar="N",
        help="default: 2,000",
    )


def run(arguments: argparse.Namespace) -> None:
    from muzero.config import make_config
    from muzero_envs.check import check_env

    settings = make_config({}, arguments.overrides).model_dump(exclude_unset=True)
    if "env" in settings:
        raise InputError("Name the environment once, as in 'muzero check CartPole-v1'.")
    findings = check_env(arguments.env, arguments.steps, **settings)
    for level, message in findings:
        if level == "warning":
            print(f"warning: {message}")
    if errors := [message for level, message in findings if level == "error"]:
        raise InputError(" ".join(errors))
    print(f"{arguments.env} can be trained on.")
