import jax.numpy as jnp
import numpy as np
import pytest

from muzero.config.schema import OptimizerConfig
from muzero.learning.optimizers import make_optimizer


def steps(progresses, gradient=1.0, **settings):
    """The updates to a weight that is held at 10."""
    optimizer, weight = (
        make_optimizer(OptimizerConfig(learning_rate=0.1, **settings)),
        jnp.full(1, 10.0),
    )
    state, found = optimizer.init(weight), []
    for progress in progresses:
        update, state = optimizer.update(jnp.full(1, gradient), state, weight, progress=progress)
        found.append(float(update[0]))
    return found


def test_sgd_has_momentum_and_decays_weights_through_the_gradient():
    found = steps([0, 0, 0], name="sgd", momentum=0.5, weight_decay=0.1)
    np.testing.assert_allclose(found, [-0.2, -0.3, -0.35], rtol=1e-5)


@pytest.mark.parametrize(("schedule", "middle"), [("cosine", 0.505), ("exponential", 0.1)])
def test_the_rate_falls_with_the_runs_progress(schedule, middle):
    found = steps([0, 0.5, 1], schedule=schedule, final_rate_fraction=0.01, weight_decay=0)
    np.testing.assert_allclose(found, [-0.1, -0.1 * middle, -0.001], rtol=1e-3)


def test_a_warm_up_rises_in_equal_steps():
    found = steps([0] * 5, warmup_updates=4, weight_decay=0)
    np.testing.assert_allclose(found, [-0.025, -0.05, -0.075, -0.1, -0.1], rtol=1e-3)


@pytest.mark.parametrize(("limit", "update"), [(5, -0.5), (None, -10)])
def test_clipping_can_be_switched_off(limit, update):
    found = steps([0], 100.0, name="sgd", weight_decay=0, max_gradient_norm=limit)
    assert found == [pytest.approx(update)]
