from dataclasses import replace

import jax.numpy as jnp
import numpy as np
import pytest

from muzero.networks.support import (
    Support,
    automatic_limit,
    fitted_unit,
    inverse_transform,
    transform,
)

UNIT_BINS = Support(21, float(inverse_transform(jnp.float32(10))))


def test_transform():
    np.testing.assert_allclose(transform(jnp.array([3.0, -99.0])), [1.003, -9.099], rtol=1e-6)


def test_two_hot_shares_a_target_by_its_distance_from_the_returns_of_two_bins():
    support = Support(7, 7.0)  # The bins are at 0, ±1, ±3 and ±7.
    weights = support.two_hot(jnp.array([1.5, -6, 3, 100]))
    expected = np.zeros((4, 7))
    expected[0, 4:6], expected[1, :2], expected[2, 5], expected[3, 6] = (
        [0.75, 0.25],
        [0.75, 0.25],
        1,
        1,
    )
    np.testing.assert_allclose(weights, expected, atol=1e-6)


def test_a_win_spans_several_bins_even_with_no_discount():
    weights = Support(101, automatic_limit(1.0)).two_hot(jnp.array([0.0, 1.0]))
    assert np.diff(weights.argmax(-1)) >= 3


def test_the_papers_two_hot_shares_it_by_the_transform():
    weights = replace(UNIT_BINS, averages_transformed=True).two_hot(jnp.float32(3))
    np.testing.assert_allclose(weights[11:13], [0.997, 0.003], atol=1e-5)


@pytest.mark.parametrize("bins", [2, 21, 101])
def test_the_mean_of_the_targets_distribution_is_the_mean_return(bins):
    support = Support(bins, 2667.0, 2.0)
    mixture = jnp.array([0.98, 0.02]) @ support.two_hot(jnp.array([2.0, -300.0]))
    assert support.mean(jnp.log(mixture)) == pytest.approx(-4.04, abs=2e-3)


def test_the_papers_mean_discounts_a_rare_loss():
    # 0.98·h(2) + 0.02·h(-300) = 0.71937 - 0.33299 = 0.38638, and h⁻¹ of that is 0.9195.
    support = Support(101, 400.0, averages_transformed=True)
    mixture = jnp.array([0.98, 0.02]) @ support.two_hot(jnp.array([2.0, -300.0]))
    assert support.mean(jnp.log(mixture)) == pytest.approx(0.9195, abs=1e-3)


def test_the_inverse_is_accurate_in_float32():
    x = jnp.concatenate([jnp.logspace(-8, 6, 2000), -jnp.linspace(0, 1, 2000)])
    np.testing.assert_allclose(inverse_transform(transform(x)), x, rtol=1e-6)


def test_decoding_undoes_encoding_and_clips_at_the_limit():
    assert UNIT_BINS.limit == pytest.approx(117.4, abs=0.1)
    x = jnp.array([-100.0, -0.3, 0.0, 2.5, 117.0, 333.0])
    decoded = UNIT_BINS.mean(jnp.log(UNIT_BINS.two_hot(x)))
    np.testing.assert_allclose(decoded, jnp.minimum(x, UNIT_BINS.limit), rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-3, 1.0, 1e3])
def test_the_unit_makes_targets_the_same_at_any_scale_of_reward(scale):
    limit = automatic_limit(0.997)
    unit = fitted_unit(jnp.float32(0), scale * jnp.array([0.0, 1.0, -3.0]), limit)
    assert unit == pytest.approx(2 * scale)
    returns = jnp.array([-1.0, 0.3, 999.0])
    target = Support(101, limit, unit).two_hot(scale * returns)
    np.testing.assert_allclose(target, Support(101, limit, 2.0).two_hot(returns), atol=1e-4)
    np.testing.assert_allclose(
        Support(101, limit, unit).mean(jnp.log(target)), scale * returns, 1e-3
    )


def test_the_unit_waits_for_a_reward_and_grows_only_when_rewards_outgrow_the_bins():
    assert fitted_unit(jnp.float32(0), jnp.zeros(3), 800) == 0
    assert fitted_unit(jnp.float32(1), jnp.array([1.0] * 99 + [100]), 800) == 1
    assert fitted_unit(jnp.float32(1), jnp.array([0.001]), 800) == 1
    assert fitted_unit(jnp.float32(1), jnp.array([1.0] * 999 + [1000]), 800) == 5


def test_another_runs_unit_is_kept_only_if_the_first_rewards_suit_it():
    inherited = jnp.float32(-2)
    assert fitted_unit(inherited, jnp.zeros(3), 800) == -2
    assert fitted_unit(inherited, jnp.array([1.0]), 800) == 2
    assert fitted_unit(inherited, jnp.array([0.001]), 800) == pytest.approx(0.001)
    assert fitted_unit(inherited, jnp.array([1000.0]), 800) == 250
