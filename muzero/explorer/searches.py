"""The engine's search, stopped after any simulation, with the score of every edge."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero.explorer.questions import MOST_SIMULATIONS, Question
from muzero.models.base import Model
from muzero.networks.networks import Params
from muzero.search.engine import Engine
from muzero.search.engine.forms import choose_form
from muzero.search.engine.forms.base import edges_by_action
from muzero.search.halving import visits_before
from muzero.search.planners import GumbelPlanner, VisitPlanner
from muzero.search.qtransforms import CompletedQ
from muzero.search.rules import Gumbel, TextbookPuct, Uct
from muzero.search.tree import ROOT, Tree, init_tree
from muzero.search.views import TreeView, view
from muzero_envs.base import Turn


class Snapshot(NamedTuple):
    tree: TreeView
    move: int  # The one that the search would play now.
    edges: dict[str, np.ndarray]  # [N, A] by the search's own node indices.


def snapshot(model: Model, params: Params, turn: Turn, question: Question, done: int) -> Snapshot:
    """The search of one turn after `done` simulations. The same question gives the same search."""
    schedule = np.full(MOST_SIMULATIONS + 1, -1, np.float32)
    schedule[: question.budget] = visits_before(int(turn.legal.sum()), question.budget)
    numbers = np.float32(question.c), question.flips_sign, question.seed, schedule, done
    roots = jax.tree.map(lambda field: np.asarray(field)[None], turn)
    records, move, edges = jax.device_get(_search(model, question.rule, params, roots, *numbers))
    return Snapshot(view(records), int(move), edges)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _search(
    model: Model,
    rule_name: str,
    params: Params,
    turn: Turn,
    c: Array,
    flips_sign: Array,
    seed: Array,
    schedule: Array,
    done: Array,
) -> tuple[Array, Array, dict[str, Array]]:
    def step(*inputs: Any) -> Any:
        output, embedding = model.step(params, *inputs)
        discount = jnp.where(flips_sign, output.discount, abs(output.discount))
        return output.replace(discount=discount), embedding

    def rule_at(simulation: Array) -> Any:
        if rule_name == "gumbel":
            return Gumbel(CompletedQ(c), schedule[simulation])
        return (Uct if rule_name == "uct" else TextbookPuct)(c)

    form = choose_form("auto", MOST_SIMULATIONS, turn.legal.shape[1])
    engine = Engine(step, form, knows_endings=model.knows_rules)
    key, noise_key = jax.random.split(jax.random.key(seed))
    root = model.root(params, turn.observation, turn.state)
    noise = jax.random.gumbel(noise_key, turn.legal.shape) if rule_name == "gumbel" else None
    tree = init_tree(
        root.value, root.embedding, root.prior_logits, turn.legal, MOST_SIMULATIONS, gumbel=noise
    )
    tree = engine.repeat(
        done, lambda i, key, tree: engine.simulate(tree, rule_at(i), key, i), key, tree
    )
    rule = rule_at(done)
    if isinstance(rule, Gumbel):
        plan = GumbelPlanner(0, rule.qtransform).decide(engine, tree, turn.legal)
    else:
        plan = VisitPlanner(0, rule, temperature=0.0).decide(engine, key, tree)
    one = jax.tree.map(lambda array: array[0], tree)
    edges = jax.vmap(functools.partial(_edges_of, one, rule))(jnp.arange(MOST_SIMULATIONS + 1))
    return tree.records, plan.action[0], edges


def _edges_of(tree: Tree, rule: Any, index: Array) -> dict[str, Array]:
    prior = jnp.where(index == ROOT, tree.root_prior, jax.nn.softmax(tree.logits[index]))
    node = edges_by_action(tree, index, prior)
    edges = node.edges
    if is_gumbel := isinstance(rule, Gumbel):
        visits = rule.considered_visits  # Past the budget, the finalists compete.
        rule = rule._replace(considered_visits=jnp.where(visits < 0, edges.visits.max(), visits))
    score = jnp.where(index == ROOT, rule.at_root(node)(edges), rule.below_root(node)(edges))
    fields = {"visits": edges.visits, "prior": prior, "logit": edges.logit, "score": score}
    fields["q"] = jnp.where(edges.visited, edges.q, jnp.nan)
    return fields | ({"sigma": rule.qtransform(node)(edges)} if is_gumbel else {})
