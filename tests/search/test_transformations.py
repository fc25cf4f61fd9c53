"""The policies inside other JAX transformations, and what they compile to."""

import functools
import importlib.util
import re
import subprocess
import sys

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from jax.sharding import Mesh, PartitionSpec
from search_models import random_invalid, random_model, recurrent_fn

import muzero.search
from muzero.search.engine import forms

KEY = jax.random.key(0)
PARAMS, ROOT = random_model(0, 8, 5)
INVALID = random_invalid(0, 8, 5)


def custom_qtransform(tree, node):
    return mctx.qtransform_by_parent_and_siblings(tree, node)


POLICIES = {
    "puct": functools.partial(muzero.search.muzero_policy, dirichlet_fraction=0.0),
    "gumbel": functools.partial(muzero.search.gumbel_muzero_policy, gumbel_scale=0.0),
    "sweep": functools.partial(muzero.search.gumbel_muzero_policy, gumbel_scale=0.0, form="sweep"),
    "lockstep": functools.partial(
        muzero.search.muzero_policy, dirichlet_fraction=0.0, form="lockstep"
    ),
    "pallas": functools.partial(muzero.search.muzero_policy, dirichlet_fraction=0.0, form="pallas"),
    "custom": functools.partial(
        muzero.search.muzero_policy, dirichlet_fraction=0.0, qtransform=custom_qtransform
    ),
}


def weights(name, root, invalid, params=PARAMS, **options):
    return POLICIES[name](params, KEY, root, recurrent_fn, 10, invalid, **options).action_weights


@functools.cache
def expected(name):
    return jax.jit(functools.partial(weights, name))(ROOT, INVALID)


def in_halves(tree):
    return jax.tree.map(lambda x: x.reshape(2, -1, *x.shape[1:]), tree)


@pytest.mark.parametrize("name", POLICIES)
def test_vmap_inside_shard_map(name):
    mesh = Mesh(np.array(jax.devices("cpu")[:2]), ("devices",))
    search = jax.vmap(functools.partial(weights, name))
    spec = PartitionSpec(None, "devices")
    search = jax.shard_map(search, mesh=mesh, in_specs=spec, out_specs=spec)
    result = jax.jit(search)(*in_halves((ROOT, INVALID)))
    np.testing.assert_allclose(result, in_halves(expected(name)), atol=1e-5)


def test_shard_map_where_only_the_parameters_differ_between_devices():
    mesh = Mesh(np.array(jax.devices("cpu")[:2]), ("devices",))

    @functools.partial(
        jax.shard_map,
        mesh=mesh,
        in_specs=PartitionSpec("devices"),
        out_specs=PartitionSpec("devices"),
    )
    def search(params):
        return weights("puct", ROOT, INVALID, jax.tree.map(lambda x: x[0], params))

    result = jax.jit(search)(jax.tree.map(lambda x: jnp.stack([x, x]), PARAMS))
    np.testing.assert_allclose(result, jnp.concatenate([expected("puct")] * 2), atol=1e-5)


def test_scan():
    _, result = jax.lax.scan(
        lambda _, x: (None, weights("gumbel", *x)), None, in_halves((ROOT, INVALID))
    )
    np.testing.assert_allclose(result, in_halves(expected("gumbel")), atol=1e-5)


def test_vmap_over_a_search_constant():
    search = jax.vmap(lambda c: weights("puct", ROOT, INVALID, pb_c_init=c))
    usual, bold = jax.jit(search)(jnp.array([1.25, 50.0]))
    np.testing.assert_allclose(usual, expected("puct"), atol=1e-5)
    assert not np.allclose(usual, bold)


def test_inside_a_loss_the_search_passes_no_gradient():
    def loss(params):
        return (weights("gumbel", ROOT, INVALID, params) * params["heads"][0, :5]).sum()

    gradient = jax.jit(jax.grad(loss))(PARAMS)
    np.testing.assert_allclose(gradient["heads"][0, :5], expected("gumbel").sum(0), atol=1e-5)
    assert not gradient["state"].any()


@pytest.mark.parametrize("name", ["puct", "sweep", "custom"])
def test_with_64_bit_types_enabled(name):
    with jax.enable_x64():
        result = jax.jit(functools.partial(weights, name))(ROOT, INVALID)
    np.testing.assert_allclose(result, expected(name), atol=1e-4)


def test_a_python_loop_function_and_legacy_keys():
    def python_loop(start, stop, body, state):
        return functools.reduce(lambda state, i: jax.jit(body)(i, state), range(start, stop), state)

    output = POLICIES["gumbel"](
        PARAMS, jax.random.PRNGKey(0), ROOT, recurrent_fn, 10, INVALID, loop_fn=python_loop
    )
    np.testing.assert_allclose(output.action_weights, expected("gumbel"), atol=1e-5)


def test_bfloat16_networks_are_counted_exactly_and_keys_may_be_embeddings():
    def step(params, key, action, embedding):
        output, state = recurrent_fn(params, key, action, embedding[0])
        return output.replace(discount=output.discount.astype(jnp.bfloat16)), (
            state,
            embedding[1],
            None,
        )

    params, root = jax.tree.map(
        lambda x: x.astype(jnp.bfloat16) if x.dtype == jnp.float32 else x, (PARAMS, ROOT)
    )
    root = root.replace(embedding=(root.embedding, jax.random.split(KEY, 8), None))
    tree = muzero.search.muzero_policy(params, KEY, root, step, 300).search_tree
    assert tree.embeddings[0]["state"].dtype == jnp.bfloat16
    np.testing.assert_array_equal(tree.node_visits[:, 0], 301)  # bfloat16 counts to 256.


@pytest.mark.parametrize("policy", ["muzero_policy", "gumbel_muzero_policy"])
@pytest.mark.parametrize(("actions", "simulations"), [(1, 1), (3, 0)])
def test_the_smallest_searches(policy, actions, simulations):
    params, root = random_model(0, 1, actions)
    output = getattr(muzero.search, policy)(params, KEY, root, recurrent_fn, simulations)
    assert output.action_weights.sum() == pytest.approx(1)
    assert output.search_tree.node_visits[0, 0] == simulations + 1


def compile_for_cpu(policy, batch, actions, simulations):
    params, root = jax.eval_shape(lambda: random_model(0, batch, actions))

    def search(params, root):
        output = policy.func(params, KEY, root, recurrent_fn, simulations, form="scalar")
        return output.action, output.action_weights

    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(search).lower(params, root).compile()


@pytest.mark.parametrize("name", ["puct", "gumbel"])
def test_chess_at_batch_1024_needs_under_a_quarter_of_mctxs_tree(name):
    program = compile_for_cpu(POLICIES[name], 1024, 4672, 50)
    assert program.memory_analysis().temp_size_in_bytes < 24 * 1024 * 51 * 4672 / 4
    assert not re.search(r"s32\[1024,51,16\]\S* copy\(", program.as_text()), "the tree is copied"


@pytest.mark.parametrize("name", ["puct", "gumbel"])
@pytest.mark.usefixtures("optimised")
def test_the_cpu_runs_a_simulation_as_a_few_kernels(name, tmp_path):
    """Fails if a new XLA splits the scalar loops up again, which is ten times slower."""
    batch, simulations = 256, 30
    program = compile_for_cpu(POLICIES[name], batch, 7, simulations)
    with jax.default_device(jax.devices("cpu")[0]):
        inputs = random_model(0, batch, 7)
        with jax.profiler.trace(tmp_path):
            jax.block_until_ready(program(*inputs))
    profile = jax.profiler.ProfileData.from_file(str(next(tmp_path.rglob("*.xplane.pb"))))
    events = [
        event.name for plane in profile.planes for line in plane.lines for event in line.events
    ]
    assert simulations < sum("fusion" in name for name in events) < batch * simulations


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("name", ["puct", "gumbel"])
def test_an_accelerators_search_has_no_loop_that_depends_on_the_data(name, platform, monkeypatch):
    monkeypatch.setattr(forms.jax, "default_backend", lambda: platform)
    search = jax.jit(functools.partial(weights, name))
    program = str(search.trace(ROOT, INVALID).jaxpr)
    assert "scan[" in program and "while[" not in program and "cond[" not in program
    assert jax.export.export(search, platforms=[platform])(ROOT, INVALID).platforms == (platform,)


def test_the_pallas_form_is_two_triton_kernels_or_says_that_triton_is_missing(monkeypatch):
    monkeypatch.setattr(forms.jax, "default_backend", lambda: "gpu")
    mesh, spec = Mesh(np.array(jax.devices("cpu")[:2]), ("devices",)), PartitionSpec("devices")
    search = functools.partial(weights, "pallas")
    search = jax.jit(jax.shard_map(search, mesh=mesh, in_specs=spec, out_specs=spec))
    if importlib.util.find_spec("jax.experimental.pallas.triton") is None:
        with pytest.raises(muzero.InputError, match="Triton backend"):
            search.trace(ROOT, INVALID)
        return
    program = search.trace(ROOT, INVALID).lower(lowering_platforms=("cuda",)).as_text()
    assert len(re.findall(r"custom_call @\S*triton", program)) == 2


def test_importing_the_search_loads_nothing_heavy():
    code = "import sys, muzero.search; print(*sorted({m.split('.')[0] for m in sys.modules}))"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert "mctx" in loaded.stdout.split()
    assert not {"flax", "gymnasium", "orbax", "optax", "pgx"} & set(loaded.stdout.split())
