"""Measures one shape: each engine in turn, in this process, on the same model and inputs."""

import functools
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mctx
from jax import Array

import muzero.search
from muzero.benchmark.workloads import Priors, Shape, Workload, make_workload

POLICIES = {
    "puct": "muzero_policy",
    "gumbel": "gumbel_muzero_policy",
    "chance": "stochastic_muzero_policy",
}
_FEWEST_TURNS = 3
_SECONDS_PER_TURN = 0.02


@dataclass(frozen=True)
class Cost:
    seconds: float | None  # The median of one search; None if it was only compiled.
    compile_seconds: float  # Tracing included.
    peak_bytes: int  # What XLA allocates beyond the inputs.


@dataclass(frozen=True)
class Row:
    shape: Shape
    priors: Priors
    rule: str
    ours: Cost
    mctx: Cost
    floor: Cost

    @property
    def speedup(self) -> float | None:
        if self.ours.seconds is None or self.mctx.seconds is None:
            return None
        return self.mctx.seconds / self.ours.seconds


def measure(
    shape: Shape, priors: Priors, rules: Iterable[str], seconds: float, form: str = "auto"
) -> Iterator[Row]:
    """One row for each rule. Timing takes about `seconds` a row; with 0, nothing is run."""
    workload = make_workload(shape, priors)
    shape = shape._replace(actions=workload.root.prior_logits.shape[1])
    inputs = workload.params, jax.random.key(0), workload.root, workload.invalid_actions
    floor = _compile(_model_calls(workload, shape.simulations), inputs)
    for rule in rules:
        ours = functools.partial(getattr(muzero.search, POLICIES[rule]), form=form)
        policies = ours, getattr(mctx, POLICIES[rule])
        functions = workload.as_afterstates() if rule == "chance" else (workload.recurrent_fn,)
        programs = [_compile(_search(p, functions, shape.simulations), inputs) for p in policies]
        programs.append(floor)
        times = time_in_turn([program for program, _ in programs], inputs, seconds)
        costs = (
            Cost(median, compile_seconds, _peak_bytes(program))
            for median, (program, compile_seconds) in zip(times, programs, strict=True)
        )
        yield Row(shape, priors, rule, *costs)


def time_in_turn(
    programs: list[Any],
    inputs: tuple[Any, ...],
    seconds: float,
    clock: Callable[[], float] = time.perf_counter,
) -> list[Any]:
    """Returns each program's median time by `clock`. They take turns, so all see the same load."""
    if not seconds:
        return [None] * len(programs)

    def once(program: Any) -> float:
        start = clock()
        jax.block_until_ready(program(*inputs))
        return clock() - start

    calls_per_turn = [1 + int(_SECONDS_PER_TURN / once(program)) for program in programs]
    samples: list[list[float]] = [[] for _ in programs]
    deadline, turns = time.perf_counter() + seconds, 0
    while turns < _FEWEST_TURNS or time.perf_counter() < deadline:
        turns += 1
        for program, calls, times in zip(programs, calls_per_turn, samples, strict=True):
            times.extend(once(program) for _ in range(calls))
    return [statistics.median(times) for times in samples]


def _search(policy: Callable[..., Any], functions: Any, simulations: int) -> Callable[..., Any]:
    def search(params: Any, key: Array, root: Any, invalid: Array | None) -> tuple[Array, Array]:
        output = policy(params, key, root, *functions, simulations, invalid)
        return output.action, output.action_weights

    return search


def _model_calls(workload: Workload, simulations: int) -> Callable[..., Any]:
    """The floor: as many model calls as a search makes, in a chain, with every output used."""

    def chain(params: Any, key: Array, root: Any, invalid: Array | None) -> Any:
        def call(_: Array, state: tuple[Array, Any, Array]) -> tuple[Array, Any, Array]:
            action, embedding, total = state
            output, embedding = workload.recurrent_fn(params, key, action, embedding)
            total = output.reward + output.discount * total + output.value
            return output.prior_logits.argmax(-1), embedding, total

        start = jnp.argmax(root.prior_logits, -1), root.embedding, root.value
        return jax.lax.fori_loop(0, simulations, call, start)

    return chain


def _compile(function: Callable[..., Any], inputs: tuple[Any, ...]) -> tuple[Any, float]:
    start = time.perf_counter()
    program = jax.jit(function).lower(*inputs).compile()
    return program, time.perf_counter() - start


def _peak_bytes(program: Any) -> int:
    memory = program.memory_analysis()
    return memory.temp_size_in_bytes + memory.output_size_in_bytes
