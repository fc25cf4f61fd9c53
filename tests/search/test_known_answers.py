"""Small searches whose answers can be worked by hand."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
import scipy.stats
from search_models import random_model, recurrent_fn

import muzero.search
from muzero.search import noise
from muzero.search.engine import Engine
from muzero.search.engine.exponential import exp_of_negative
from muzero.search.engine.forms import FORMS
from muzero.search.planners import GumbelPlanner, sample_by_temperature
from muzero.search.qtransforms import CompletedQ

KEY = jax.random.key(0)


def table_model(rewards, values, discount):
    """Rewards and values are `[depth, action]`; the embedding is the depth."""
    rewards, values = jnp.array(rewards, float), jnp.array(values, float)

    def step(params, key, action, depth):
        output = mctx.RecurrentFnOutput(
            reward=rewards[depth, action],
            discount=jnp.full(action.shape, discount),
            prior_logits=jnp.zeros((len(action), rewards.shape[1])),
            value=values[depth, action],
        )
        return output, depth + 1

    return step


def make_root(logits, batch=1, value=0.0):
    logits = jnp.tile(jnp.array(logits, float), (batch, 1))
    return mctx.RootFnOutput(
        prior_logits=logits, value=jnp.full(batch, value), embedding=jnp.zeros(batch, int)
    )


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("discount", "below", "at_root"), [(0.5, 12, 7), (-0.5, -4, 3)])
def test_backup(form, discount, below, at_root):
    step = table_model([[1], [4]], [[0], [16]], discount)
    tree = muzero.search.muzero_policy(None, KEY, make_root([0]), step, 2, form=form).search_tree
    # The child's mean is over (0, below), and the root's over (0, 1, at_root).
    np.testing.assert_allclose(tree.node_values[0], [(1 + at_root) / 3, below / 2, 16], rtol=1e-6)


def test_an_edges_reward_counts_in_full_and_its_value_is_discounted():
    step = table_model([[1, 0]], [[0, 1]], 0.5)
    output = muzero.search.gumbel_muzero_policy(
        None, KEY, make_root([0, 0]), step, 2, gumbel_scale=0.0
    )
    np.testing.assert_allclose(output.search_tree.summary().qvalues, [[1, 0.5]])
    assert output.action == 0


def test_gumbels_value_is_the_positions_worth_and_not_the_mean_over_visits():
    step = functools.partial(table_model([[1, -1]], [[0, 0]], 0.0), None)
    plan = GumbelPlanner(2, CompletedQ())(
        Engine(step, FORMS["scalar"]), KEY, make_root([0, 0]), jnp.ones((1, 2), bool)
    )
    assert plan.tree.nodes.value[0, 0] == 0
    assert plan.value[0] == pytest.approx(1, abs=0.02)


def test_the_policy_is_the_share_of_visits_and_the_most_visited_move_is_played():
    # With Q equal everywhere, visits follow the prior.
    step = table_model(np.zeros((1, 3)), np.zeros((1, 3)), 1.0)
    root = make_root(np.log([0.6, 0.3, 0.1]))
    output = muzero.search.muzero_policy(
        None, KEY, root, step, 50, dirichlet_fraction=0.0, temperature=0.0
    )
    np.testing.assert_array_equal(output.search_tree.summary().visit_counts, [[30, 15, 5]])
    np.testing.assert_allclose(output.action_weights, [[0.6, 0.3, 0.1]])
    assert output.action == 0


def test_temperature():
    policy = jnp.tile(jnp.array([1000, 400, 150, 50]) / 1600, (20_000, 1))
    assert (sample_by_temperature(KEY, policy, 0.0) == 0).all()
    assert (sample_by_temperature(KEY, policy, 1.0) == 0).mean() == pytest.approx(0.625, abs=0.01)


def test_an_illegal_action_is_never_played_however_high_its_logit():
    step = table_model(np.zeros((1, 3)), np.zeros((1, 3)), 1.0)
    root, invalid = make_root([0, 100, 0], batch=500), jnp.tile(jnp.array([0, 1, 0]), (500, 1))
    policy = functools.partial(
        muzero.search.muzero_policy, None, KEY, root, step, 4, invalid, dirichlet_fraction=0.0
    )
    policy = jax.jit(policy)
    for temperature in (0.0, 1.0, 100.0):
        output = policy(temperature=temperature)
        assert set(output.action.tolist()) == {0, 2}
    np.testing.assert_allclose(
        jax.nn.softmax(output.search_tree.children_prior_logits[0, 0]), [0.5, 0, 0.5]
    )


def test_root_noise_all_lands_on_legal_actions():
    step = table_model(np.zeros((1, 100)), np.zeros((1, 100)), 1.0)
    root = make_root([50] + [0] * 99, batch=2000)
    invalid = jnp.tile(jnp.arange(100) >= 2, (2000, 1))
    tree = muzero.search.muzero_policy(None, KEY, root, step, 1, invalid).search_tree
    prior = jax.nn.softmax(tree.children_prior_logits[:, 0])
    assert prior[:, 2:].max() == 0
    assert prior[:, 1].max() == pytest.approx(0.25, abs=1e-3)
    assert prior[:, 1].mean() == pytest.approx(0.125, abs=0.01)


@pytest.mark.parametrize("alpha", [0.03, 0.3, 1.0, 10.0])
def test_dirichlet_draws_have_beta_marginals(alpha):
    draws = np.asarray(noise.dirichlet(KEY, alpha, jnp.ones((50_000, 4), bool)))
    levels = np.array([0.1, 0.25, 0.4, 0.55, 0.7, 0.85])
    quantiles = scipy.stats.beta(alpha, 3 * alpha).ppf(levels)
    for column in draws.T:
        np.testing.assert_allclose((column[:, None] <= quantiles).mean(0), levels, atol=0.01)
    assert abs(np.corrcoef(draws[1:, 0], draws[:-1, 0])[0, 1]) < 0.02
    other = noise.dirichlet(jax.random.key(1), alpha, jnp.ones((50_000, 4), bool))
    assert abs(np.corrcoef(draws[:, 0], other[:, 0])[0, 1]) < 0.02


def test_puct_breaks_ties_without_favouring_an_action():
    step = table_model(np.zeros((1, 5)), np.zeros((1, 5)), 1.0)
    root = make_root([0] * 5, batch=5000)
    output = muzero.search.muzero_policy(None, KEY, root, step, 2, dirichlet_fraction=0.0)
    np.testing.assert_allclose(output.action_weights.mean(0), 0.2, atol=0.015)


def test_a_root_is_unaffected_by_a_neighbour_with_much_larger_values():
    params, root = random_model(0, 2, 4)

    def scaled(params, key, action, embedding):
        output, state = recurrent_fn(params, key, action, embedding[0])
        scale = embedding[1]
        return output.replace(value=output.value * scale, reward=output.reward * scale), (
            state,
            scale,
        )

    def search(root):
        return muzero.search.muzero_policy(
            params, KEY, root, scaled, 20, dirichlet_fraction=0.0
        ).search_tree

    pair = root.replace(embedding=(root.embedding, jnp.array([1.0, 1000.0])))
    alone, beside = search(jax.tree.map(lambda x: x[:1], pair)), search(pair)
    np.testing.assert_array_equal(alone.children_visits[0], beside.children_visits[0])
    np.testing.assert_allclose(alone.node_values[0], beside.node_values[0], atol=1e-5)


@pytest.mark.parametrize("form", FORMS)
def test_a_model_that_gives_nan_still_ends_with_legal_actions(form):
    params, root = random_model(0, 8, 5)
    params = jax.tree.map(lambda x: x * jnp.nan, params)
    invalid = jnp.tile(jnp.array([1, 0, 0, 1, 0]), (8, 1))
    output = muzero.search.gumbel_muzero_policy(
        params, KEY, root, recurrent_fn, 12, invalid, form=form
    )
    assert set(output.action.tolist()) <= {1, 2, 4}


def test_the_searchs_exponential_is_exact_at_its_ends_and_close_between():
    x = -np.linspace(0, 100, 10_001, dtype=np.float32)
    np.testing.assert_allclose(exp_of_negative(x), np.exp(x), rtol=1e-5, atol=1e-37)
    np.testing.assert_allclose(exp_of_negative(x), np.exp(x.astype(float)), rtol=0, atol=2e-7)
    assert exp_of_negative(np.float32([0, -3e38, -np.inf])).tolist() == [1, 0, 0]
