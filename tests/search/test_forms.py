"""The hardware picks the engine's form, so the form must not change the tree."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from search_models import random_invalid, random_model, recurrent_fn

from muzero.search.engine import Engine
from muzero.search.engine.forms import FORMS
from muzero.search.planners import GumbelPlanner
from muzero.search.qtransforms import CompletedQ

BATCH, ACTIONS = 64, 4


def test_every_form_grows_the_same_trees_through_endings_chance_nodes_and_exact_ties():
    planner = GumbelPlanner(12, CompletedQ(min_range=0.1), round_at_a_time=True)

    def grow(form, params, root, legal):
        step = functools.partial(recurrent_fn, params)
        engine = Engine(step, form, knows_endings=True, first_outcome=ACTIONS - 1)
        return planner(engine, jax.random.key(0), root, legal).tree.nodes

    searches = [jax.jit(functools.partial(grow, form)) for form in FORMS.values()]
    model, some = random_model(0, BATCH, ACTIONS), random_invalid(0, BATCH, ACTIONS) == 0
    for inputs in (model, jax.tree.map(jnp.zeros_like, model)):
        for legal in (some, jnp.ones_like(some)):
            first, *others = (search(*inputs, legal) for search in searches)
            for nodes in others:
                for field in ("parent", "action", "visits", "value"):
                    np.testing.assert_allclose(
                        getattr(nodes, field), getattr(first, field), atol=1e-5
                    )
