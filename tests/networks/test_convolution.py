import chex
import flax.linen as nn
import jax
import jax.numpy as jnp
import pytest

from muzero.networks.convolution import conv3x3


@pytest.mark.parametrize("stride", [1, 2])
def test_outputs_and_gradients_are_those_of_flaxs_own_layer(stride):
    planes = jax.random.normal(jax.random.key(0), (2, 6, 7, 3))
    ours, flaxs = conv3x3(4, jnp.float32, stride), nn.Conv(4, (3, 3), stride, padding=1)
    params = flaxs.init(jax.random.key(1), planes)

    def results(layer):
        loss = lambda *inputs: jnp.sin(layer.apply(*inputs)).sum()  # noqa: E731
        return jax.jit(jax.value_and_grad(loss, argnums=(0, 1)))(params, planes)

    chex.assert_trees_all_close(results(ours), results(flaxs), atol=1e-4)
