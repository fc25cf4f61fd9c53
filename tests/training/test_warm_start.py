import shutil
from pathlib import Path

import chex
import numpy as np
import pytest
from tiny import TINY, Cue

import muzero
from muzero.learning.learner import Weights
from muzero.training.preparation import prepare
from muzero.training.warm_start import started_from

pytestmark = pytest.mark.filterwarnings("ignore:Nothing will be learned")
NO_UPDATES = TINY | {"env_steps": 8}


def test_a_run_starts_from_the_weights_and_so_does_a_resume_with_no_checkpoint(
    cartpole_run, tmp_path
):
    run = muzero.train(
        "CartPole-v1", NO_UPDATES, seed=1, out=tmp_path, init=cartpole_run.path, progress=False
    )
    chex.assert_trees_all_equal(
        run.agent.params, run.agent.weights.target_params, cartpole_run.agent.params
    )
    shutil.rmtree(tmp_path / "checkpoints")
    (tmp_path / "summary.json").unlink()
    chex.assert_trees_all_equal(
        muzero.resume(tmp_path, progress=False).agent.params, run.agent.params
    )


def test_a_changed_task_takes_the_sizes_and_the_layers_that_fit(cartpole_run):
    with (
        pytest.warns(
            UserWarning, match="anew: dynamics/actions, prediction/Dense_1, .*ation/Dense_0"
        ),
        prepare("Acrobot-v1", (), None, 0, init=cartpole_run.path) as (trainer, _),
    ):
        assert (trainer.config.network.width, trainer.config.network.max_return) == (16, None)
        start = trainer.start(0, trainer.warm_start.arrays).learner.weights.params["params"]
    stored = cartpole_run.agent.params["params"]
    for network in ("representation", "dynamics"):
        chex.assert_trees_all_equal(start[network]["MlpBlocks_0"], stored[network]["MlpBlocks_0"])
    assert not np.allclose(
        start["representation"]["Dense_0"]["bias"], stored["representation"]["Dense_0"]["bias"]
    )


@pytest.mark.parametrize(
    ("target", "source"),
    [
        ("minatar_breakout", "pretrained:minatar_breakout-muzero"),
        ("connect_four algorithm=alphazero", "pretrained:connect_four-muzero"),
        (Cue, Path(__file__).parent / "format_1"),
    ],
)
def test_packaged_and_old_agents_can_be_started_from(target, source):
    name, *overrides = target.split() if isinstance(target, str) else [target]
    with prepare(name, overrides, None, 0, init=source) as (trainer, _):
        stored, arrays = muzero.load(source), trainer.warm_start.arrays
        kernel = stored.params["params"]["prediction"]["Dense_0"]["kernel"]
        np.testing.assert_array_equal(arrays["params/prediction/Dense_0/kernel"], kernel)
        if isinstance(target, str):  # The same task keeps the bins that the heads were trained on.
            assert trainer.config.network == stored.config.network


def test_weights_of_which_nothing_fits_are_refused(cartpole_run, muzero_main, tmp_path):
    options = ["--init", cartpole_run.path, "--out", tmp_path]
    assert (
        "No layer" in muzero_main("train", "cartpole", "network.width=12", *options, status=2).err
    )
    assert not list(tmp_path.iterdir())


def test_the_users_and_the_algorithms_keys_win_and_heads_on_other_bins_start_anew(cartpole_run):
    settings = {
        "env": "CartPole-v1",
        "algorithm": "efficientzero",
        "network.value_mean": "transformed",
    }
    with (
        pytest.warns(UserWarning, match="prediction/Dense_2"),
        prepare(settings, (), None, 0, init=cartpole_run.path) as (trainer, _),
    ):
        assert (trainer.config.network.projection, trainer.config.network.bins) == (256, 21)
        assert "params/prediction/Dense_1/kernel" in trainer.warm_start.arrays


def test_the_target_network_gets_the_unit_of_reward_without_its_mark():
    new = {"statistics": {"reward_unit": np.float32(0)}}
    arrays = {"statistics/reward_unit": np.float32(-2), "return_scale": np.float32(1)}
    weights = started_from(Weights(new, new, None), arrays)
    assert [tree["statistics"]["reward_unit"] for tree in weights[:2]] == [-2, 2]
