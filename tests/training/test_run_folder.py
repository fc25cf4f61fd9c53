import json
import shutil
from pathlib import Path

import chex
import gymnasium as gym
import jax
import numpy as np
import pytest

import muzero
from muzero.runs.stored_agents import export
from muzero.training.loop import Loop


def test_what_a_run_folder_holds(cartpole_run):
    path = cartpole_run.path
    assert muzero.make_config(path / "config.yaml") == cartpole_run.config
    rows = [json.loads(line) for line in (path / "metrics.jsonl").read_text().splitlines()]
    assert rows == cartpole_run.metrics
    assert [row["env_steps"] for row in rows] == [*range(32, 400, 32), 400]
    assert [row["env_steps"] for row in rows if "eval_return" in row] == [224, 400]
    summary = json.loads((path / "summary.json").read_text())
    assert (summary["env_steps"], summary["updates"]) == (400, (400 - 20) * 4 // 16)
    assert (
        summary["seconds"] > 0
        and summary["versions"]["jax"] == jax.__version__
        and summary["hardware"]
    )
    assert (path / "learning_curve.png").read_bytes().startswith(b"\x89PNG")


def test_loading_gives_the_final_agent_and_builds_no_environment(cartpole_run, monkeypatch):
    monkeypatch.delattr(gym, "make")
    agent = muzero.load(cartpole_run.path)
    chex.assert_trees_all_equal(agent.weights, cartpole_run.agent.weights)
    assert type(agent.params) is dict and agent.spec == cartpole_run.agent.spec


def test_the_same_seed_gives_the_same_weights_and_another_does_not(cartpole_run, tmp_path):
    same, other = (
        muzero.train(cartpole_run.config, seed=seed, out=tmp_path / str(seed), progress=False)
        for seed in (0, 1)
    )
    chex.assert_trees_all_equal(same.agent.params, cartpole_run.agent.params)
    assert other.agent.weights.return_scale != same.agent.weights.return_scale


def test_the_best_and_the_latest_checkpoint_are_both_kept(cartpole_run, tmp_path, monkeypatch):
    scores, agents = iter([10, 500, 120]), []
    monkeypatch.setattr(Loop, "_evaluate", lambda *_: next(scores))
    run = muzero.train(
        cartpole_run.config,
        "evaluation.count=3",
        out=tmp_path,
        progress=False,
        on_evaluation=lambda row, agent: agents.append(agent),
    )
    assert run.summary["eval_return"] == 120
    chex.assert_trees_all_equal(muzero.load(tmp_path).weights, agents[2].weights)
    chex.assert_trees_all_equal(muzero.load(tmp_path, "best").weights, agents[1].weights)
    assert sorted(folder.name for folder in tmp_path.glob("checkpoints/*")) == ["384", "400"]


def test_a_stored_run_of_format_1_opens_and_acts_as_it_did():
    agent = muzero.load(Path(__file__).parent / "format_1")
    assert [agent.act(cue) for cue in (5, 6, 7)] == [-1, 0, 1]


@pytest.mark.parametrize("name", ["format_1_two_players", "format_2", "format_3", "format_4"])
def test_a_stored_run_of_take_away_opens_and_acts_as_it_did(name):
    agent, stones = muzero.load(Path(__file__).parent / name), np.eye(8, dtype=bool)
    assert [agent.act(stones[left]) + 1 for left in (2, 4, 5, 7)] == [2, 1, 2, 1]


def test_an_exported_agent_keeps_its_parameters_to_half_precision(cartpole_run, tmp_path):
    export(cartpole_run.agent, tmp_path, "Two\nlines: of note")
    agent = muzero.load(tmp_path)
    assert agent.config == cartpole_run.config
    chex.assert_trees_all_close(agent.params, cartpole_run.agent.params, rtol=1e-3, atol=1e-6)
    np.savez(tmp_path / "weights.npz", return_scale=np.array(print, object))
    with pytest.raises(muzero.InputError, match="damaged"):
        muzero.load(tmp_path)


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (
            lambda run: edit(run / "config.yaml", "width: 16", "width: 24"),
            "does not fit: .* needs the config.yaml",
        ),
        (lambda run: edit(run / "run.json", '"format": 4', '"format": 99'), "format 99"),
        (lambda run: edit(run / "run.json", "{", "["), "run.json is damaged"),
        (lambda run: shutil.rmtree(run / "checkpoints"), "no latest checkpoint"),
        (lambda run: [file.write_bytes(b"") for file in run.glob("checkpoints/*/*")], "damaged"),
        (shutil.rmtree, "not a run folder"),
    ],
)
def test_a_damaged_run_is_refused(cartpole_run, tmp_path, damage, message):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    damage(run)
    with pytest.raises(muzero.InputError, match=message):
        muzero.load(run)


@pytest.mark.parametrize(
    ("observation", "legal", "message"),
    [
        ([0, 0, 0], None, r"shape \(4,\)"),
        ([0, 0, 0, np.nan], None, "NaN"),
        ([0] * 4, [0, 0], "one or more true"),
        ([0] * 4, [1], "mask of 2"),
    ],
)
def test_act_refuses_bad_input(cartpole_run, observation, legal, message):
    with pytest.raises(muzero.InputError, match=message):
        cartpole_run.agent.act(observation, legal)
