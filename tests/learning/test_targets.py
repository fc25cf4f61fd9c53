import functools

import jax
import numpy as np
import pytest
from references import n_step_target

import muzero

CUT = dict(truncated=[0, 0, 1], final_values=[0, 0, 80])


def test_the_textbook_example():
    targets = muzero.n_step_targets([0, 0, 1], [0, 0, 0, 0.8], discount=0.997, n=3)
    assert targets[0] == pytest.approx(1.786831, abs=1e-6)


@pytest.mark.parametrize(
    ("players", "expected"),
    [(None, 5.5), ([0, 1, 0, 1], -2.5), ([0, 0, 1, 1], 0.5), ([1, -1, 1, -1], -2.5)],
)
def test_signs(players, expected):
    assert (
        muzero.n_step_targets([1, 4, 2], [0, 0, 0, 16], discount=0.5, n=3, players=players)[0]
        == expected
    )


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (dict(terminated=[0, 0, 1]), [120, 35, 30]),
        (CUT, [120, 55, 70]),
        (CUT | dict(terminated=[0, 0, 1]), [120, 35, 30]),
        (CUT | dict(td_lambda=0.5), [115, 137.5, 70]),
    ],
)
def test_episode_ends(options, expected):
    # The value after the end is never read.
    targets = muzero.n_step_targets(
        [10, 20, 30], [100, 200, 400, np.nan], discount=0.5, n=2, **options
    )
    assert targets.tolist() == expected


def test_each_trajectory_may_have_its_own_horizon():
    rng = np.random.default_rng(0)
    rewards, values = rng.normal(size=(7, 30)), rng.normal(size=(7, 31))
    targets = functools.partial(muzero.n_step_targets, rewards, values, discount=0.9, td_lambda=0.7)
    expected = [targets(n=row + 1)[row] for row in range(7)]
    np.testing.assert_allclose(targets(n=7, horizons=np.arange(1, 8)), expected, atol=1e-5)


@pytest.mark.parametrize("n", [1, 2, 3, 7, 8, 12, 40])
@pytest.mark.parametrize("td_lambda", [0.0, 0.6, 1.0])
def test_agrees_with_the_plain_reference_on_random_episodes(n, td_lambda):
    rng = np.random.default_rng(n)
    steps, states = (2, 8, 20), (2, 8, 21)
    data = dict(
        rewards=rng.normal(size=steps),
        values=rng.normal(size=states),
        terminated=rng.random(steps) < 0.08,
        truncated=rng.random(steps) < 0.08,
        final_values=rng.normal(size=steps),
        players=rng.integers(2, size=states),
    )
    targets = np.asarray(muzero.n_step_targets(**data, discount=0.9, n=n, td_lambda=td_lambda))
    for *row, t in np.ndindex(steps):
        episode = {name: array[tuple(row)] for name, array in data.items()}
        expected = n_step_target(t, **episode, gamma=0.9, n=n, lam=td_lambda)
        assert targets[(*row, t)] == pytest.approx(expected, abs=2e-5)


def test_jit_and_vmap_with_a_traced_discount():
    function = jax.jit(jax.vmap(functools.partial(muzero.n_step_targets, n=3)))
    rewards, values = np.tile([1, 4, 2], (2, 1)), np.tile([0, 0, 0, 16], (2, 1))
    players = np.array([[0, 0, 0, 0], [0, 1, 0, 1]])
    assert function(rewards, values, discount=np.array([1.0, 0.5]), players=players)[
        :, 0
    ].tolist() == [23, -2.5]


def test_each_game_in_a_batch_may_number_its_players_differently():
    players = [[0, 1, 0], [7, 8, 7]]
    targets = muzero.n_step_targets(
        [[0, 1]] * 2, np.zeros((2, 3)), discount=1, n=2, players=players
    )
    assert targets.tolist() == [[-1, 1]] * 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (dict(truncated=[0, 1]), "needs final_values"),
        (dict(values=[0, 0]), r"values must be \(3,\)"),
        (dict(players=[0, 1]), r"players must be \(3,\)"),
        (dict(players=[0, 1, 2]), "one or two players"),
        (dict(n=0), "at least 1"),
        (dict(discount=1.5), "between 0 and 1"),
        (dict(td_lambda=-1), "between 0 and 1"),
    ],
)
def test_bad_input(changes, message):
    with pytest.raises(ValueError, match=message):
        muzero.n_step_targets(**dict(rewards=[1, 2], values=[0, 0, 0], discount=0.5, n=2) | changes)


def test_players_may_have_any_two_names():
    targets = muzero.n_step_targets([0, 1], [0, 0, 0.5], discount=1.0, n=2, players=list("ABA"))
    assert targets.tolist() == [-0.5, 0.5]
