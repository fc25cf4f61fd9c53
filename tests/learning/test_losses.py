import jax
import jax.numpy as jnp
import numpy as np
import pytest
from toy_model import toy_model

from muzero.algorithms.building import build_algorithm
from muzero.config import make_config
from muzero.learning import losses
from muzero.learning.batch import Batch
from muzero_envs.base import EnvSpec
from muzero_envs.spaces import Space

SPEC = EnvSpec(Space("array", (2,)), num_actions=3)
ALGORITHM = build_algorithm(
    make_config({"network": {"width": 8, "bins": 5}, "loss.entropy": 0.1}), SPEC
)


def batch_with(known, searched):
    known, searched = jnp.array([known], bool), jnp.array([searched], bool)
    return Batch(
        observations=jnp.arange(10.0).reshape(1, 5, 2),
        actions=jnp.zeros((1, 4), int),
        rewards=jnp.ones((1, 4)),
        signs=jnp.ones((1, 4)),
        values=jnp.ones((1, 5)),
        policies=jnp.tile(jnp.array([0.5, 0, 0.5]), (1, 5, 1)),
        known=known,
        observed=searched,
        searched=searched,
        weights=jnp.ones(1),
    )


@jax.jit
def loss_of(params, batch):
    return losses.total_loss(ALGORITHM.losses, losses.unroll(ALGORITHM.model, params, batch), batch)


@pytest.fixture(scope="module")
def params():
    return jax.jit(lambda: ALGORITHM.learned.init(0))()


def test_the_first_step_counts_1_and_each_later_one_1_over_k(params):
    # New heads are uniform, so each unmasked step costs the logarithm of the head's size.
    _, terms = loss_of(params, batch_with(known=[1, 1, 1, 1, 0], searched=[1, 1, 0, 0, 0]))
    assert terms["policy"] == pytest.approx(1.25 * np.log(3))
    assert terms["entropy"] == pytest.approx(-1.25 * np.log(3))
    assert terms["value"] == pytest.approx(1.75 * np.log(5))
    assert terms["reward"] == pytest.approx(0.75 * np.log(5))


def test_an_importance_weight_scales_the_total_and_not_the_logged_terms(params):
    batch = batch_with([1] * 5, [1] * 5)
    whole, terms = loss_of(params, batch)
    third, same_terms = loss_of(params, batch._replace(weights=jnp.full(1, 1 / 3)))
    assert third == pytest.approx(whole / 3) and same_terms == terms


def test_loss_and_gradients_are_finite_with_a_huge_logit_on_an_illegal_action(params):
    params = jax.tree.map(lambda x: jnp.array([0.0, 100.0, 0.0]) if x.shape == (3,) else x, params)
    (loss, _), gradient = jax.value_and_grad(loss_of, has_aux=True)(
        params, batch_with([1] * 5, [1] * 5)
    )
    assert 190 < loss < 250
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(gradient))


def test_the_gradient_is_halved_at_each_step_of_the_dynamics():
    batch = batch_with([1] * 5, [1] * 5)._replace(observations=jnp.ones((1, 5, 1)))

    def latents(h):
        return losses.unroll(
            toy_model(), {"params": {"h": h, "g": jnp.ones(2)}}, batch
        ).latents.ravel()

    assert jax.jacrev(latents)(1.0).tolist() == [1, 1, 0.5, 0.25, 0.125]
