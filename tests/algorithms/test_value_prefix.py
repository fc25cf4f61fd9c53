from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np

from muzero.algorithms.building import build_algorithm
from muzero.algorithms.parts.value_prefix import value_prefix_loss
from muzero.config import make_config
from muzero.learning.batch import Batch
from muzero.networks.support import Support
from muzero_envs.base import EnvSpec
from muzero_envs.spaces import Space

SPEC = EnvSpec(Space("array", (2,)), num_actions=3)
SETTINGS = {
    "network": {"width": 8, "lstm_width": 4, "bins": 11, "max_return": 10},
    "targets": {"value_prefix": True, "unroll": 3},
}


def test_the_searchs_rewards_add_up_to_the_trained_prefix_which_restarts_at_the_horizon():
    algorithm = build_algorithm(make_config(SETTINGS), SPEC)
    model, rng = algorithm.learned, np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: algorithm.learned.init(0))
    params = jax.tree.map(
        lambda x: (
            rng.uniform(0.1, 1, x.shape).astype(x.dtype)
            * rng.choice([-1, 1], x.shape).astype(x.dtype)
        ),
        shapes,
    )
    params["statistics"] = jax.tree.map(np.abs, params["statistics"])

    node, step = jax.jit(model.root)(params, jnp.ones((1, 2))).embedding, jax.jit(model.step)
    latents, rewards = [node.latent], []
    for action in (0, 2, 1, 1, 0, 2):
        output, node = step(params, None, jnp.array([action]), node)
        latents.append(node.latent)
        rewards.append(float(output.reward[0]))

    @jax.jit
    def prefixes(latents):
        logits = model.predictions(params, jnp.stack(latents, 1)).reward
        return model.support(params).mean(logits)[0, 1:]

    assert np.abs(rewards).min() > 1e-4
    np.testing.assert_allclose(np.cumsum(rewards[:3]), prefixes(latents[:4]), atol=1e-5)
    np.testing.assert_allclose(np.cumsum(rewards[3:]), prefixes(latents[3:]), atol=1e-5)


def test_the_target_is_the_sum_of_the_rewards_so_far():
    # The bins are at -1 and 1, so the sums 0.5 and -0.5 are (1/4, 3/4) and (3/4, 1/4).
    logits = jnp.log(jnp.array([[[0.5, 0.5], [0.2, 0.8], [0.2, 0.8]]]))
    unrolled = SimpleNamespace(support=Support(2, 1.0), prediction=SimpleNamespace(reward=logits))
    batch = Batch(*[None] * 10)._replace(
        rewards=jnp.array([[0.5, -1]]), known=jnp.ones((1, 3), bool)
    )
    expected = -np.log([1, 0.2**0.25 * 0.8**0.75, 0.2**0.75 * 0.8**0.25])
    np.testing.assert_allclose(value_prefix_loss(unrolled, batch)[0], expected, rtol=1e-5)
