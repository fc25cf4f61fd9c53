"""The estimate of a run's memory, and the host's copies of replay."""

import tracemalloc

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import traced_programs

from muzero.devices import SPLIT, Devices
from muzero.memory import bytes_of
from muzero.runs.archives import to_arrays
from muzero.training.preparation import prepare

FACTOR = 2.5  # As docs/scaling.md says.


def needs(trainer):
    return {need.name: need.size for need in trainer.memory.device}


@pytest.mark.parametrize(
    "command",
    [
        "cartpole",
        "pendulum",
        "cartpole algorithm=efficientzero network.lstm_width=512",
        "connect_four algorithm=alphazero",
    ],
)
def test_the_estimate_for_learning_is_near_that_of_xla(command):
    target, *overrides = command.split()
    with prepare(target, overrides, None, None) as (trainer, _):
        state, ours = trainer.shapes(), needs(trainer)
        compiled = traced_programs(trainer)["learn"].lower().compile()
    needed = compiled.memory_analysis().temp_size_in_bytes + bytes_of(state.learner)
    assert 1 / FACTOR < (ours["the networks"] + ours["a batch"]) / needed < FACTOR
    assert ours["replay"] == pytest.approx(bytes_of(state.replay), rel=0.01)


def test_the_estimate_for_acting_is_near_that_of_xla():
    with prepare("connect_four", (), None, None) as (trainer, _):
        ours, programs = needs(trainer), traced_programs(trainer)
        needed = programs["plan"].lower().compile().memory_analysis().temp_size_in_bytes
    needed += bytes_of(programs["begin"].out_info)
    ratio = (ours["the search"] + ours["new steps"]) / needed
    assert 1 / FACTOR < ratio < FACTOR


@pytest.mark.parametrize(("card", "xla_needs"), [(24e9, 1.8e9), (None, 3.8e9)])
def test_atari100k_fits_a_card_of_24_gb_or_a_host_of_25(monkeypatch, card, xla_needs):
    """XLA's figures are for an H100 and for a CPU. Compiling this preset is too slow for a test."""
    monkeypatch.setattr("muzero.training.memory.device_memory", lambda: card)
    monkeypatch.setattr("muzero.training.memory.host_memory", lambda: 25e9)
    with prepare("atari100k", (), None, None) as (trainer, _):
        assert 1 / 1.5 < needs(trainer)["a batch"] / xla_needs < 1.5
        assert not trainer.memory.frames_on_host


@pytest.mark.parametrize("count", [1, 4])
def test_a_checkpoint_leaves_the_host_with_one_copy_of_replay(count):
    """A CPU stands in for an accelerator with int4, of which JAX must make a copy, not a view."""
    values = np.arange(2**20).reshape(4, -1) % 7
    with jax.default_device(None):
        replay = Devices.available(4, 4) if count == 4 else Devices()
        replay = replay.place(values.astype(jnp.int4), SPLIT)
    tracemalloc.start()
    try:
        arrays = to_arrays({"frames": replay})
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 1.1 * values.size and peak < 1.4 * values.size
    np.testing.assert_array_equal(arrays["frames"].astype(int), values)


def test_a_checkpoints_copy_is_no_view_of_a_cpus_arrays():
    replay = jnp.arange(1000.0)
    assert not np.shares_memory(to_arrays([replay])["0"], np.asarray(replay))
