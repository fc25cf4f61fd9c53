"""The disks that clusters have, and what happens to a run's files on them."""

import contextlib
import errno
import fcntl
import os
import shutil
import socket
import time
from pathlib import Path

import chex
import pytest
from tiny import TINY

import muzero
from muzero.runs.checkpoints import stored_checkpoints
from muzero.runs.run_folder import read_metrics, read_settings
from muzero.runs.run_writer import RunWriter
from muzero.training.loop import Loop
from muzero_envs.probes import TakeAway

FORMAT_3 = Path(__file__).parent / "format_3"


@pytest.fixture
def run(cartpole_run, tmp_path):
    return shutil.copytree(cartpole_run.path, tmp_path / "run")


def fail_with(number):
    def fail(*_, **__):
        raise OSError(number, os.strerror(number))

    return fail


def test_checkpoints_are_kept_where_a_folder_cannot_be_renamed(run, monkeypatch):
    def files_only(move):
        return lambda old, new: (fail_with(errno.EMFILE) if Path(old).is_dir() else move)(old, new)

    for name in ("rename", "replace"):
        monkeypatch.setattr(os, name, files_only(getattr(os, name)))
    monkeypatch.setattr(os, "fsync", fail_with(errno.EINVAL))
    extended = muzero.resume(run, "env_steps=432", progress=False)
    assert [folder.name for folder in stored_checkpoints(run)] == ["400", "432"]
    chex.assert_trees_all_equal(muzero.load(run).weights, extended.agent.weights)


@contextlib.contextmanager
def held_on_another_node(run, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", fail_with(errno.ENOSYS))
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "another-node")
        writer = RunWriter(run)
    with contextlib.closing(writer):
        yield


@pytest.mark.filterwarnings("ignore:.*flock")
def test_a_run_that_was_killed_on_another_node_resumes_without_flock(run, monkeypatch):
    an_hour_ago = time.time() - 3600
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: an_hour_ago)
        with held_on_another_node(run, monkeypatch):
            left = {file: file.read_bytes() for file in run.glob(".l*")}
    for file, contents in left.items():
        file.write_bytes(contents)
    assert left and muzero.resume(run, progress=False).summary["env_steps"] == 400
    assert not list(run.glob(".lease*"))


def test_another_nodes_lease_holds_for_as_long_as_it_beats(run, monkeypatch):
    monkeypatch.setattr("muzero.runs.lease._silent", set())
    monkeypatch.setattr("muzero.runs.lease.BEAT_SECONDS", 0.05)
    with held_on_another_node(run, monkeypatch), pytest.raises(muzero.InputError, match="Another"):
        RunWriter(run)

    monkeypatch.setattr("muzero.runs.lease.BEAT_SECONDS", 3)
    monkeypatch.setattr("muzero.runs.lease.SILENCE_SECONDS", 0)
    with monkeypatch.context() as patch:
        patch.setattr(socket, "gethostname", lambda: "another-node")
        paused = RunWriter(run)
    with contextlib.closing(paused), contextlib.closing(RunWriter(run)):
        with pytest.raises(muzero.TrainingError, match="another process took it over"):
            paused.replace_rows([])
        assert read_metrics(run)


@pytest.mark.parametrize("name", ["run.json", "config.yaml", "seed0/config.yaml"])
def test_a_users_own_file_is_never_replaced_or_hidden(tmp_path, name):
    (file := tmp_path / name).parent.mkdir(exist_ok=True)
    file.write_text('{"mine": 1}')
    with pytest.raises(muzero.InputError, match="already holds .* nothing was changed"):
        muzero.train("CartPole-v1", TINY, out=tmp_path, progress=False)
    assert file.read_text() == '{"mine": 1}' and len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("stored", [None, "format_1", "format_3", "format_4"])
def test_a_config_that_is_cut_anywhere_is_named(cartpole_run, tmp_path, stored):
    source = FORMAT_3.with_name(stored) if stored else cartpole_run.path
    shutil.copy(source / "run.json", tmp_path)
    text = (source / "config.yaml").read_bytes()
    line_end = text.index(b"\n", len(text) // 2) + 1
    for length in (line_end, 0, 9, line_end - 2, text.rindex(b"\n", 0, -1) + 1, len(text) - 2):
        (tmp_path / "config.yaml").write_bytes(text[:length])
        with pytest.raises(muzero.InputError, match="config.yaml"):
            read_settings(tmp_path)
    (tmp_path / "config.yaml").write_bytes(text + b"# A note of the user's.\n")
    assert read_settings(tmp_path) == read_settings(source)


def cut_in_half(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def test_metrics_that_are_cut_short_are_named_and_restored(run, cartpole_run):
    cut_in_half(run / "metrics.jsonl")
    with pytest.warns(UserWarning, match="metrics.jsonl is cut short"):
        muzero.plot([run], metrics=["train_return"])
    with pytest.warns(UserWarning, match="metrics.jsonl is cut short .* copy takes its place"):
        assert muzero.resume(run, progress=False).summary == cartpole_run.summary
    assert read_metrics(run) == cartpole_run.metrics


def test_a_run_with_no_metrics_resumes_with_all_its_rows(run, cartpole_run):
    (run / "metrics.jsonl").unlink()
    (run / "summary.json").write_text('{"env_st')
    with pytest.warns(UserWarning, match="metrics.jsonl is missing"):
        muzero.resume(run, "env_steps=432", progress=False)
    assert read_metrics(run)[:-1] == cartpole_run.metrics


def test_format_3_resumes_with_its_leftovers_and_names_its_lost_rows(tmp_path):
    run = shutil.copytree(FORMAT_3, tmp_path / "run")
    shutil.copytree(run / "checkpoints/4096", run / "checkpoints/4128.unfinished")
    (run / ".lock").write_text("1\nanother-node\n")
    (run / "metrics.jsonl").write_text("")
    with pytest.warns(UserWarning, match="metrics.jsonl is cut short .* lack 128 of 128 rows"):
        resumed = muzero.resume(run, env=TakeAway, progress=False)
    assert [row["env_steps"] for row in read_metrics(run) if "eval_return" in row] == [4096]
    assert [folder.name for folder in run.glob("checkpoints/*")] == ["4096"]
    assert not list(run.glob(".*")) and '"format": 4' in (run / "run.json").read_text()
    chex.assert_trees_all_equal(resumed.agent.weights, muzero.load(FORMAT_3).weights)


def test_a_finished_run_never_falls_back_to_an_older_checkpoint_unasked(run, cartpole_run):
    (run / "checkpoints/400/progress.json").unlink()
    chex.assert_trees_all_equal(muzero.load(run).weights, cartpole_run.agent.weights)
    with pytest.raises(muzero.InputError, match="progress.json.* step 384, remove"):
        muzero.resume(run)


def test_a_folder_that_is_renamed_during_training_is_named_and_resumes(run, monkeypatch):
    moved, iterate = run.with_name("moved"), Loop._iterate

    def rename_and_iterate(loop):
        run.rename(moved)
        iterate(loop)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_iterate", rename_and_iterate)
        with pytest.raises(muzero.TrainingError, match="was moved or removed during training"):
            muzero.resume(run, "env_steps=432", progress=False)
    assert not run.exists()
    assert muzero.resume(moved, progress=False).summary["env_steps"] == 432


def test_a_disk_that_turns_read_only_is_named(run, monkeypatch):
    monkeypatch.setattr(os, "fsync", fail_with(errno.EROFS))
    with pytest.raises(muzero.TrainingError, match="Cannot write to .*Read-only file system"):
        muzero.resume(run, "env_steps=432", progress=False)
    assert stored_checkpoints(run)[-1].name == "400"
