import socket

import jax
import pytest

from muzero.cli import parse, processes


@pytest.mark.parametrize(("chosen", "expected"), [("", "host0:9876"), ("[::]:9876", "[::]:9876")])
def test_the_coordinator_listens_where_it_was_told(monkeypatch, chosen, expected):
    options = {}
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", chosen)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: options.update(given))
    command = "train chess --coordinator host0:9876 --processes 2 --rank 1"
    processes.join(parse(command.split())[1])
    assert options["coordinator_bind_address"] == expected


def test_a_port_that_is_taken_is_refused(muzero_main, monkeypatch):
    monkeypatch.delattr(jax.distributed, "initialize")  # It would crash the tests' process.
    with socket.create_server(("127.0.0.1", 0)) as server:
        joining = f"--coordinator 127.0.0.1:{server.getsockname()[1]} --processes 2 --rank 0"
        assert "another port" in muzero_main("train", "chess", *joining.split(), status=2).err
