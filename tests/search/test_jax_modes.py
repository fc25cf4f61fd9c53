"""What mctx's policies run, ours run with the same result types: JAX's modes, and odd arguments.

Most cases are only traced, as that is where they would fail.
"""

import contextlib
import functools
import types

import haiku as hk
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from jax.experimental import checkify

import muzero.search

PUCT, GUMBEL, STOCHASTIC = "muzero_policy", "gumbel_muzero_policy", "stochastic_muzero_policy"
ACTIONS, OUTCOMES = 3, 2


def make_root(batch=2, logits=jnp.float32, value=jnp.float32, embedding=None, actions=ACTIONS):
    return mctx.RootFnOutput(
        prior_logits=np.sin(np.arange(batch * actions)).reshape(batch, actions).astype(logits),
        value=np.zeros(batch, value),
        embedding=np.ones((batch, 2), np.float32) if embedding is None else embedding,
    )


def search(
    library,
    policy,
    root=None,
    key=None,
    params=1.0,
    simulations=4,
    move=lambda key, action, embedding: embedding,
    output_type=mctx.RecurrentFnOutput,
    **options,
):
    """Runs a policy on a model of the root's types, whose embedding changes by `move`."""
    root = jax.tree.map(jnp.asarray, make_root()) if root is None else root
    actions = root.prior_logits.shape[1]

    def predict(params, action, width):
        value = params * jnp.sin(1 + action.astype(jnp.float32))
        logits = jnp.cos(value[:, None] * jnp.arange(width, dtype=jnp.float32)[None])
        return value.astype(root.value.dtype), logits.astype(root.prior_logits.dtype)

    def step(params, key, action, embedding):
        value, logits = predict(params, action, actions)
        fields = dict(reward=value, discount=-jnp.ones_like(value), value=value)
        return output_type(prior_logits=logits, **fields), move(key, action, embedding)

    def decide(params, key, action, embedding):
        value, logits = predict(params, action, OUTCOMES)
        output = mctx.DecisionRecurrentFnOutput(chance_logits=logits, afterstate_value=value)
        return output, move(key, action, embedding)

    def happen(params, key, outcome, embedding):
        value, logits = predict(params, outcome, actions)
        fields = dict(reward=value, discount=jnp.ones_like(value), value=value)
        output = mctx.ChanceRecurrentFnOutput(action_logits=logits, **fields)
        return output, move(key, outcome, embedding)

    functions = (decide, happen) if policy == STOCHASTIC else (step,)
    key = jax.random.key(0) if key is None else key
    return getattr(library, policy)(params, key, root, *functions, simulations, **options)


def given(*modes, **options):
    """A case that passes `options`, under each of `modes`, a (JAX setting, its value)."""

    def case(run):
        with contextlib.ExitStack() as stack:
            for setting, value in modes:
                stack.enter_context(setting(value))
            return run(**options)

    return case


def plain_q(tree, node):
    return tree.qvalues(node)


def exported(run):
    sizes = jax.export.symbolic_shape("batch, actions")
    root = make_root()
    shapes = jax.tree.map(lambda x: jax.ShapeDtypeStruct((sizes[0], *x.shape[1:]), x.dtype), root)
    shapes = shapes.replace(prior_logits=jax.ShapeDtypeStruct(sizes, jnp.float32))
    return jax.export.export(jax.jit(lambda root: run(root=root)))(shapes).call(root)


def in_haiku(run):
    """The model's parameters and state are made by the policy's first call, before its loop."""

    def move(key, action, embedding):
        hk.set_state("calls", hk.get_state("calls", (), init=jnp.zeros) + 1)
        noise = jax.random.normal(hk.next_rng_key())
        return hk.get_parameter("scale", (), init=jnp.ones) * embedding + noise

    def act():
        return run(root=make_root(1), move=move, loop_fn=hk.fori_loop)

    transformed, key = hk.transform_with_state(act), jax.random.key(0)
    before = hk.experimental.check_jax_usage(True)
    try:
        return transformed.apply(*transformed.init(key), key)
    finally:
        hk.experimental.check_jax_usage(before)


def under_vmap_and_jvp(run):
    def with_settings(x):
        qtransform = functools.partial(mctx.qtransform_by_parent_and_siblings, epsilon=x)
        names = ["gumbel_scale"] if GUMBEL in run.args else ["pb_c_init", "dirichlet_fraction"]
        return run(params=x, qtransform=qtransform, max_depth=x, **dict.fromkeys(names, x))

    return jax.vmap(lambda x: jax.jvp(with_settings, (x,), (x,)))(jnp.ones(2))


def around_a_learned_qtransform(run):
    def loss(x):
        output = run(params=x, qtransform=lambda tree, node: x * tree.qvalues(node))
        return x * jax.lax.stop_gradient(output.action_weights).sum()

    return jax.grad(jax.checkpoint(loss))(1.0)


X64, STRICT_RANKS = (jax.enable_x64, True), (jax.numpy_rank_promotion, "raise")
ODD_EMBEDDING = dict(
    flag=np.zeros(2, bool),
    nothing=None,
    empty=np.zeros((2, 0), np.int8),
    wave=np.zeros(2, np.complex64),
)
FLAGGED = functools.partial(mctx.qtransform_completed_by_mix_value, rescale_values=np.False_)
BY_ACTION = functools.partial(
    mctx.qtransform_by_min_max, min_value=-np.arange(1.0, 4), max_value=np.ones(1)
)

SCALAR, SWEEP, LOCKSTEP = (dict(form=form) for form in ("scalar", "sweep", "lockstep"))
MIRRORED = dict(qtransform=plain_q)
EACH_POLICY = [(PUCT, SCALAR), (GUMBEL, SWEEP), (STOCHASTIC, LOCKSTEP)]
EACH_FORM = [(PUCT, SWEEP), (GUMBEL, SCALAR), (STOCHASTIC, LOCKSTEP), (PUCT, MIRRORED)]

# Each case, and the policies and forms in which it takes a path of its own.
CASES = {
    "rank promotion and leaks": (
        given(STRICT_RANKS, (jax.check_tracer_leaks, True), max_depth=2),
        EACH_FORM,
    ),
    "traced settings": (under_vmap_and_jvp, [(PUCT, SWEEP), (GUMBEL, SCALAR)]),
    "a gradient around": (around_a_learned_qtransform, [(GUMBEL, SCALAR)]),
    "symbolic shapes": (exported, [(GUMBEL, SCALAR), (STOCHASTIC, SWEEP)]),
    "haiku": (in_haiku, [(STOCHASTIC, SCALAR)]),
    "x64 and a float32 model": (given(X64), [(PUCT, SCALAR), (GUMBEL, LOCKSTEP)]),
    "x64 and a float64 model": (given(X64, root=make_root(2, np.float64, np.float64)), EACH_POLICY),
    "bfloat16": (
        given(root=make_root(2, jnp.bfloat16, jnp.bfloat16), qtransform=FLAGGED),
        EACH_POLICY,
    ),
    "float16 logits": (
        given(root=make_root(2, np.float16), invalid_actions=np.eye(2, 3) > 0),
        [(GUMBEL, LOCKSTEP)],
    ),
    "odd embeddings": (
        given(root=make_root(embedding=ODD_EMBEDDING), max_depth=np.inf),
        [(STOCHASTIC, LOCKSTEP)],
    ),
    "loose results": (
        given(output_type=types.SimpleNamespace, move=lambda key, action, x: x[:, :1]),
        [(PUCT, LOCKSTEP)],
    ),
    "raw rbg keys": (
        given((jax.default_prng_impl, "rbg"), key=np.arange(4, dtype=np.uint32)),
        [(STOCHASTIC, LOCKSTEP)],
    ),
    "no roots": (given(root=make_root(0), simulations=np.int64(1)), [(PUCT, SCALAR)]),
}


@pytest.mark.parametrize("name", CASES)
def test_the_result_has_mctxs_types(name):
    case, searches = CASES[name]

    def result_types(library, policy, **options):
        run = functools.partial(search, library, policy, **options)
        leaves, structure = jax.tree.flatten(jax.eval_shape(lambda: case(run)))
        return structure, [(leaf.shape, leaf.dtype) for leaf in leaves]

    for policy, options in searches:
        assert result_types(muzero.search, policy, **options) == result_types(mctx, policy)


@pytest.mark.parametrize("policy", [GUMBEL, STOCHASTIC])
def test_modes_that_mctx_itself_fails_in(policy):
    """These are strict type promotion, the check for reused keys, and `checkify`."""

    def move(key, action, embedding):
        return embedding + jax.random.normal(key)

    run = checkify.checkify(lambda key: search(muzero.search, policy, key=key, move=move).action)
    with jax.numpy_dtype_promotion("strict"), jax.debug_key_reuse(True):
        _, action = jax.eval_shape(run, jax.random.key(0))
    assert action.shape == (2,)


def test_under_x64_a_scan_carries_the_action_weights():
    def act(weights, _):
        root = make_root(2, np.float64, np.float64).replace(prior_logits=weights)
        return search(muzero.search, GUMBEL, root).action_weights, None

    with jax.enable_x64():
        weights, _ = jax.eval_shape(lambda: jax.lax.scan(act, jnp.ones((2, ACTIONS)), length=2))
    assert weights.dtype == np.float64


def assert_same_search(ours, theirs):
    np.testing.assert_array_equal(
        ours.search_tree.children_visits, theirs.search_tree.children_visits
    )
    np.testing.assert_allclose(ours.action_weights, theirs.action_weights, atol=1e-5)


def test_settings_with_an_entry_for_each_action_are_not_read_as_one_for_each_root():
    options = dict(qtransform=BY_ACTION, pb_c_init=np.array([9, 0.1, 2]), dirichlet_fraction=0.0)
    run = functools.partial(search, root=make_root(ACTIONS), simulations=9, **options)
    assert_same_search(*(jax.jit(lambda x=x: run(x, PUCT))() for x in (muzero.search, mctx)))


def test_an_illegal_logit_stays_finite_in_a_narrow_type():
    root, options = make_root(2, np.float16, np.float16), dict(invalid_actions=np.eye(2, ACTIONS))
    run = jax.jit(lambda: search(muzero.search, GUMBEL, root, simulations=0, **options))
    logits = run().search_tree.children_prior_logits
    assert logits[0, 0, 0] == np.finfo(np.float16).min


def test_a_python_loop_may_call_a_model_that_reads_concrete_actions():
    seen = []

    def move(key, action, embedding):
        seen.append(int(action[0]))
        return np.asarray(embedding) + seen[-1]

    def python_loop(start, stop, body, state):
        return functools.reduce(lambda state, i: body(i, state), range(start, stop), state)

    options = dict(simulations=2, move=move, loop_fn=python_loop, dirichlet_fraction=0.0)
    tree = search(muzero.search, STOCHASTIC, make_root(1), **options).search_tree
    action = int(tree.action_from_parent[0, 1])
    assert action == make_root(1).prior_logits.argmax() and action in seen
    np.testing.assert_array_equal(tree.embeddings.afterstate_embedding[0, 1], 1 + action)


def test_without_jit_the_search_makes_no_nan_of_its_own():
    """The depth limit revisits a node with no action left, and an illegal action has no visit."""
    options = dict(simulations=3, max_depth=1, invalid_actions=np.array([[0, 1, 0]]))
    with jax.disable_jit(), jax.debug_nans(True):
        output = search(muzero.search, PUCT, make_root(1), **options)
    assert output.search_tree.node_visits[0, 0] == 4 and output.action[0] != 1


def test_debug_infs_reports_the_models_infinities_and_not_the_engines():
    def overflow(**fields):
        return mctx.RecurrentFnOutput(**fields | dict(value=jnp.exp(1e3 + fields["value"])))

    run = functools.partial(search, muzero.search, PUCT, make_root(1), simulations=2)
    with jax.debug_infs(True):
        assert run(invalid_actions=np.array([[0, 1, 0]])).action[0] != 1
        with pytest.raises(FloatingPointError):
            run(output_type=overflow)
