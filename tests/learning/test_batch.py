"""The learner's targets, from rows in replay. γ is 0.5, and the unroll is 5."""

from types import SimpleNamespace

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from rows import filled, row

from muzero.learning.batch import make_batch
from muzero.learning.replay import Windows
from muzero.learning.value_targets import NStep, Window

RANDOM_ACTION = 0
NEXT_EPISODE = [row(-7e4, 5e4, player=1), row(3e4, 9e4, truncated=True), row(1e4, final=True)] * 4


def window_of(windows, unroll, value_of=lambda x: x[:, 0], discount=0.5):
    def root(params, observations):
        return mctx.RootFnOutput(
            prior_logits=None, value=params * value_of(observations), embedding=None
        )

    model = SimpleNamespace(root=root, discount=discount, unroll_steps=unroll)
    return Window(windows, model, params=-1, target_params=1, progress=0.0)


def batch_of(rows, value_of=lambda x: x[:, 0], age=0, n=2, **settings):
    replay = filled(rows + NEXT_EPISODE, capacity=32)
    windows = Windows(replay.rows, jnp.array([0]), jnp.array([0]), jnp.array([age]), 5 + n + 1)
    window, random_actions = window_of(windows, 5, value_of), jnp.full((1, 5), RANDOM_ACTION)
    batch = make_batch(window, NStep(n, **settings)(window), jnp.array([True]), random_actions)
    return jax.tree.map(lambda x: np.asarray(x[0]).tolist(), batch)


@pytest.mark.parametrize("bootstrap", ["target_network", "search"])
def test_after_termination_the_state_is_absorbing(bootstrap):
    batch = batch_of(
        [row(100, 10), row(200, 20), row(400, 30, terminated=True)], bootstrap=bootstrap
    )
    assert batch.rewards == [10, 20, 30, 0, 0]
    assert batch.values == [120, 35, 30, 0, 0, 0]
    assert batch.known == [True] * 6
    assert batch.searched == batch.observed == [True] * 3 + [False] * 3
    assert batch.actions == [1, 1, 1, RANDOM_ACTION, RANDOM_ACTION]


@pytest.mark.parametrize("bootstrap", ["target_network", "search"])
@pytest.mark.parametrize(
    ("settings", "values"),
    [
        ({}, [120, 55, 70, 80]),
        (dict(td_lambda=0.5), [115, 137.5, 70, 80]),
        (dict(n=4), [37.5, 55, 70, 80]),
    ],
)
def test_truncation_bootstraps_from_the_final_observation(bootstrap, settings, values):
    rows = [row(100, 10), row(200, 20), row(400, 30, truncated=True), row(80, final=True)]
    batch = batch_of(rows, bootstrap=bootstrap, **settings)
    assert batch.values[:4] == values
    assert batch.known == batch.observed == [True] * 4 + [False] * 2
    assert batch.searched == [True] * 3 + [False] * 3


def test_a_truncated_games_final_value_belongs_to_the_opponent():
    rows = [
        row(0, 1),
        row(0, 4, player=1),
        row(0, 2, truncated=True),
        row(16, final=True, player=1),
    ]
    assert batch_of(rows, n=3).values[:4] == [-2.5, 7, -6, 16]


def test_the_horizon_is_n_at_every_unroll_step():
    batch = batch_of([row(8 * t, 1) for t in range(9)], n=3)
    assert batch.values == [1.75 + (k + 3) for k in range(6)]


@pytest.mark.parametrize("bootstrap", ["target_network", "search"])
@pytest.mark.parametrize(
    ("age", "values"),
    [(9, [37.5, 55, 70, 80]), (10, [120, 55, 70, 80]), (999, [110, 220, 70, 80])],
)
def test_the_horizon_of_old_rows_shortens_to_one(bootstrap, age, values):
    rows = [row(100, 10), row(200, 20), row(400, 30, truncated=True), row(80, final=True)]
    assert batch_of(rows, age=age, ageing=0.1, n=3, bootstrap=bootstrap).values[:4] == values


def test_the_config_chooses_where_bootstrap_values_come_from():
    rows = [row(8)] * 8
    assert batch_of(rows, lambda x: 10 * x[:, 0], bootstrap="target_network").values[0] == 20
    assert batch_of(rows, lambda x: 10 * x[:, 0], bootstrap="search").values[0] == 2


def test_signs_say_whether_the_turn_passed_and_are_0_from_the_end_on():
    rows = [row(player=0), row(player=0), row(player=1), row(player=0, terminated=True)]
    assert batch_of(rows).signs == [1, -1, -1, 0, 0]


def test_with_no_unroll_and_a_long_horizon_the_target_is_the_outcome():
    rows = [
        row(9, player=0),
        row(9, player=1),
        row(9, player=0),
        row(9, 8, terminated=True, player=1),
    ]
    windows = filled(rows + NEXT_EPISODE, 32).windows(jnp.zeros(2, int), jnp.array([15, 14]), 10)
    no_actions = jnp.zeros((2, 0), int)
    window = window_of(windows, 0, discount=1.0)
    batch = make_batch(window, NStep(9)(window), jnp.ones(2, bool), no_actions)
    assert batch.values.tolist() == [[-8], [8]]


def test_a_value_target_sees_the_whole_window_and_both_networks():
    rows = [row(1, 10), row(2, 20, player=1), row(3, 30, player=1, terminated=True)]
    window = window_of(
        filled(rows + NEXT_EPISODE, 32).windows(jnp.zeros(1, int), jnp.array([14]), 5), 1
    )
    assert window.discounts[0, :3].tolist() == [-0.5, 0.5, 0]
    assert window.in_episode.tolist() == [[True, True, True, False]]
    assert window.rewards[0, :3].tolist() == [10, 20, 30]
    assert (
        window.search_values.tolist()
        == window.target_network().value.tolist()
        == [[1, 2, 3, -7e4, 3e4]]
    )
    assert window.network(jnp.array([0, 2])).value.tolist() == [[-1, -3]]
    assert window.search_policies.shape == (1, 5, 2)
