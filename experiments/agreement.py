"""Whether a form of the engine grows the same trees on the accelerator as `scalar` does on a CPU.

    python experiments/agreement.py FORM [--tiny]

The model only looks numbers up, so it gives the same bits everywhere and any difference is the
search's. Devices round exponentials differently, which can turn a near tie, so a few trees may
differ. It fails if more do, or if the values of equal trees are apart.
"""

import argparse
import multiprocessing
import sys
from typing import NamedTuple

import jax
import mctx
import numpy as np
from records import record

import muzero.search
from muzero.benchmark.measure import POLICIES
from muzero.benchmark.workloads import Workload

FEWEST_EQUAL = 0.95
LARGEST_GAP = 1e-3
STATES = 4093


class Case(NamedTuple):
    rule: str
    batch: int
    simulations: int
    actions: int
    logit_scale: float  # Large logits make deep trees, and 0 makes exact ties.
    discount: float  # It is negative for two players.
    max_depth: int | None = None


CASES = (
    Case("gumbel", 1024, 32, 82, 1, 0.997),
    Case("puct", 1024, 50, 18, 1, 0.997),
    Case("gumbel", 130, 200, 7, 8, -1),
    Case("puct", 130, 200, 7, 8, -1),
    Case("chance", 256, 50, 4, 1, 0.997),
    Case("puct", 256, 50, 5, 0, -1, max_depth=3),
)


def grow(case, form):
    """Returns each tree's shape and chosen action as a row of integers, and its values as a row."""
    workload = table_workload(case)
    policy = getattr(muzero.search, POLICIES[case.rule])
    functions = workload.as_afterstates() if case.rule == "chance" else (workload.recurrent_fn,)

    @jax.jit
    def search(params, key, root, invalid):
        limits = case.simulations, invalid, case.max_depth
        output = policy(params, key, root, *functions, *limits, form=form)
        tree = output.search_tree
        shape = tree.parents, tree.action_from_parent, tree.node_visits, output.action[:, None]
        return shape, (tree.node_values, output.action_weights)

    results = search(workload.params, jax.random.key(0), workload.root, workload.invalid_actions)
    return [np.concatenate(arrays, axis=1) for arrays in results]


def table_workload(case):
    """Makes a model of numbered states, of which one in twenty ends the game."""
    rng = np.random.default_rng(0)
    predictions = mctx.RecurrentFnOutput(
        reward=np.float32(0.1 * rng.normal(size=STATES)),
        discount=np.float32(case.discount * (rng.random(STATES) > 0.05)),
        prior_logits=np.float32(case.logit_scale * rng.normal(size=(STATES, case.actions))),
        value=np.float32(rng.normal(size=STATES)),
    )
    successors = rng.integers(STATES, size=(STATES, case.actions), dtype=np.int32)

    def recurrent_fn(params, key, action, state):
        state = params[0][state, action]
        return jax.tree.map(lambda table: table[state], params[1]), state

    state = rng.integers(STATES, size=case.batch, dtype=np.int32)
    root = mctx.RootFnOutput(
        prior_logits=predictions.prior_logits[state],
        value=predictions.value[state],
        embedding=state,
    )
    invalid = rng.random((case.batch, case.actions)) < 0.3
    invalid[np.arange(case.batch), state % case.actions] = False
    return Workload((successors, predictions), root, invalid, recurrent_fn)


def use_cpu():
    jax.config.update("jax_platforms", "cpu")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("form")
    parser.add_argument("--tiny", action="store_true", help="to rehearse on a CPU")
    arguments = parser.parse_args()
    cases = (
        [case._replace(batch=4, simulations=8) for case in CASES[::4]] if arguments.tiny else CASES
    )

    failures = 0
    # In a process of its own, every choice that depends on the backend is the CPU's.
    with multiprocessing.get_context("spawn").Pool(1, use_cpu) as cpu:
        references = [cpu.apply_async(grow, (case, "scalar")) for case in cases]
        for case, reference in zip(cases, references, strict=True):
            shapes, values = grow(case, arguments.form)
            cpu_shapes, cpu_values = reference.get()
            is_equal = (shapes == cpu_shapes).all(axis=1)
            gap = float(np.abs(values - cpu_values)[is_equal].max(initial=0))
            agrees = bool(is_equal.mean() >= FEWEST_EQUAL and gap <= LARGEST_GAP)
            results = dict(equal_trees=int(is_equal.sum()), largest_gap=gap, agrees=agrees)
            record(form=arguments.form, **case._asdict(), **results)
            failures += not agrees
    if failures:
        sys.exit(f"{arguments.form} differs from the CPU in {failures} of {len(cases)} cases.")


if __name__ == "__main__":
    main()
