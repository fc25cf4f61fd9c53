"""History, frames on the host, Reanalyse and priorities, through the trainer."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import TINY, iterated

import muzero
from muzero.environments import training_envs
from muzero.training.iteration import Schedule
from muzero.training.trainer import Trainer
from muzero_envs.base import EnvSpec, PureEnv, Turn
from muzero_envs.make import on_host
from muzero_envs.spaces import Space


class Count(PureEnv):
    """Shows 1, 2, 3, ... and ends at random. Only the action of the count's parity is legal."""

    spec = EnvSpec(Space("array", (1,)), num_actions=2)

    def reset(self, key):
        return self._at(jnp.int32(1))

    def step(self, state, action, key):
        return *self._at(state + 1), jnp.float32(5), jax.random.uniform(key) < 0.2

    def _at(self, count):
        return count, Turn(count[None].astype(float), jnp.arange(2) == count % 2, jnp.int32(0))


def trainer_for(**changes):
    config = muzero.make_config(TINY, {"max_episode_steps": 4, "history": 3}, changes)
    return Trainer(config, training_envs(config, Count))


@pytest.fixture(scope="module")
def trained():
    options = {"reanalyse": 0.75, "priority_exponent": 0.6}
    trainer = trainer_for(replay=options, reward_clip=1, targets={"off_policy_correction": 0.3})
    return trainer, *iterated(trainer)


def stack_of(count):
    return np.maximum(count + np.array([-2, -1, 0]), 1)


def test_acting_sees_the_last_observations_with_the_first_repeated(trained):
    envs = on_host(trained[0].envs)
    turn = envs.reset(0)
    for _ in range(20):
        np.testing.assert_array_equal(turn.observation, stack_of(turn.observation[:, -1:]))
        _, turn = envs.step(turn.legal.argmax(-1))


def test_replay_stores_each_observation_once_and_rebuilds_the_same_history(trained):
    replay = trained[1].replay
    assert replay.rows.observation.shape[2:] == (1,) and (replay.size == replay.capacity).all()
    windows, _ = replay.sample(jax.random.key(0), 2000, 3, history=3)
    seen = np.asarray(windows.observations(jnp.arange(3)))
    assert windows.age.max() == replay.capacity - 3 and seen.max() == 5
    np.testing.assert_array_equal(seen, stack_of(seen[..., -1:]))


def test_rewards_are_clipped_for_learning_and_reported_whole(trained):
    _, state, report = trained
    assert state.replay.rows.reward.max() == 1 and report.reward.max() == 5


def test_updates_set_the_priorities_of_the_rows_that_they_drew(trained):
    rows = jax.device_get(trained[1].replay.rows)
    acted = rows.priority[~rows.final]
    assert 0.5 < np.isfinite(acted).mean() < 1 and acted.min() > 0


def test_a_sweep_replaces_each_policy_and_value_with_a_fresh_legal_search(trained):
    trainer, state, _ = trained
    replay = jax.tree.map(jnp.copy, state.replay)
    stale = replay.with_rows(policy=replay.rows.policy * 0 - 1, value=replay.rows.value * 0 - 99)
    only_searches = Schedule(0, replay.capacity // 4, 0, 1.0, overlaps=True)
    fresh = trainer.iterate(state._replace(replay=stale), only_searches)[0]
    rows = jax.device_get(fresh.replay.rows)
    searched = (rows.value != -99) & ~rows.final
    assert (rows.value != -99).sum(-1).tolist() == [replay.capacity - 2] * 4
    np.testing.assert_allclose(rows.policy[searched], rows.legal[searched], atol=1e-6)


def test_the_acting_probability_is_stored_and_outlasts_reanalyse(trained):
    rows = jax.device_get(trained[1].replay.rows)
    assert (rows.probability[~rows.final] == 1).all()  # Only one action is ever legal.


def test_the_fraction_is_of_all_searches(trained):
    trainer = trained[0]
    assert trainer._searches_by(trainer.warmup_steps + 160) * 16 == 3 * 160


def test_frames_on_the_host_give_the_same_weights():
    on_device, apart = (trainer_for(replay={"frames": place}) for place in ("auto", "host"))
    assert (on_device.memory.frames_on_host, apart.memory.frames_on_host) == (False, True)
    expected, found = (iterated(t)[0].learner.weights for t in (on_device, apart))
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), expected, found)


@pytest.mark.parametrize(("times_the_need", "on_host"), [(3, False), (1, True)])
def test_frames_move_to_the_host_when_the_device_is_short(times_the_need, on_host, monkeypatch):
    limit = times_the_need * trainer_for().memory.device_bytes

    class Device:
        def memory_stats(self):
            return {"bytes_limit": limit}

    monkeypatch.setattr(jax, "local_devices", lambda: [Device()])
    assert trainer_for().memory.frames_on_host == on_host


def test_alphazero_refuses_reanalyse(tmp_path):
    with pytest.raises(muzero.InputError, match="replay.reanalyse=0"):
        muzero.train("tic_tac_toe", ["algorithm=alphazero", "replay.reanalyse=0.5"], out=tmp_path)
