import threading

import pytest

import muzero
from muzero.explorer.answers import Explorer
from muzero.explorer.questions import GAMES
from muzero.explorer.server import Server


@pytest.fixture(scope="session")
def server():
    names = {game: f"pretrained:{game}-muzero" for game in GAMES}
    explorers = {game: Explorer(game, muzero.load(name), name) for game, name in names.items()}
    with Server(explorers, port=0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()
