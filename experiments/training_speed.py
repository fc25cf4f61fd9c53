"""A preset's steps and updates a second, once it has compiled and learning has begun.

    python experiments/training_speed.py PRESET [key=value ...] [--seconds 15]

Evaluation, logging and saving are left out.
"""

import argparse
import time

import jax
from records import record
from stopwatch import Stopwatch

from muzero.compilation import use_compilation_cache
from muzero.training.preparation import prepare


def iterations(trainer):
    """Yields the steps and the updates so far, after each iteration."""
    state, steps = trainer.start(0), 0
    while steps < trainer.total_steps:
        schedule = trainer.schedule(steps)
        state = jax.block_until_ready(trainer.iterate(state, schedule))[0]
        steps += schedule.steps * trainer.config.num_envs
        yield steps, trainer.updates_by(steps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seconds", type=float, default=15, help="of timing")
    arguments = parser.parse_intermixed_args()
    use_compilation_cache()
    with prepare(arguments.preset, arguments.overrides, None, None) as (trainer, _):
        trainer.compile_ahead()
        remaining = iterations(trainer)
        first = next((counts for counts in remaining if counts[1]), None)
        clock, started, seconds = Stopwatch(), time.perf_counter(), 0
        for last in remaining:  # noqa: B007
            seconds = time.perf_counter() - started - clock.seconds["compilation"]
            if seconds >= arguments.seconds:
                break
    if not seconds:
        parser.error("The run ends before an iteration of learning can be timed. Raise env_steps.")
    record(
        preset=arguments.preset,
        overrides=arguments.overrides,
        devices=trainer.devices.count,
        seconds=round(seconds, 2),
        steps_per_second=round((last[0] - first[0]) / seconds, 1),
        updates_per_second=round((last[1] - first[1]) / seconds, 2),
    )
