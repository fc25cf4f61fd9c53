"""Our policies grow mctx's trees, over random models, masks, depths and signed discounts."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from search_models import random_invalid, random_model, recurrent_fn, same_trees

import muzero.search

BATCH = 48
PUCT = "muzero_policy", dict(dirichlet_fraction=0.0)
GUMBEL = "gumbel_muzero_policy", {}
MIN_MAX = functools.partial(mctx.qtransform_by_min_max, min_value=-4.0, max_value=4.0)
UNSCALED = functools.partial(
    mctx.qtransform_completed_by_mix_value,
    rescale_values=False,
    use_mixed_value=False,
    value_scale=0.05,
)


def custom_qtransform(tree, node):
    """Reads the whole tree, and gives each unvisited action its own score."""
    visited = tree.children_visits[node] > 0
    spread = 1 + jnp.max(jnp.abs(tree.node_values)) + tree.embeddings["moves"][node]
    guess = 0.3 * jnp.sin(jnp.arange(tree.num_actions) + tree.raw_values[node])
    return jnp.where(visited, tree.qvalues(node), guess) / spread


def noisy_recurrent_fn(params, key, action, embedding):
    output, embedding = recurrent_fn(params, key, action, embedding)
    return output.replace(value=output.value + jax.random.normal(key, action.shape)), embedding


CASES = {
    "puct": (PUCT, 5, 40, {}),
    "puct wide": (PUCT, 70, 20, dict(pb_c_init=3.0, pb_c_base=50.0)),
    "puct depth": (
        PUCT,
        3,
        30,
        dict(max_depth=3, qtransform=MIN_MAX, recurrent_fn=noisy_recurrent_fn),
    ),
    "puct custom": (PUCT, 4, 25, dict(max_depth=4, qtransform=custom_qtransform)),
    "gumbel": (GUMBEL, 6, 50, {}),
    "gumbel wide": (GUMBEL, 70, 21, dict(max_num_considered_actions=5, qtransform=UNSCALED)),
    "gumbel depth": (GUMBEL, 4, 12, dict(max_depth=1, recurrent_fn=noisy_recurrent_fn)),
    "gumbel custom": (GUMBEL, 5, 25, dict(qtransform=custom_qtransform, gumbel_scale=0.5)),
}


@functools.cache
def compiled(library, case, **extra):
    (name, noise), _, simulations, options = CASES[case]
    options = dict(recurrent_fn=recurrent_fn, num_simulations=simulations) | noise | options | extra
    return jax.jit(functools.partial(getattr(library, name), **options))


@pytest.mark.parametrize(
    ("case", "form"),
    [
        (case, form)
        for case in CASES
        for form in ("scalar", "sweep", "lockstep")
        if "custom" not in case or form != "lockstep"
    ]
    + [("puct depth", "pallas"), ("gumbel wide", "pallas")],
)
def test_same_trees_as_mctx(case, form):
    actions = CASES[case][1]
    for seed, sharpness in enumerate((0.3, 1.0, 3.0, 8.0)):
        params, root = random_model(seed, BATCH, actions, sharpness=sharpness)
        inputs = params, jax.random.key(seed), root
        invalid = random_invalid(seed, BATCH, actions)
        ours = compiled(muzero.search, case, form=form)(*inputs, invalid_actions=invalid)
        theirs = compiled(mctx, case)(*inputs, invalid_actions=invalid)

        assert type(ours) is type(theirs)
        same = same_trees(ours.search_tree, theirs.search_tree)
        assert same.sum() >= BATCH - 1  # Rounding may decide a near tie the other way.
        ours, theirs = jax.tree.map(lambda x, same=same: np.asarray(x)[same], (ours, theirs))
        priors = [
            jax.nn.softmax(output.search_tree.children_prior_logits) for output in (ours, theirs)
        ]
        np.testing.assert_allclose(*priors, atol=1e-5)
        ours, theirs = (
            output.replace(search_tree=output.search_tree.replace(children_prior_logits=None))
            for output in (ours, theirs)
        )
        assert jax.tree.structure(ours) == jax.tree.structure(theirs)
        for mine, other in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True):
            assert mine.dtype == other.dtype
            np.testing.assert_allclose(mine, other, atol=2e-4, rtol=1e-4)


@pytest.mark.usefixtures("optimised")
@pytest.mark.parametrize(
    ("case", "form"),
    [("puct", "scalar"), ("puct", "sweep"), ("puct", "lockstep"), ("gumbel custom", "scalar")],
)
def test_same_trees_when_optimised_and_strict_with_a_traced_depth(case, form):
    (name, noise), actions, simulations, options = CASES[case]
    params, root = random_model(0, BATCH, actions, sharpness=3.0)
    inputs = params, jax.random.key(0), root
    invalid = random_invalid(0, BATCH, actions)
    policy = functools.partial(getattr(muzero.search, name), form=form, **noise | options)

    @jax.jit
    def search(inputs, depth):
        return policy(*inputs, recurrent_fn, simulations, invalid, depth)

    for depth in (0, 2, 5, 1000):
        with jax.numpy_rank_promotion("raise"), jax.debug_nans(True):
            ours = search(inputs, depth)
        theirs = compiled(mctx, case)(*inputs, invalid_actions=invalid, max_depth=depth)
        same = same_trees(ours.search_tree, theirs.search_tree)
        assert same.sum() >= BATCH - 1
        np.testing.assert_allclose(
            ours.action_weights[same], theirs.action_weights[same], atol=2e-4
        )


def test_gumbel_breaks_exact_ties_as_mctx_does():
    params, root = random_model(0, BATCH, 6)
    params, root = jax.tree.map(jnp.zeros_like, (params, root))
    ours, theirs = (
        compiled(library, "gumbel")(
            params, jax.random.key(0), root, invalid_actions=jnp.zeros((BATCH, 6))
        )
        for library in (muzero.search, mctx)
    )
    assert same_trees(ours.search_tree, theirs.search_tree).all()


def test_a_root_without_a_legal_action_gives_action_0_and_no_nan():
    params, root = random_model(0, BATCH, 6)
    inputs = params, jax.random.key(0), root
    ours, theirs = (
        compiled(library, "gumbel")(*inputs, invalid_actions=jnp.ones((BATCH, 6)))
        for library in (muzero.search, mctx)
    )
    np.testing.assert_array_equal(ours.action, 0)
    np.testing.assert_allclose(ours.action_weights, theirs.action_weights)


def test_every_name_of_mctx_is_there():
    assert set(mctx.__all__) <= set(muzero.search.__all__)
