import json

import flax.linen as nn
import pytest
from tiny import TINY

import muzero
from muzero.comparison import compare as comparing


class Flat(nn.Module):
    @nn.compact
    def __call__(self, board):
        return nn.Dense(8, name="flat")(board.reshape(len(board), -1))


def test_a_comparison_is_matched_and_its_report_holds_its_results(tmp_path, monkeypatch):
    monkeypatch.setattr(comparing, "BUDGETS", (4,))
    settings = muzero.make_config("tic_tac_toe", TINY, "replay.symmetries=true")
    opponent = muzero.load("random", env="tic_tac_toe")
    own = dict(networks=muzero.OwnNetworks(Flat()))
    options = dict(seeds=2, games=8, opponent=opponent, out=tmp_path, progress=False, **own)
    results = muzero.compare(settings, ["muzero", "alphazero"], **options).results
    assert results == json.loads((tmp_path / "results.json").read_text())

    agents = [muzero.load(tmp_path / f"{name}-seed1", **own) for name in results["configs"]]
    assert all("flat" in agent.params["params"]["representation"] for agent in agents)
    learned, given = (agent.config for agent in agents)
    assert given.replay.symmetries and not learned.replay.symmetries
    assert muzero.make_config(learned, "algorithm=alphazero", "replay.symmetries=true") == given
    assert [[p["env_steps"] for p in run["curve"]] for run in results["runs"]] == [
        [0, 224, 400]
    ] * 4

    report = (tmp_path / "report.md").read_text("utf-8")
    wins, draws, losses = (
        sum(match[key] for match in results["matches"]) for key in ("wins", "draws", "losses")
    )
    assert wins + draws + losses == 16
    assert f"({wins}/{draws}/{losses})" in report and f"({losses}/{draws}/{wins})" in report
    assert (tmp_path / "strength.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(muzero.InputError, match="not empty"):
        muzero.compare(settings, **options)
