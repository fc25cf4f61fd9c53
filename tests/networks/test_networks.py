import jax
import jax.numpy as jnp
import numpy as np
import pytest

from muzero.algorithms.building import build_algorithm
from muzero.config import make_config
from muzero.networks.inputs import Standardize
from muzero.networks.torsos import centred_view, in_patches, with_surroundings
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError
from muzero_envs.spaces import Space


def build(space, **network):
    spec = EnvSpec(space, num_actions=3)
    algorithm = build_algorithm(
        make_config({"network": dict(width=16, channels=4) | network}), spec
    )
    return algorithm.model, jax.jit(lambda: algorithm.learned.init(0))()


def observations(space):
    return (np.random.default_rng(0).random((5, *space.encoded_shape)) * 200).astype(space.dtype)


@pytest.mark.parametrize(
    ("space", "network", "latent_shape"),
    [
        (Space("array", (4,)), {}, (16,)),
        (Space("array", (6, 7, 2)), dict(blocks=2), (6, 7, 4)),
        (Space("array", (4, 84, 84), "uint8", channels_first=True), {}, (11, 11, 4)),
        (Space("array", (96, 96, 3), "uint8"), dict(torso="pixel"), (6, 6, 4)),
        (Space("array", (10, 10)), dict(torso="conv_mlp", dtype="bfloat16"), (16,)),
    ],
)
def test_the_torso_follows_the_observations_shape(space, network, latent_shape):
    model, params = build(space, **network)
    root = jax.jit(model.root)(params, observations(space))
    output, latent = jax.jit(model.step)(params, None, jnp.array([0, 1, 2, 0, 1]), root.embedding)
    assert latent.shape == root.embedding.shape == (5, *latent_shape)
    assert latent.dtype == root.embedding.dtype == "float32"  # On a CPU, also in bfloat16.
    assert {leaf.dtype.name for leaf in jax.tree.leaves((output, params))} == {"float32"}
    np.testing.assert_allclose(latent.astype(float).reshape(5, -1).std(-1), 1, atol=0.02)
    np.testing.assert_allclose(output.value, 0, atol=1e-3)


def test_min_max_scales_each_latent_state_to_the_unit_interval():
    space = Space("array", (4,))
    model, params = build(space, latent_norm="min_max")
    root = model.root(params, observations(space))
    _, latent = model.step(params, None, jnp.zeros(5, int), root.embedding)
    np.testing.assert_allclose(latent.min(-1), 0)
    np.testing.assert_allclose(latent.max(-1), 1, rtol=1e-6)


def test_running_statistics_are_those_of_all_batches_together():
    model, params = build(Space("array", (2,)))
    data = np.random.default_rng(0).normal([1000, 0], [5, 1e-3], size=(3, 50, 2)).astype(np.float32)
    data[1] += [20, 1e-3]
    for batch in data:
        params = model.with_statistics_of(params, batch, jnp.ones(1))
    statistics = params["statistics"]["standardize"]
    np.testing.assert_allclose(statistics["mean"], data.mean((0, 1)), rtol=1e-4)
    np.testing.assert_allclose(statistics["variance"], data.var((0, 1)), rtol=1e-3)


def test_pooling_gives_the_mean_features_at_each_planes_cells():
    features = jnp.array([1.0, 2, 4, 8]).reshape(1, 2, 2, 1)
    flags = jnp.array([[0, 1.0, 0], [0, 0, 0], [1, 0, 0], [0, 1, 0]]).reshape(1, 2, 2, 3)
    assert (with_surroundings(features, flags)[0, 4:] / 4).tolist() == [4, 4.5, 0]


def test_the_view_is_centred_on_the_first_planes_cell():
    flags = np.zeros((1, 3, 4, 2))
    flags[0, 0, 3, 0] = flags[0, 1, 2, 1] = flags[0, 2, 0, 1] = 1
    view = np.asarray(centred_view(jnp.asarray(flags), 1))[0]
    assert np.argwhere(view).tolist() == [[1, 1, 0], [2, 0, 1]]


def test_a_patch_becomes_one_cells_channels():
    cells = in_patches(jnp.arange(8).reshape(1, 2, 4, 1), 2)
    assert cells.tolist() == [[[[0, 1, 4, 5], [2, 3, 6, 7]]]]


def test_a_still_background_becomes_zero():
    frames = jnp.array([[0.5, 0.0], [0.5, 1.0]]).reshape(2, 1, 2, 1)
    layer = Standardize(by_pixel=True)
    found, _ = layer.apply(layer.init(jax.random.key(0), frames), frames, mutable=True)
    # The variances are 0 and 1/4, so the one deviation is 8^-0.5.
    np.testing.assert_allclose(found.ravel(), [0, -(2**0.5), 0, 2**0.5], rtol=1e-5)


@pytest.mark.parametrize(
    ("space", "network", "message"),
    [
        (Space("array", (4,)), dict(torso="residual"), "needs a grid"),
        (Space("array", (64, 64), "uint8"), dict(torso="conv_mlp", pooling=True), "of flags"),
        (Space("array", (4,), "bool"), dict(view_radius=1), "planes of flags"),
        (Space("array", (4, 4, 2), "bool"), dict(view_radius=1), "mlp or conv_mlp"),
        (Space("array", (4,)), dict(remove_background=True), "one uint8 image"),
        (Space("array", (64, 62), "uint8"), dict(patch=4), "must divide"),
    ],
)
def test_options_that_do_not_suit_the_observations_are_refused(space, network, message):
    with pytest.raises(InputError, match=message):
        build(space, **network)
