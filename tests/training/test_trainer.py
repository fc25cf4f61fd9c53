import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import TINY, iterated, lowerings, traced_programs

import muzero
from muzero.algorithms.building import build_algorithm
from muzero.learning.learner import Weights
from muzero.models.base import Model
from muzero.training.trainer import Trainer
from muzero_envs.base import Turn
from muzero_envs.make import make_envs
from muzero_envs.openings import with_openings
from muzero_envs.probes import Coin, TakeAway


def trainer_for(source, **changes):
    config = muzero.make_config(TINY, changes)
    envs = make_envs(source, config.num_envs, config.max_episode_steps)
    return Trainer(config, with_openings(envs, config.opening_moves))


def test_nothing_recompiles_at_a_reset_a_ring_wrap_a_schedule_change_or_a_short_last_iteration():
    options = {"replay": {"reanalyse": 0.6}, "targets": {"bootstrap": "search"}}
    trainer = trainer_for(TakeAway, max_episode_steps=3, **options)
    with lowerings() as counts:
        trainer.compile_ahead()
        state, _ = iterated(trainer)
    assert trainer.schedule(384).steps == 4 and (state.replay.size == state.replay.capacity).all()
    assert counts["jit(learn)"] == counts["jit(reanalyse)"] == max(counts.values()) == 1


def test_a_truncated_row_is_followed_by_the_true_final_observation():
    trainer = trainer_for(TakeAway, max_episode_steps=3)
    state, _ = iterated(trainer, last_step=32)
    rows = jax.device_get(state.replay.rows)
    assert state.replay.size.tolist() == [10] * 4  # Eight steps, and two final rows.
    left = rows.observation.argmax(-1)
    for t in (2, 6):
        assert rows.truncated[:, t].all() and rows.final[:, t + 1].all()
        np.testing.assert_array_equal(left[:, t + 1], left[:, t] - rows.action[:, t] - 1)
        assert (rows.player[:, t + 1] == 1).all() and (left[:, t + 2] == 7).all()


def test_the_replay_ratio_is_windows_for_each_step_after_the_warm_up():
    trainer = trainer_for("CartPole-v1", replay={"ratio": 0.5, "warmup_steps": 1000})
    assert [trainer.updates_by(steps) for steps in (0, 1000, 1031, 1032, 4200)] == [0, 0, 0, 1, 100]


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize(
    ("env", "algorithm"), [("tic_tac_toe", "alphazero"), ("minatar-breakout", "gumbel_muzero")]
)
def test_the_training_step_lowers_for_accelerators(platform, env, algorithm, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: platform)
    trainer = trainer_for(env, algorithm=algorithm, opening_moves=2, network={"dtype": "bfloat16"})
    programs = traced_programs(trainer).values()
    module = "".join(
        program.lower(lowering_platforms=(platform,)).as_text() for program in programs
    )
    assert "convolution" in module and "bf16" in module
    assert "callback" not in module and "xla_cpu" not in module


def test_a_tiny_gap_in_q_is_not_stretched_into_a_confident_policy():
    class TwoEndings(Model):
        """Q is 0 and 1e-6."""

        spec = TakeAway().spec

        def root(self, params, observation, state):
            return muzero.search.RootFnOutput(
                prior_logits=jnp.zeros((1, 2)), value=jnp.zeros(1), embedding=()
            )

        def step(self, params, key, action, embedding):
            zero = jnp.zeros(action.shape)
            output = dict(
                reward=1e-6 * action,
                discount=zero,
                prior_logits=jnp.zeros((len(action), 2)),
                value=zero,
            )
            return muzero.search.RecurrentFnOutput(**output), ()

    algorithm = dataclasses.replace(
        build_algorithm(muzero.make_config(TINY), TakeAway().spec), model=TwoEndings()
    )
    weights = Weights(None, None, return_scale=jnp.float32(1))
    plan = algorithm.plan(
        weights, jax.random.key(0), Turn(None, jnp.ones((1, 2), bool), None), jnp.float32(1)
    )
    np.testing.assert_allclose(plan.policy, 0.5, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(env_steps=3), "less than one step in each"),
        (dict(replay={"capacity": 8}), "capacity=8 is too small"),
        (
            dict(env_steps=10**12, replay={"capacity": 10**9}),
            r"GB for replay: lower replay.capacity",
        ),
        (dict(network={"blocks": 128, "channels": 4096}), "networks: lower network.width or"),
        (
            dict(
                search={"simulations": 10**6},
                num_envs=4096,
                env_steps=10**5,
                replay={"capacity": 10**5},
            ),
            "search: lower num_envs or search.simulations",
        ),
        (dict(replay={"batch_size": 2**20}, targets={"unroll": 50}), "lower replay.batch_size"),
        (dict(algorithm="gumbel"), "nearest is 'gumbel_muzero'"),
    ],
)
def test_impossible_settings_are_refused_before_anything_is_allocated(changes, message):
    with pytest.raises(muzero.InputError, match=message):
        trainer_for("go_19x19", **changes)


def test_a_million_frames_are_estimated_at_seven_gigabytes_whatever_the_history(monkeypatch):
    monkeypatch.setattr("muzero.training.memory.host_memory", lambda: 10**9)
    sizes = {"env_steps": 10**6, "replay.capacity": 10**6, "replay.frames": "host"}
    with pytest.raises(muzero.InputError, match=r"7\.1 GB for frames: lower replay.capacity"):
        muzero.train("ALE/Pong-v5", sizes | {"atari.screen_size": 84, "history": 4})


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        ("CartPole-v1", {"algorithm": "efficientzero"}),
        ("Pendulum-v1", {"algorithm": "gumbel_sampled_muzero"}),
        (Coin, {"algorithm": "gumbel_stochastic_muzero", "network.max_return": None}),
        (Coin, {"algorithm": "alphazero", "search.rollout_weight": 0.5}),
        ("tic_tac_toe", {"replay.symmetries": True, "loss.observation": 1, "opening_moves": 2}),
    ],
)
def test_an_iteration_keeps_its_types_with_64_bit_numbers_switched_on(env, settings):
    with jax.enable_x64():
        trainer = trainer_for(env, **settings)
        state, programs = trainer.shapes(), traced_programs(trainer)
        assert {leaf.dtype.name for leaf in jax.tree.leaves(state.learner.weights)} == {"float32"}
        assert programs["learn"].out_info[0] == state.learner
        assert programs["record"].out_info[0] == state.replay


def test_a_whole_run_trains_and_resumes_with_64_bit_numbers_switched_on(tmp_path):
    jax.config.update("jax_enable_x64", True)
    try:
        muzero.train("CartPole-v1", TINY, out=tmp_path, progress=False)
        assert muzero.resume(tmp_path, {"env_steps": 440}, progress=False).summary["updates"] > 0
    finally:
        jax.config.update("jax_enable_x64", False)
    assert muzero.load(tmp_path).act(np.zeros(4)) in (0, 1)
