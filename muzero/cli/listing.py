"""List the presets, environments and agents; or the algorithms; or the keys with their defaults."""

import argparse

import muzero_configs
from muzero import pretrained
from muzero_envs.catalogue import BOARD_GAMES, CHANCE_GAMES, MINATAR_GAMES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "what", nargs="?", choices=["targets", "algorithms", "keys"], default="targets"
    )


def run(arguments: argparse.Namespace) -> None:
    if arguments.what == "algorithms":
        from muzero.config.registry import registered

        for name, registration in registered().items():
            print(name, *(f" {name}.{field}" for field in registration.setting_names))
        return
    if arguments.what == "keys":
        from muzero.config.files import to_yaml
        from muzero.config.schema import Config

        print(to_yaml(Config()), end="")
        print("# 'muzero list algorithms' has the keys of your own algorithms.")
        return
    print("Presets")
    for name, path in muzero_configs.presets().items():
        headline = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        print(f"  {name:<24}{headline}")
    print("\nEnvironment ids")
    print("  Gymnasium         any id, such as Acrobot-v1 or Pendulum-v1")
    print("  Atari             ALE ids, such as ALE/Pong-v5")
    print(f"  pgx boards        {', '.join(BOARD_GAMES)}")
    print(f"  pgx, with chance  {', '.join(CHANCE_GAMES)}")
    print(f"  MinAtar           {', '.join(MINATAR_GAMES)}")
    print("  PettingZoo        two-player ids, such as classic/tictactoe_v3")
    print("\nAgents, besides run folders")
    for name in (*pretrained.agents(), "uct", "random"):
        print(f"  {name}")
