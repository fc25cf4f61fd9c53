"""The stochastic drop-in against mctx's."""

import functools

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
from search_models import random_invalid, random_model, recurrent_fn

import muzero.search

ACTIONS, OUTCOMES = 3, 5


def decide(params, key, action, embedding):
    output, embedding = recurrent_fn(params[0], key, action, embedding)
    fields = dict(chance_logits=output.prior_logits, afterstate_value=output.value)
    return mctx.DecisionRecurrentFnOutput(**fields), (embedding,)


def happen(params, key, outcome, afterstate):
    output, embedding = recurrent_fn(params[1], key, outcome, afterstate[0])
    fields = dict(output)
    fields["action_logits"] = fields.pop("prior_logits")[:, :ACTIONS]
    return mctx.ChanceRecurrentFnOutput(**fields), embedding


def custom_qtransform(tree, node):
    return jnp.where(tree.children_visits[node] > 0, tree.qvalues(node), jnp.arange(ACTIONS) / 9)


@pytest.mark.parametrize(
    ("batch", "form", "options"),
    [
        (32, "scalar", {}),
        (32, "sweep", dict(qtransform=mctx.qtransform_completed_by_mix_value, max_depth=5)),
        (1, "lockstep", dict(qtransform=custom_qtransform)),
    ],
)
def test_the_same_trees_as_mctx(batch, form, options):
    params = random_model(0, 1, OUTCOMES)[0], random_model(1, 1, OUTCOMES)[0]
    root, invalid = random_model(2, batch, ACTIONS)[1], random_invalid(0, batch, ACTIONS)

    def search(library, **extra):
        policy = functools.partial(library.stochastic_muzero_policy, **options, **extra)
        arguments = params, jax.random.key(0), root, decide, happen, 40, invalid
        return jax.jit(lambda: policy(*arguments, dirichlet_fraction=0.0))()

    ours, theirs = search(muzero.search, form=form), search(mctx)
    np.testing.assert_allclose(ours.action_weights, theirs.action_weights, atol=1e-6)
    for name in ("parents", "action_from_parent", "node_visits", "children_index", "node_values"):
        np.testing.assert_allclose(ours.search_tree[name], theirs.search_tree[name], atol=1e-4)
    exported = muzero.search.view(theirs.search_tree)
    assert exported.visits[exported.parent == 0].sum() == 40
