import json
import shutil

import chex
import numpy as np
import pytest
from tiny import TINY, TINY_ARGUMENTS

import muzero
from muzero.evaluation.statistics import over_seeds
from muzero_envs.probes import TakeAway


def test_the_interquartile_mean_ignores_the_outer_quarters():
    assert over_seeds([1000, 3, 4, -50, 5, 6, 0, 7]).iqm == 4.5
    assert tuple(over_seeds([0, 1])) == (0.5, 0, 1)  # A quarter of the resamples are each end.
    assert tuple(over_seeds([500, 500, 500])) == (500, 500, 500)
    assert np.isnan(over_seeds([3]).low)


def test_each_seed_is_the_run_it_would_be_alone_and_the_folder_resumes(
    cartpole_run, tmp_path, muzero_main
):
    printed = muzero_main("train", "CartPole-v1", *TINY_ARGUMENTS, "--seeds", 2, "--out", tmp_path)
    chex.assert_trees_all_equal(muzero.load(tmp_path / "seed0").params, cartpole_run.agent.params)
    summary, second = (
        json.loads((tmp_path / "summary.json").read_text()),
        muzero.load(tmp_path / "seed1"),
    )
    assert summary["seeds"] == [0, 1] and summary["iqm"] == np.mean(summary["eval_returns"])
    assert f"interquartile mean {summary['iqm']:.4g} (95% interval" in printed.out
    assert second.weights.return_scale != cartpole_run.agent.weights.return_scale

    shutil.rmtree(tmp_path / "seed1/checkpoints")
    (tmp_path / "seed1/summary.json").unlink()
    assert muzero_main("resume", tmp_path).out == printed.out
    chex.assert_trees_all_equal(muzero.load(tmp_path / "seed1").params, second.params)
    assert (
        "already holds"
        in muzero_main("train", "cartpole", "--seeds", 2, "--out", tmp_path, status=2).err
    )


def test_vectorised_seeds_match_those_trained_in_turn(tmp_path):
    together, in_turn = (
        muzero.train_seeds(
            TakeAway,
            TINY | {"env_steps": 64},
            seeds=2,
            vectorise=choice,
            out=tmp_path / str(choice),
            progress=False,
        ).runs
        for choice in (True, False)
    )
    for found, expected in zip(together, in_turn, strict=True):
        chex.assert_trees_all_close(
            muzero.load(found.path).params, expected.agent.params, atol=1e-3
        )
        assert found.metrics[-1]["loss/value"] == pytest.approx(
            expected.metrics[-1]["loss/value"], 1e-3
        )
    with pytest.raises(muzero.InputError, match="need a pure environment"):
        muzero.train_seeds("CartPole-v1", TINY, seeds=2, vectorise=True, out=tmp_path / "host")
