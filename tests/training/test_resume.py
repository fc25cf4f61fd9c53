import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from tiny import TINY, TINY_ARGUMENTS, lowerings

import muzero
from muzero.runs.archives import read_archive
from muzero.runs.checkpoints import stored_checkpoints
from muzero.runs.run_folder import read_manifest, read_metrics
from muzero.training.loop import Loop
from muzero.training.trainer import Trainer
from muzero_envs.probes import TakeAway

KILLED_IN_A_SAVE = """
import os, signal, sys
import numpy as np
from muzero.cli import main

write = np.savez

def write_and_die(file, **arrays):
    if file.name.endswith("256/shared.npz"):
        os.kill(os.getpid(), signal.SIGKILL)
    write(file, **arrays)

np.savez = write_and_die
main(sys.argv[1:])
"""


def assert_same_run(found, expected):
    """Every stored array, replay included, and every row but for its time."""
    files = sorted(stored_checkpoints(expected)[-1].glob("*.npz"))
    assert len(files) == 4
    for file in files:
        twin = stored_checkpoints(found)[-1] / file.name
        chex.assert_trees_all_equal(read_archive(twin), read_archive(file), strict=True)
    rows = [[row | {"seconds": 0} for row in read_metrics(run)] for run in (found, expected)]
    assert rows[0] == rows[1]


def test_a_process_killed_in_a_save_resumes_to_the_same_bits(tic_tac_toe_run, tmp_path):
    command = ["train", "tic_tac_toe", *TINY_ARGUMENTS, "--out", tmp_path]
    died = subprocess.run([sys.executable, "-c", KILLED_IN_A_SAVE, *command], capture_output=True)
    assert died.returncode == -signal.SIGKILL and (tmp_path / "checkpoints/256/latest.npz").exists()
    assert read_metrics(tmp_path)[-1]["env_steps"] > int(stored_checkpoints(tmp_path)[-1].name)
    run = muzero.resume(tmp_path, progress=False)
    assert_same_run(tmp_path, tic_tac_toe_run.path)
    assert len(list(tmp_path.glob("checkpoints/*"))) == 2
    assert np.all(np.diff([row["seconds"] for row in run.metrics]) >= 0)


def test_signals_save_and_exit_and_nothing_is_lost_or_recompiled(tmp_path, monkeypatch):
    """Ctrl-C comes between two rows of metrics, and SIGTERM inside an evaluation."""
    options = {"reanalyse": 0.5, "priority_exponent": 0.6, "frames": "host"}
    config = muzero.make_config(TINY, {"replay": options, "max_episode_steps": 3})
    monkeypatch.setattr("muzero.training.loop._MOST_METRIC_ROWS", 4)
    whole = muzero.train(config, env=TakeAway, out=tmp_path / "whole", progress=False)
    signals, iterate = {128: signal.SIGINT, 192: signal.SIGTERM}, Loop._iterate

    def iterate_and_signal(loop):
        if number := signals.pop(loop._first.progress.env_steps, None):
            signal.raise_signal(number)
        iterate(loop)

    monkeypatch.setattr(Loop, "_iterate", iterate_and_signal)
    path, handler = tmp_path / "cut", signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt, match="step 160. To go on: muzero.resume.*own parts"):
        muzero.train(config, env=TakeAway, out=path, progress=False)
    with pytest.raises(KeyboardInterrupt, match="step 224") as stopped:
        muzero.resume(path, env=TakeAway, progress=False)
    assert stopped.value.signal == signal.SIGTERM and read_metrics(path)[-1]["env_steps"] == 128
    with lowerings() as counts:
        muzero.resume(path, env=TakeAway, progress=False)
    assert_same_run(path, whole.path)
    assert counts["jit(learn)"] == counts["jit(reanalyse)"] == counts["jit(record)"] == 1
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_run_killed_before_its_first_checkpoint_starts_again(cartpole_run, tmp_path):
    for name in ("config.yaml", "run.json"):
        shutil.copy(cartpole_run.path / name, tmp_path)
    (tmp_path / "metrics.jsonl").write_text('{"env_steps": 32}\n{"env_st')
    muzero.resume(tmp_path, progress=False)
    assert_same_run(tmp_path, cartpole_run.path)


def test_a_host_environments_episodes_are_cut_as_truncations(cartpole_run, tmp_path, monkeypatch):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    before, seen, iterate = (
        read_archive(run / "checkpoints/400/environments-0.npz"),
        [],
        Trainer.iterate,
    )

    def spy(trainer, state, schedule):
        seen.append(jax.tree.map(np.array, state.replay))
        return iterate(trainer, state, schedule)

    monkeypatch.setattr(Trainer, "iterate", spy)
    extended = muzero.resume(run, "env_steps=600", progress=False)
    env, cursor, rows = np.arange(4), before["replay/cursor"], seen[0].rows
    under_way = ~before["replay/rows/terminated"][env, cursor - 1]
    assert under_way.any() and (seen[0].cursor == cursor + under_way).all()
    assert (rows.truncated[env, cursor - 1] == under_way).all() and rows.final[env, cursor][
        under_way
    ].all()
    np.testing.assert_array_equal(
        rows.observation[env, cursor][under_way], before["collection/turn/observation"][under_way]
    )
    assert extended.metrics[: len(cartpole_run.metrics)] == cartpole_run.metrics
    assert extended.metrics == read_metrics(run) and extended.summary["env_steps"] == 600
    assert json.loads((run / "summary.json").read_text())["updates"] == (600 - 20) * 4 // 16
    assert read_manifest(run).changes[0].model_dump() == {
        "env_steps": 400,
        "before": {"env_steps": 400},
    }


def test_a_finished_run_is_left_as_it_is(cartpole_run, tmp_path):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    files = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    assert muzero.resume(run, progress=False).summary == cartpole_run.summary
    assert files == {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}


def sorted_numbers(tree):
    return np.sort(np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)]))


@pytest.mark.parametrize("name", ["format_3", "format_4"])
def test_a_stored_run_is_extended_with_its_optimiser_and_longer_rings(name, tmp_path, monkeypatch):
    run = shutil.copytree(Path(__file__).parent / name, tmp_path / "run")
    stored, optimisers, iterate = (
        read_archive(run / "checkpoints/4096/shared.npz"),
        [],
        Trainer.iterate,
    )

    def spy(trainer, state, schedule):
        optimisers.append(sorted_numbers(state.learner.optimizer))
        return iterate(trainer, state, schedule)

    monkeypatch.setattr(Trainer, "iterate", spy)
    steps = muzero.load(run).config.env_steps + 64
    changes = {"env_steps": steps, "replay.capacity": 512}
    agent, stones = (
        muzero.resume(run, changes, env=TakeAway, progress=False).agent,
        np.eye(8, dtype=bool),
    )
    assert [agent.act(stones[left]) + 1 for left in (2, 4, 5, 7)] == [2, 1, 2, 1]
    part = read_archive(stored_checkpoints(run)[-1] / "environments-0.npz")
    assert part["replay/rows/action"].shape == (4, 128) and (part["replay/size"] == 80).all()
    kept = [array for key, array in stored.items() if key.startswith("learner/optimizer/")]
    np.testing.assert_array_equal(optimisers[0], sorted_numbers(kept))


TERM = muzero.LossTerm("own", 1.0, lambda unrolled, batch: batch.values)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (dict(overrides="network.width=8"), "network.width=16, which cannot become 8"),
        (dict(overrides="seed=1"), "seed=0, which cannot become 1"),
        (dict(overrides="env_steps=200"), "has taken 400 steps"),
        (dict(env="Acrobot-v1"), "was trained on"),
        (dict(loss_terms=[TERM]), "same loss_terms="),
    ],
)
def test_what_would_make_it_another_run_is_refused(cartpole_run, tmp_path, arguments, message):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    with pytest.raises(muzero.InputError, match=message):
        muzero.resume(run, **arguments)
    assert read_metrics(run) == cartpole_run.metrics and (run / "summary.json").exists()


def test_a_stored_name_never_imports_a_module(cartpole_run, tmp_path):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    config = run / "config.yaml"
    config.write_text(config.read_text().replace("CartPole-v1", "this:Env-v0"))
    with pytest.raises(muzero.InputError, match="pass it again as env="):
        muzero.resume(run)
    assert "this" not in sys.modules


def test_a_folder_that_holds_only_an_agent_is_refused(cartpole_run, tmp_path):
    muzero.train(cartpole_run.config, "checkpoint.resumable=false", out=tmp_path, progress=False)
    assert muzero.load(tmp_path, "best") and not list(tmp_path.rglob("environments*"))
    with pytest.raises(muzero.InputError, match="checkpoint.resumable=false"):
        muzero.resume(tmp_path)
    with pytest.raises(muzero.InputError, match="without its optimiser or replay"):
        muzero.resume(Path(__file__).parent / "format_2")
