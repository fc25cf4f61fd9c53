import jax
import pytest

from muzero.cli import parse, processes


@pytest.mark.parametrize(("chosen", "expected"), [("", "host0:9876"), ("[::]:9876", "[::]:9876")])
def test_the_coordinator_listens_where_it_was_told(monkeypatch, chosen, expected):
    options = {}
    monkeypatch.setenv("JAX_COORDINATOR_BIND_ADDRESS", chosen)
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: options.update(given))
    command = "train chess --coordinator host0:9876 --processes 2 --rank 0"
    processes.join(parse(command.split())[1])
    assert options["coordinator_bind_address"] == expected
