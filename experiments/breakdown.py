"""Where the seconds of one training run go, with nothing compiled before, as a table's row.

    python experiments/breakdown.py cartpole [key=value ...]

Everything is compiled and run in turn, as on one core, so that each second has one cause. `Python`
is what an iteration spends outside calls to compiled code and the environment's own `step` and
`reset`, logging included.
"""

import sys
import tempfile
import time

import jax
import psutil
from stopwatch import Stopwatch

import muzero
from muzero.compilation import Program
from muzero.training import loop, run_state, side_by_side, trainer
from muzero_envs import atari, copies

STEADY = ("environment", "search", "learning", "Python")
COLUMNS = ("start-up", "compilation", *STEADY, "evaluation", "saving")
ENVIRONMENT_CALLS = (
    (copies.Copies, "step"),
    (atari.AtariEnv, "begin_step"),
    (atari.AtariEnv, "_finish"),
)
PROGRAMS = {"plan": "search", "reanalyse": "search", "_blank": "start-up"}
PROGRAMS |= dict.fromkeys(("reset", "begin", "step"), "environment")
clock = Stopwatch()


def activity_of(program, *_):
    return PROGRAMS.get(program.jitted.__name__, "learning")


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    trainer.Trainer.compile_ahead = lambda _: None
    side_by_side.usable_cores = lambda: 1
    clock.watch(Program, "__call__", activity_of)
    for owner, name in ENVIRONMENT_CALLS:
        clock.watch(owner, name, "environment")
    clock.watch(loop.Loop, "run", "Python")
    clock.watch(loop.Loop, "_evaluate", "evaluation", whole=True)
    clock.watch(run_state.RunState, "save", "saving")
    clock.watch(run_state.RunState, "finish", "saving")
    with tempfile.TemporaryDirectory() as out:
        run = muzero.train(sys.argv[1], sys.argv[2:], out=out, progress=False)
    total, seconds = time.time() - psutil.Process().create_time(), clock.seconds.copy()
    seconds["start-up"] = total - seconds.total() + seconds["start-up"]
    steps = run.summary["env_steps"]
    share = seconds["Python"] / sum(seconds[name] for name in STEADY)
    cells = " | ".join(f"{seconds[name]:.1f}" for name in COLUMNS)
    print(f"| `{sys.argv[1]}` | {steps:,} | {total:.1f} | {cells} | {share:.1%} |")
