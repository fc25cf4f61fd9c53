"""Speed, resident memory and compilations at each evaluation of a run, and what saving costs.

python experiments/steadiness.py cartpole env_steps=160000 evaluation.count=10

Saving is counted twice over: the time that training waits, and the writing thread's CPU time.
"""

import collections
import sys
import tempfile
import time
from unittest.mock import patch

import jax
import psutil

import muzero
from muzero.runs.checkpoint_writer import CheckpointWriter
from muzero.training.loop import Loop
from muzero.training.run_state import RunState

totals = collections.Counter()


def timed(owner, name, clock):
    function = getattr(owner, name)

    def wrapper(*arguments):
        before = clock()
        result = function(*arguments)
        totals[name] += clock() - before
        return result

    return patch.object(owner, name, wrapper)


def count_compilations(event, seconds, **_):
    totals["compilations"] += event.endswith("jaxpr_to_mlir_module_duration")


def report(row, agent):
    speed = (row["env_steps"] - totals["env_steps"]) / totals.pop("_iterate")
    totals["env_steps"], resident = row["env_steps"], psutil.Process().memory_info().rss / 1e9
    print(
        f"| {row['env_steps']:,} | {row['seconds']:.0f} | {speed:,.0f} | {resident:.2f} "
        f"| {totals.pop('compilations', 0)} | {row['eval_return']:.4g} |",
        flush=True,
    )


if __name__ == "__main__":
    jax.monitoring.register_event_duration_secs_listener(count_compilations)
    print(
        "| Steps | Seconds | Steps/s | Resident GB | Compilations | Return |\n" + "|---" * 6 + "|"
    )
    with (
        tempfile.TemporaryDirectory() as out,
        timed(Loop, "_iterate", time.perf_counter),
        timed(RunState, "save", time.perf_counter),
        timed(CheckpointWriter, "_write", time.thread_time),
    ):
        run = muzero.train(sys.argv[1], sys.argv[2:], out=out, progress=False, on_evaluation=report)
    waiting, writing, seconds = totals["save"], totals["_write"], run.summary["seconds"]
    print(
        f"Saving: {waiting:.2f} s of waiting and {writing:.2f} s of writing, "
        f"{(waiting + writing) / seconds:.2%} of {seconds:.0f} s."
    )
