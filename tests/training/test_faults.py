import errno
import functools
import itertools
import os
import shutil
from pathlib import Path

import chex
import gymnasium as gym
import numpy as np
import pytest
from tiny import TINY, TINY_ARGUMENTS, Cue

import muzero
from muzero.runs.checkpoints import stored_checkpoints
from muzero.runs.run_writer import RunWriter


def breaking_cartpole(field):
    """The first environment built gives NaN, or an error, on its 70th step."""
    built = itertools.count()

    class Breaking(gym.Wrapper):
        def __init__(self):
            super().__init__(gym.make("CartPole-v1"))
            self.steps_left = 70 if next(built) == 0 else -1

        def step(self, action):
            observation, reward, terminated, truncated, info = super().step(action)
            self.steps_left -= 1
            if self.steps_left:
                return observation, reward, terminated, truncated, info
            if field == "reward":
                return observation, np.nan, terminated, truncated, info
            if field == "error":
                raise ZeroDivisionError("no pole")
            return observation * np.nan, reward, False, False, info

    return Breaking


@pytest.mark.parametrize("field", ["reward", "observation"])
def test_nan_from_the_environment_stops_the_run_and_keeps_the_last_checkpoint(tmp_path, field):
    with pytest.raises(
        muzero.TrainingError, match=f"{field} that is NaN or infinite at step {69 * 4 + 1}"
    ):
        muzero.train(breaking_cartpole(field), TINY, out=tmp_path, progress=False)
    chex.assert_tree_all_finite(muzero.load(tmp_path).weights)


def test_nan_from_the_gradients_stops_the_run(tmp_path):
    with pytest.raises(
        muzero.TrainingError, match=r"NaN or infinity in .*gradient_norm.* at step \d+"
    ):
        muzero.train("CartPole-v1", TINY | {"loss.value": 1e38}, out=tmp_path, progress=False)


def test_returns_beyond_the_support_are_never_clipped_silently(tmp_path):
    config = muzero.make_config("CartPole-v1", TINY, "network.max_return=0.5")
    with pytest.warns(UserWarning, match="exceed 0.5 .* network.max_return"):
        run = muzero.train(config, out=tmp_path, progress=False)
    assert run.metrics[-1]["clipped_targets"] > 0.9


@pytest.mark.parametrize(
    ("env", "overrides", "message"),
    [
        (gym.make("CartPole-v1"), {}, "a function that makes"),
        (functools.cache(lambda: gym.make_vec("CartPole-v1", 4)), {}, "new environment on each"),
        (lambda: gym.make("CartPole-v1"), {"max_episode_steps": 1000}, "own limit of 500"),
        ("./own.py:Env-v0", {}, "importable module"),
    ],
)
def test_environments_that_cannot_work_are_refused(tmp_path, env, overrides, message):
    with pytest.raises(muzero.InputError, match=message):
        muzero.train(TINY, overrides, env=env, out=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_before_its_first_step_frees_its_folder(tmp_path):
    class Unstartable(Cue):
        def step(self, action):
            raise ConnectionError

    with pytest.raises(muzero.TrainingError, match="step raised ConnectionError"):
        muzero.train(Unstartable, TINY, out=tmp_path, progress=False)
    assert not list(tmp_path.iterdir())


def test_an_environment_that_raises_is_named_and_the_run_goes_on_later(tmp_path, muzero_main):
    gym.register("Breaking-v0", breaking_cartpole("error"))
    printed = muzero_main("train", "Breaking-v0", *TINY_ARGUMENTS, "--out", tmp_path, status=1).err
    assert 'raise ZeroDivisionError("no pole")' in printed
    assert "step raised ZeroDivisionError: no pole. To go on: muzero resume" in printed
    assert stored_checkpoints(tmp_path)[-1].name == "256"  # The last whole iteration.
    assert "after 400 steps" in muzero_main("resume", tmp_path).out


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_dead_worker_ends_the_run(tmp_path):
    made = []

    def factory():
        made.append(gym.make_vec("CartPole-v1", 4, vectorization_mode="async"))
        return made[-1]

    def kill_a_worker(row, agent):
        made[0].processes[2].kill()

    with pytest.raises(muzero.TrainingError, match="worker process of the environments has died"):
        muzero.train(factory, TINY, out=tmp_path, progress=False, on_evaluation=kill_a_worker)
    assert stored_checkpoints(tmp_path)[-1].name == "224" and muzero.load(tmp_path)


def test_a_disk_that_fills_ends_the_run_and_keeps_the_last_checkpoint(tmp_path, monkeypatch):
    write = np.savez

    def write_until_full(file, **arrays):
        write(file, **arrays)
        if "128" in Path(file.name).parts:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(np, "savez", write_until_full)
    with pytest.raises(muzero.TrainingError, match="Cannot write to .*No space left on device"):
        muzero.train("CartPole-v1", TINY, out=tmp_path, progress=False)
    assert sorted(folder.name for folder in tmp_path.glob("checkpoints/*")) == ["64", "96"]
    chex.assert_tree_all_finite(muzero.load(tmp_path).weights)


def test_a_disk_that_is_too_small_is_refused_at_the_start(tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage._replace(free=1000))
    with pytest.raises(muzero.InputError, match="Checkpoints need .* checkpoint.resumable=false"):
        muzero.train("CartPole-v1", TINY, out=tmp_path / "new" / "run")
    assert not list(tmp_path.iterdir())


def test_a_damaged_checkpoint_is_named_with_the_way_back(cartpole_run, tmp_path):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    file = run / "checkpoints/400/environments-0.npz"
    contents = bytearray(file.read_bytes())
    contents[1000] ^= 1
    file.write_bytes(contents)
    with pytest.raises(muzero.InputError, match="400 is damaged.*CRC.* one of step 384, remove"):
        muzero.resume(run, "env_steps=800")
    assert muzero.make_config(run / "config.yaml") == cartpole_run.config
    shutil.rmtree(file.parent)
    assert muzero.resume(run, progress=False).summary["env_steps"] == 400


def test_a_second_process_on_a_folder_is_refused(cartpole_run, tmp_path):
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    first = RunWriter(run)
    with pytest.raises(muzero.InputError, match="Another process is training in"):
        muzero.resume(run, "env_steps=800")
    first.close()
    assert (run / "summary.json").exists()
