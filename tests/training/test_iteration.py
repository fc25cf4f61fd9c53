import chex
import jax
import numpy as np
import pytest
from tiny import TINY, Cue, iterated

import muzero
from muzero.environments import training_envs
from muzero.networks import products
from muzero.runs.archives import to_arrays
from muzero.training import side_by_side
from muzero.training.trainer import Trainer
from muzero_envs.probes import TakeAway

EVERYTHING = {
    "max_episode_steps": 3,
    "steps_per_iteration": 2,
    "replay": {"reanalyse": 0.8, "priority_exponent": 0.6},
    "targets": {"bootstrap": "search"},
}


def trainer_for(source=TakeAway, **changes):
    config = muzero.make_config(TINY, EVERYTHING, changes)
    return Trainer(config, training_envs(config, source))


@pytest.fixture(scope="module")
def trained():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(side_by_side, "usable_cores", lambda: 4)
        trainer = trainer_for()
    return trainer, iterated(trainer)[0]


def test_the_number_of_cores_changes_no_bit(trained, monkeypatch):
    monkeypatch.setattr(side_by_side, "usable_cores", lambda: 1)
    chex.assert_trees_all_equal(to_arrays(iterated(trainer_for())[0]), to_arrays(trained[1]))


def test_updates_that_are_queued_as_on_an_accelerator_are_the_same_updates(trained, monkeypatch):
    trainer, _ = trained
    expected = to_arrays(iterated(trainer, last_step=104)[0])
    monkeypatch.setattr(trainer.iteration, "_queues_updates", True)
    found = to_arrays(iterated(trainer, last_step=104)[0])
    assert trainer.schedule(96).overlaps
    chex.assert_trees_all_close(found, expected, atol=1e-4)


def test_new_steps_wait_for_the_next_updates_only_once_they_are_a_small_part_of_replay(trained):
    trainer = trained[0]
    assert trainer.warmup_steps == 20
    assert [trainer.schedule(steps).overlaps for steps in (0, 80, 88)] == [False, False, True]
    assert not trainer_for(steps_per_iteration=9).schedule(360).overlaps


def test_a_truncated_episode_ends_in_the_networks_value_of_its_last_observation(trained):
    trainer, state = trained
    state = jax.tree.map(lambda x: x.copy(), state)
    weights = (
        state.learner.weights
    )  # The game has paid nothing in three moves, so all values are 0.
    params = jax.tree.map(
        lambda x: x + np.linspace(0, 0.1, x.size, dtype="f").reshape(x.shape), weights.params
    )
    state = state._replace(learner=state.learner._replace(weights=weights._replace(params=params)))
    only_steps = trainer.schedule(0)._replace(searches=0, updates=0)
    before = np.asarray(state.replay.cursor)
    for _ in range(3):
        state = trainer.iterate(state, only_steps)[0]
    rows = jax.device_get(state.replay.rows)
    place = np.arange(4)[:, None], (before[:, None] + np.arange(6)) % state.replay.capacity
    is_final = rows.final[place]
    root = trainer.algorithm.learned.root(params, rows.observation[place][is_final])
    assert is_final.any() and abs(root.value).min() > 0.01
    np.testing.assert_allclose(rows.value[place][is_final], root.value, atol=1e-4)


def test_an_environment_that_fails_beside_learning_leaves_the_last_whole_iteration(tmp_path):
    class Failing(Cue):
        steps = 0

        def step(self, action):
            self.steps += 1
            if self.steps == 80:
                raise RuntimeError("It broke.")
            return super().step(action)

    with pytest.raises(muzero.TrainingError, match="It broke"):
        muzero.train(Failing, {**TINY, "steps_per_iteration": 2}, out=tmp_path, progress=False)
    assert (tmp_path / "checkpoints/312").is_dir()
    assert muzero.resume(tmp_path, env=Cue, progress=False).summary["updates"] == 95


def test_a_loss_term_may_differentiate_rounded_layers_in_forward_mode(monkeypatch):
    def slope(unrolled, batch):
        value = lambda latents: unrolled.model.predictions(unrolled.params, latents).value  # noqa: E731
        return jax.jvp(value, (unrolled.latents,), (unrolled.latents,))[1].mean(-1)

    monkeypatch.setattr(products, "cpu_has_bfloat16", lambda: True)
    config = muzero.make_config(TINY, {"network.width": 128})
    terms = [muzero.LossTerm("slope", 1.0, slope)]
    trainer = Trainer(config, training_envs(config, TakeAway), loss_terms=terms)
    with trainer.compiling():
        program, arguments = next(trainer.iteration.calls(trainer.shapes()))
        assert "bf16" in program.jitted.lower(*arguments).as_text()
