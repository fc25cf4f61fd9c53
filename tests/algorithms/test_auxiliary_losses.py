"""The consistency and observation losses, against numbers worked by hand."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from toy_model import loss_and_gradients, one_move, toy_model

from muzero.algorithms.parts.consistency import simsiam_loss, squared_consistency_loss
from muzero.algorithms.parts.observation import observation_loss

LINEAR = nn.Dense(2, use_bias=False)


def test_the_squared_distance_moves_the_imagined_state_and_not_the_observed_one():
    # ŝ = (1, 2) + 1 and s = (5, 2), so ŝ - s = (-3, 1), whose mean square is 5.
    batch = one_move([[[1, 2], [5, 2]]])
    losses, gradients = loss_and_gradients(squared_consistency_loss, toy_model(), batch)
    assert losses.tolist() == [[0, 5]]
    assert gradients["g"].tolist() == [-2, 0, 0, 0]
    assert gradients["h"] == -3 * 1 + 1 * 2  # Through s as well, it would be 13 more.


@pytest.mark.parametrize("term", [squared_consistency_loss, observation_loss])
def test_an_observation_of_a_later_episode_counts_for_nothing(term):
    batch = one_move([[[1, 0], [0, 1]]], observed=[[False, False]])
    model, decoder = toy_model(decoder=LINEAR), {"kernel": jnp.eye(2)}
    losses, gradients = loss_and_gradients(term, model, batch, decoder=decoder)
    assert not losses.any() and gradients["h"] == 0


def test_simsiam_is_one_minus_a_cosine_and_holds_its_target_fixed():
    # Standardised over the batch, ŝ is ±(1, 1) and s is ±(1, -1). The predictor makes ŝ ±(3, 4),
    # so the cosine is (3 - 4) / (5·√2).
    batch = one_move([[[4, 4], [9, 1]], [[0, 0], [1, 9]]])
    model = toy_model(projector=LINEAR, predictor=LINEAR)
    kernels = {
        "projector": {"kernel": jnp.eye(2)},
        "predictor": {"kernel": jnp.diag(jnp.array([3.0, 4]))},
    }
    losses, gradients = loss_and_gradients(simsiam_loss, model, batch, **kernels)
    np.testing.assert_allclose(losses, [[0, 1 + 0.02**0.5]] * 2, atol=1e-4)
    # For each window, -(t / |t| - cos·p / |p|) / |p| with p = (3, 4) and t = (1, -1).
    by_guess = -(np.array([1, -1]) / 2**0.5 + 0.02**0.5 * np.array([0.6, 0.8])) / 5
    np.testing.assert_allclose(gradients["predictor"]["kernel"], [2 * by_guess] * 2, atol=1e-4)

    # With every ŝ alike only the target depends on the projector, and on a third window's spread.
    batch = one_move([[[0, 0], [9, 1]], [[0, 0], [1, 9]], [[0, 0], [2, 3]]])
    model = toy_model(projector=LINEAR, predictor=nn.Dense(2))
    kernels["predictor"] = {"kernel": jnp.zeros((2, 2)), "bias": jnp.array([3.0, 4])}
    _, gradients = loss_and_gradients(simsiam_loss, model, batch, **kernels)
    assert gradients["predictor"]["bias"].any() and not gradients["projector"]["kernel"].any()


def test_the_observation_loss_is_the_mean_cross_entropy_of_the_flags_at_every_step():
    # With logits of ln 3 times the latent states (1, 0) and (2, 1), the odds are (3, 1) and (9, 3).
    batch = one_move([[[1, 0], [0, 1]]])
    decoder = {"kernel": np.log(3) * jnp.eye(2)}
    losses, gradients = loss_and_gradients(
        observation_loss, toy_model(decoder=LINEAR), batch, decoder=decoder
    )
    np.testing.assert_allclose(losses, -np.log([[0.75 * 0.5, 0.1 * 0.75]]) / 2, rtol=1e-5)
    # Each flag passes back ln 3·(p - flag) / 2.
    assert gradients["g"][0] == pytest.approx(np.log(3) * (0.9 - 0.25) / 2, rel=1e-5)
    assert gradients["h"] == pytest.approx(np.log(3) * (-0.25 + 0.9) / 2, rel=1e-5)
