"""Watch the search think, step by step, on a local page."""

import argparse
import contextlib
import threading
import webbrowser

from muzero.cli import arguments as types
from muzero_envs.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "agent",
        metavar="AGENT",
        nargs="?",
        help="one for tic-tac-toe or Connect Four (default: the pretrained MuZero of each)",
    )
    parser.add_argument(
        "--port", type=types.whole_number(0, 65535), default=0, help="default: a free one"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    types.add_agent_options(parser)


def run(arguments: argparse.Namespace) -> None:
    from muzero.agent import Agent
    from muzero.explorer.answers import Explorer
    from muzero.explorer.questions import GAMES
    from muzero.explorer.server import Server

    if arguments.env not in (None, *GAMES):
        raise InputError(f"The page shows {' or '.join(GAMES)}, not {arguments.env}.")
    shipped = [f"pretrained:{game}-muzero" for game in GAMES if arguments.env in (None, game)]
    explorers = {}
    for name in [arguments.agent] if arguments.agent else shipped:
        (agent,), game = types.load_agents([name], arguments)
        if game not in GAMES or not isinstance(agent, Agent):
            raise InputError(f"The page needs an agent that searches {' or '.join(GAMES)}.")
        explorers[game] = Explorer(game, agent, name)
    with Server(explorers, arguments.port) as server, contextlib.suppress(KeyboardInterrupt):
        print(f"The page is at {server.url} until you press Ctrl-C.", flush=True)
        if not arguments.no_browser:  # A browser in the terminal would not return.
            threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()
