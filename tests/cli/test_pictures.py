"""`plot`, `diagnose`, `eval --video` and the sinks."""

import json
import shutil
import socket
import sys
from pathlib import Path

import numpy as np
import pytest
from imageio_ffmpeg import read_frames
from tiny import TINY

from muzero import load, plot, train
from muzero.evaluation.diagnosis import forecasts
from muzero.evaluation.explain import imagined_sum
from muzero.evaluation.trajectory import Episode


def fake_run(source, path, seed, simulations, returns, env="CartPole-v1"):
    path.mkdir()
    shutil.copy(source / "run.json", path)
    (path / "config.yaml").write_text(
        json.dumps({"env": env, "seed": seed, "search": {"simulations": simulations}})
    )
    rows = [{"env_steps": steps, "eval_return": value} for steps, value in returns.items()]
    (path / "metrics.jsonl").write_text("".join(json.dumps(r) + "\n" for r in rows) + '{"env_st')
    return path


def test_seeds_share_a_curve_over_the_steps_that_all_reached(cartpole_run, tmp_path):
    runs = [
        fake_run(cartpole_run.path, tmp_path / "a", 0, 8, {0: 0, 10: 10, 20: 50}),
        fake_run(cartpole_run.path, tmp_path / "b", 1, 8, {0: 2, 10: 20}),
        fake_run(cartpole_run.path, tmp_path / "c", 0, 16, {0: 1, 10: 7}),
        fake_run(cartpole_run.path, tmp_path / "d", 0, 16, {0: 3, 10: 4}),
    ]
    lines = plot(runs, metrics=["eval_return"]).axes[0].lines
    assert {line.get_label().strip(): line.get_ydata().tolist() for line in lines} == {
        "search.simulations=8 (2 seeds)": [1, 15],
        "search.simulations=16": [1, 7],
        str(tmp_path / "d"): [3, 4],
    }


def test_runs_on_factories_share_a_curve_only_if_they_are_named_alike(cartpole_run, tmp_path):
    runs = [
        fake_run(cartpole_run.path, tmp_path / name, seed, 8, {0: seed}, env=None)
        for seed, name in enumerate(["maze-0", "maze-1", "corridor"])
    ]
    lines = plot(runs, metrics=["eval_return"]).axes[0].lines
    assert [line.get_ydata().tolist() for line in lines] == [[0.5], [2]]


@pytest.mark.parametrize(
    ("key", "values", "labels"),
    [
        ("own_loss_terms", [{"q": 0.1}, {"q": 10.0}], ["own losses=0.1*q", "own losses=10.0*q"]),
        (
            "changes",
            [[], [{"env_steps": 5, "before": {"replay.ratio": 1}}]],
            ["before resuming=the same", "before resuming=replay.ratio=1"],
        ),
    ],
)
def test_runs_that_differ_outside_their_configs_get_a_curve_each(
    cartpole_run, tmp_path, key, values, labels
):
    runs = [fake_run(cartpole_run.path, tmp_path / str(seed), seed, 8, {0: 1}) for seed in (0, 1)]
    for run, value in zip(runs, values, strict=True):
        manifest = json.loads((run / "run.json").read_text())
        (run / "run.json").write_text(json.dumps(manifest | {key: value}))
    lines = plot(runs, metrics=["eval_return"]).axes[0].lines
    assert [line.get_label().strip() for line in lines] == labels


def test_plot_and_diagnose_write_pictures(muzero, cartpole_run, tmp_path):
    muzero("plot", cartpole_run.path, "--x", "seconds", "--out", tmp_path / "a.png")
    table = muzero("diagnose", cartpole_run.path, "--steps", 40, "--out", tmp_path / "b.png").out
    assert [line.split()[0] for line in table.splitlines()[1:-1]] == list("01234")
    assert all((tmp_path / name).read_bytes().startswith(b"\x89PNG") for name in ("a.png", "b.png"))


def test_a_forecast_at_depth_k_was_made_k_moves_earlier(cartpole_run):
    agent, rng = cartpole_run.agent, np.random.default_rng(0)
    observations = rng.normal(0, 0.1, (4, 4)).astype(np.float32)
    actions, paid = np.array([0, 1, 1], np.int32), np.array([1, 2, 4], np.float32)
    episode = Episode(observations, np.zeros(4, int), actions, paid, np.zeros(3), True)
    rewards, values = forecasts(agent.learned_model, agent.params, episode, 2)
    g = agent.config.discount
    np.testing.assert_allclose(values.real, [1 + 2 * g + 4 * g * g, 2 + 4 * g, 4, 0], rtol=1e-6)
    first, second, value = (term.value for term in imagined_sum(agent, episode, 1, 2).terms)
    found = [rewards.predicted[1, 2], rewards.predicted[2, 3], values.predicted[2, 3]]
    assert found == pytest.approx([first, second, value], abs=1e-4)
    assert np.isnan(values.predicted[2, :2]).all() and np.isnan(rewards.errors[0])


def test_a_video_has_a_frame_for_each_step(muzero, cartpole_run, tmp_path):
    result = muzero("eval", cartpole_run.path, "--video", tmp_path / "a b.GIF", "--json").out
    header, *frames = read_frames(str(tmp_path / "a b.GIF"))
    assert header["size"] == (600, 400) and frames[0] != frames[-1]
    assert len(frames) == pytest.approx(json.loads(result)["return"], abs=2)


def test_a_game_with_no_picture_is_drawn_from_its_planes(muzero, tmp_path):
    muzero("eval", "random", "--env", "minatar-breakout", "--video", tmp_path / "a.mp4")
    header, *frames = read_frames(str(tmp_path / "a.mp4"))
    assert header["size"] == (240, 240) and frames[0] != frames[-1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("plot {run} --metrics eval_retrun", "nearest is 'eval_return'"),
        ("plot {run} --out nowhere/a.png", "folder that exists"),
        ("plot nothing", "not a run folder"),
        ("eval {run} --video a.avi", "must end in .mp4 or .gif"),
        ("diagnose pretrained:connect_four-alphazero", "no learned model"),
        ("diagnose random --env CartPole-v1", "Only a trained agent"),
        ("diagnose {run} --depth 999", "depth runs from 1 to 200"),
    ],
)
def test_bad_requests_write_nothing(
    muzero, cartpole_run, arguments, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert message in muzero(*arguments.format(run=cartpole_run.path).split(), status=2).err
    assert not list(tmp_path.iterdir())


def test_the_sinks_get_every_row_and_nothing_about_the_machine(tmp_path, monkeypatch):
    for name, value in dict(MODE="offline", ERROR_REPORTING="false", SILENT="true").items():
        monkeypatch.setenv(f"WANDB_{name}", value)
    for name in ("CACHE_DIR", "CONFIG_DIR", "DATA_DIR"):
        monkeypatch.setenv(f"WANDB_{name}", str(tmp_path / "home"))
    out = tmp_path / "run"
    monkeypatch.setattr(socket, "gethostname", lambda: "private-host")
    options = dict(tensorboard=True, wandb="tests", on_evaluation=lambda *_: print("private text"))
    run = train("CartPole-v1", TINY, out=out, progress=False, **options)
    (events,), (run_state,) = Path(out, "tensorboard").iterdir(), out.glob("wandb/offline*/*.wandb")
    assert events.read_bytes().count(b"env_steps") == len(run.metrics)
    assert events.read_bytes().count(b"eval_return") == 2
    assert run_state.read_bytes().count(b"eval_return") >= 2
    for private in (b"private text", b"private-host", b"requirements.txt", sys.executable.encode()):
        assert private not in run_state.read_bytes()
    assert not list(run_state.parent.glob("files/*.txt"))
    assert load(out).config == run.config
