"""The toolkit's programs, compiled for an H100. Call these inside `as_on_h100`."""

import functools

import jax
import jax.extend
import mctx
from h100_compiler import compile_for_h100

import muzero.search
from muzero.benchmark.measure import POLICIES
from muzero.training.preparation import prepare

MODEL = "the_model"
"""A launch of a search is the model's own if its origin contains this name."""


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
    """Yields the name and the compiled form of each program of an iteration."""
    with prepare(preset, overrides, None, None) as (trainer, _), trainer.compiling():
        for program, arguments in trainer.iteration.calls(trainer.shapes()):
            traced = program.jitted.trace(*arguments)
            donated = [
                i for i, leaf in enumerate(jax.tree.leaves(traced.args_info)) if leaf.donated
            ]
            function = jax.extend.core.jaxpr_as_fun(traced.jaxpr)
            compiled = compile_for_h100(function, *traced.jaxpr.in_avals, donated=donated)
            yield program.jitted.__name__, compiled
