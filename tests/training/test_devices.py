"""Four virtual devices in one process, and two real processes on loopback."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from pathlib import Path

import chex
import jax
import numpy as np
import pytest
from tiny import TINY, TINY_ARGUMENTS, Cue, iterated, lowerings, traced_programs

import muzero
from muzero.devices import SHARED, SPLIT, Devices
from muzero.environments import training_envs
from muzero.learning.priorities import Priorities
from muzero.runs.checkpoints import stored_checkpoints
from muzero.runs.run_folder import read_metrics
from muzero.training.snapshots import restore_snapshot, take_snapshot
from muzero.training.trainer import Trainer
from muzero_envs.probes import TakeAway

EVERYTHING = {
    "max_episode_steps": 3,
    "network": {"projection": 8, "max_return": None},
    "replay": {"reanalyse": 0.5, "priority_exponent": 1, "importance_exponent": 1},
}
COLLECTIVE = r"= .*? (all-reduce|all-gather|all-to-all|collective-permute|reduce-scatter)[-(]"


def make_trainer():
    config = muzero.make_config(TINY, EVERYTHING)
    return Trainer(config, training_envs(config, TakeAway))


@pytest.fixture(scope="module")
def on_four():
    with jax.default_device(None):
        trainer = make_trainer()
        return trainer, iterated(trainer)[0]


@pytest.fixture
def all_devices():
    with jax.default_device(None):
        yield


def test_each_device_has_its_own_games_and_nothing_recompiles(on_four):
    trainer, state = on_four
    shards = state.replay.rows.action.addressable_shards
    assert len({np.asarray(shard.data).tobytes() for shard in shards}) == 4
    with jax.default_device(None), lowerings() as counts:
        fresh = make_trainer()
        fresh.compile_ahead()
        iterated(fresh, restore_snapshot(fresh, *take_snapshot(iterated(fresh)[0])))
    assert counts["jit(learn)"] == max(counts.values()) == 1


def test_acting_has_no_traffic_between_devices_and_learning_only_reductions(on_four, all_devices):
    traffic = {
        name: set(re.findall(COLLECTIVE, program.lower().compile().as_text()))
        for name, program in traced_programs(on_four[0]).items()
    }
    assert traffic.pop("learn") == {"all-reduce"}
    assert {"plan", "step", "record", "reanalyse"} <= traffic.keys() and not any(traffic.values())


def test_the_gradient_is_that_of_one_device_though_the_masks_are_unequal(on_four):
    trainer, state = on_four
    alone = restore_snapshot(single := make_trainer(), *take_snapshot(state))
    assert single.devices.count == 1 and len(alone.replay.size.devices()) == 1
    sample = jax.jit(single.learner.sample)(alone.learner.weights, alone.replay, jax.random.key(0))
    assert len(set(np.array(sample.batch.searched).reshape(4, -1).sum(-1))) > 1
    expected, _, metrics = jax.jit(single.learner.update)(alone.learner, sample, 1.0)
    with jax.default_device(None):
        split = trainer.devices.place(jax.device_get(sample), SPLIT)
        found, _, found_metrics = jax.jit(trainer.learner.update)(state.learner, split, 1.0)
    # Adam's first moment moves by a tenth of the gradient.
    pairs = jax.device_get([(s.optimizer, s.weights.return_scale) for s in (found, expected)])
    chex.assert_trees_all_close(*pairs, rtol=1e-4, atol=2e-6)
    chex.assert_trees_all_close(*jax.device_get((found_metrics, metrics)), rtol=1e-4)


def test_importance_weights_span_the_devices(on_four, all_devices):
    """With errors of 1 everywhere but one 3, the least likely row lies beside the 3."""
    trainer, state = on_four
    replay = jax.device_get(state.replay)
    errors = np.ones((4, replay.capacity), np.float32)
    errors[0, replay.slot_at(0, 9)] = 3
    replay = replay.with_rows(priority=errors, final=errors < 0)

    def weights(replay, key):
        priorities = Priorities.of(replay, 1.0, 0.0, 1).among(trainer.devices)
        return priorities.sample(replay, key, 500, 1.0)[1][None]

    each = jax.jit(trainer.devices.each(weights, (SPLIT, SHARED), SPLIT))
    found = np.asarray(each(replay, jax.random.key(0)))
    np.testing.assert_allclose([found[0].min(), found[0].max()], [1 / 3, 1], rtol=1e-5)
    np.testing.assert_allclose(found[1:], 64 / 66, rtol=1e-5)


def test_an_agent_learns_on_four_devices_and_loads_on_one(tmp_path):
    with jax.default_device(None):
        changes = {"env_steps": 1200, "replay.frames": "host", "optimizer.learning_rate": 0.01}
        run = muzero.train(muzero.make_config(TINY, changes), env=Cue, out=tmp_path, progress=False)
    assert run.summary["hardware"]["devices"] == 4
    assert [muzero.load(tmp_path).act(cue) for cue in (5, 6, 7)] == [-1, 0, 1]


def test_sizes_that_do_not_divide_use_fewer_devices_and_say_so(all_devices):
    with pytest.warns(UserWarning, match="multiples of 4. Using 2"):
        assert Devices.available(num_envs=6, batch_size=16).count == 2


def start_two(*arguments):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        joining = ["--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", "2"]
    paths = [str(Path(__file__).parents[1]), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
        "JAX_PLATFORMS": "cpu",
    }
    return [
        subprocess.Popen(
            [
                sys.executable,
                "-m",
                "stale_lookups",
                *map(str, arguments),
                *joining,
                "--rank",
                str(rank),
            ],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]


def test_two_processes_over_nfs_learn_survive_a_dead_peer_and_leave_one_log(tmp_path):
    env, settings = "tiny:Cue-v0", [*TINY_ARGUMENTS, "optimizer.learning_rate=0.01"]
    lead, peer = start_two("train", env, *settings, "env_steps=16000", "--out", tmp_path)
    try:
        while not stored_checkpoints(tmp_path) and lead.poll() is peer.poll() is None:
            time.sleep(0.05)
        assert peer.poll() is None, peer.communicate()[1]
        peer.kill()
        errors = lead.communicate(timeout=120)[1]
        assert lead.returncode == 1 and "Another process of this run has died" in errors

        steps = int(stored_checkpoints(tmp_path)[-1].name) + 800
        lead, peer = start_two("resume", tmp_path, f"env_steps={steps}", "--env", env)
        printed = [process.communicate(timeout=240) for process in (lead, peer)]
    finally:
        lead.kill()
        peer.kill()
    assert (lead.returncode, peer.returncode) == (0, 0), printed
    assert "Final return 1 " in printed[0][0] and "Final" not in printed[1][0]
    logged = [row["env_steps"] for row in read_metrics(tmp_path)]
    assert logged == [*range(32, steps + 1, 32)]
    assert json.loads((tmp_path / "summary.json").read_text())["hardware"]["processes"] == 2

    alone = muzero.resume(tmp_path, {"env_steps": steps + 32}, env=Cue, progress=False)
    assert [alone.agent.act(cue) for cue in (5, 6, 7)] == [-1, 0, 1]
