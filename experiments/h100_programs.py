"""The toolkit's programs, compiled for an H100. Call these inside `as_on_h100`."""

import functools

import jax
import jax.extend
import mctx
import numpy as np
from h100_compiler import compile_for_h100

import muzero.search
from muzero.acting.compiled import compiled_plan
from muzero.benchmark.measure import POLICIES
from muzero.training.preparation import prepare
from muzero_envs.base import HostEnv

MODEL = "the_model"
"""A launch of a search is the model's own if its origin contains this name."""
_NAMES = {"<unnamed function>": "reanalyse"}  # JAX finds no name for a callable object.


def search_program(workload, simulations, rule, form):
    """Compiles one search of a benchmark's workload. The form "mctx" stands for mctx's own."""
    policy = getattr(mctx, POLICIES[rule])
    if form != "mctx":
        policy = functools.partial(getattr(muzero.search, POLICIES[rule]), form=form)
    workload = workload._replace(recurrent_fn=jax.named_scope(MODEL)(workload.recurrent_fn))
    functions = workload.as_afterstates() if rule == "chance" else (workload.recurrent_fn,)

    def search(params, key, root, invalid):
        output = policy(params, key, root, *functions, simulations, invalid)
        return output.action, output.action_weights

    inputs = workload.params, jax.random.key(0), workload.root, workload.invalid_actions
    return compile_for_h100(search, *inputs)


def training_programs(preset, overrides=()):
    """Yields the name and the compiled form of each program of an iteration in mid-run."""
    with prepare(preset, overrides, None, None) as (trainer, _):
        state = trainer.shapes()
        if isinstance(trainer.envs, HostEnv):
            yield "plan", _host_search(trainer, state)
            # Python steps these environments, so that part cannot be traced.
            trainer.driver.collect = lambda collection, replay, *_: (collection, replay, None)
        schedule = trainer.schedule((trainer.warmup_steps + trainer.total_steps) // 2)
        iteration = jax.make_jaxpr(lambda state: trainer.iterate(state, schedule))(state)

    calls = {id(call.params["jaxpr"]): call for call in iteration.eqns if "jaxpr" in call.params}
    for call in calls.values():
        program = call.params["jaxpr"]
        donated = np.flatnonzero(call.params["donated_invars"]).tolist()
        function = jax.extend.core.jaxpr_as_fun(program)
        name = _NAMES.get(call.params["name"], call.params["name"].strip("_"))
        yield name, compile_for_h100(function, *program.in_avals, donated=donated)


def _host_search(trainer, state):
    plan = compiled_plan(trainer.algorithm, "targets", trainer.devices)
    weights = jax.eval_shape(lambda weights: weights.for_search, state.learner.weights)
    turn = state.collection.turn._replace(player=None)
    return compile_for_h100(plan, weights, np.zeros(2, np.uint32), turn, np.zeros(2, np.float32))
