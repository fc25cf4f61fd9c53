import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero.networks import products
from muzero.networks.convolution import convolution
from muzero.networks.odds import odds_against
from muzero.networks.products import dense, product, training_precision


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(products, "cpu_has_bfloat16", lambda: True)


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def errors(found, expected):
    """Each array's error, as a share of its size."""
    share = lambda a, b: float(np.linalg.norm(a - b) / np.linalg.norm(b))  # noqa: E731
    return jax.tree.leaves(jax.tree.map(share, *jax.device_get((found, expected))))


def test_operands_are_rounded_to_the_nearest_bfloat16_and_sums_are_not():
    x, kernel = normal(256, 64), normal(64, 48)
    rounded = [np.float64(jnp.asarray(m, jnp.bfloat16).astype(jnp.float32)) for m in (x, kernel)]
    found = jax.jit(lambda *inputs: product(*inputs, may_round=True).T)(x, kernel)
    assert errors(found.T, rounded[0] @ rounded[1])[0] < 1e-4 < errors(found.T, x @ kernel)[0]


@pytest.mark.parametrize(
    ("ours", "flaxs", "shape"),
    [
        (lambda: dense(48, jnp.float32), nn.Dense(48), (2, 192, 64)),
        (lambda: dense(48, jnp.float32), nn.Dense(48), (263, 64)),
        (lambda: convolution(16, jnp.float32), nn.Conv(16, (3, 3)), (8, 6, 7, 16)),
        (lambda: convolution(8, jnp.float32, 4), nn.Conv(8, (4, 4)), (12, 6, 7, 12)),
        (lambda: convolution(32, jnp.float32, 3, 2), nn.Conv(32, (3, 3), 2, 1), (32, 7, 8, 4)),
    ],
)
def test_outputs_and_two_orders_of_gradients_are_near_those_of_float32(ours, flaxs, shape):
    x = normal(*shape)
    params = flaxs.init(jax.random.key(1), x)

    @training_precision()
    def results(layer):
        gradients = jax.grad(lambda *inputs: jnp.sin(layer.apply(*inputs)).sum(), (0, 1))
        penalty = jax.grad(lambda params: jnp.square(gradients(params, x)[1]).sum())
        return jax.jit(lambda p, x: (layer.apply(p, x), gradients(p, x), penalty(p)))(params, x)

    assert 1e-4 < max(errors(results(ours()), results(flaxs))) < 0.01


@pytest.mark.parametrize(
    ("asked", "trains", "rounds"),
    [(None, False, False), (None, True, True), ("highest", True, False)],
)
def test_a_float32_network_rounds_only_in_training_and_unless_jax_is_told_not_to(
    asked, trains, rounds
):
    layer, x = dense(64, jnp.float32), normal(256, 64)
    params = layer.init(jax.random.key(0), x)
    apply = jax.jit(layer.apply)
    with jax.default_matmul_precision(asked):
        found = (training_precision()(apply) if trains else apply)(params, x)
    assert found.dtype == jnp.float32
    assert (errors(found, x @ params["params"]["kernel"])[0] > 1e-4) == rounds


def test_seeds_that_train_together_get_their_own_gradients():
    x, kernels = normal(2, 256, 64), normal(2, 64, 64)
    gradient = jax.grad(lambda *inputs: jnp.square(product(*inputs, True)).mean(), (0, 1))
    together, alone = jax.jit(jax.vmap(gradient))(x, kernels), jax.jit(gradient)(x[1], kernels[1])
    chex.assert_trees_all_close(jax.tree.map(lambda g: g[1], together), alone, atol=1e-4)


def test_odds_are_the_exponential_down_to_nothing_and_keep_nan():
    logits = np.append(np.linspace(-20, 3, 4001), [-77, -1e3, -1e30, -np.inf]).astype(np.float32)
    found = jax.jit(odds_against)(logits, np.float32([3]))
    np.testing.assert_allclose(found, np.exp(np.float64(logits - 3)), rtol=3e-6, atol=1e-34)
    assert found[4000] == 1 and np.isnan(odds_against(jnp.array([np.nan]), jnp.ones(1)))
