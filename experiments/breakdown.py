"""Where the seconds of one training run go, with nothing compiled before, as a table's row.

    python experiments/breakdown.py cartpole [key=value ...]

`Python` is what an iteration spends outside calls to compiled code and the environment's own
`step` and `reset`, logging included. A pure environment steps inside the search's compiled loop,
so its steps are timed again by themselves, and taken off the search.
"""

import sys
import tempfile
import time

import jax
import psutil
from stopwatch import Stopwatch

import muzero
from muzero.training import loop, run_state, trainer
from muzero_envs import atari, copies, pure

STEADY = ("environment", "search", "learning", "Python")
COLUMNS = ("start-up", "compilation", *STEADY, "evaluation", "saving")
ENVIRONMENT_CALLS = (
    (copies.Copies, "step"),
    (atari.AtariEnv, "begin_step"),
    (atari.AtariEnv, "_finish"),
)
clock, trainers = Stopwatch(), []


class WatchedTrainer(trainer.Trainer):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        trainers.append(self)
        if isinstance(self.envs, pure.PureBatch):
            clock.watch(self.driver, "collect", "search")
            return
        clock.watch(self.driver, "plan", "search")
        clock.watch(self.driver, "_record", "learning")

    def compile_ahead(self, state):
        super().compile_ahead(state)
        clock.watch(self, "learn", "learning")
        clock.watch(self, "reanalyse", "search")
        for future in self._compiling:
            clock.watch(future, "result", "compilation")


def seconds_of_pure_steps(envs, steps):
    def step(carry, key):
        action = pure.random_action(carry[1].legal, jax.random.uniform(key, envs.num_envs))
        games, _, turn = envs.step(carry[0], action)
        return (games, turn), None

    keys = jax.random.split(jax.random.key(0), 500)
    play = jax.jit(lambda: jax.lax.scan(step, envs.reset(keys[0]), keys))
    jax.block_until_ready(play())
    start = time.perf_counter()
    jax.block_until_ready(play())
    return (time.perf_counter() - start) * steps / (len(keys) * envs.num_envs)


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    trainer.Trainer = WatchedTrainer
    for owner, name in ENVIRONMENT_CALLS:
        clock.watch(owner, name, "environment")
    clock.watch(loop.Loop, "run", "Python")
    clock.watch(loop.Loop, "_evaluate", "evaluation", whole=True)
    clock.watch(run_state.RunState, "save", "saving")
    clock.watch(run_state.RunState, "finish", "saving")
    with tempfile.TemporaryDirectory() as out:
        run = muzero.train(sys.argv[1], sys.argv[2:], out=out, progress=False)
    total, seconds = time.time() - psutil.Process().create_time(), clock.seconds.copy()
    seconds["start-up"] = total - seconds.total()
    steps = run.summary["env_steps"]
    if isinstance(trainers[0].envs, pure.PureBatch):
        seconds["environment"] = seconds_of_pure_steps(trainers[0].envs, steps)
        seconds["search"] -= seconds["environment"]
    share = seconds["Python"] / sum(seconds[name] for name in STEADY)
    cells = " | ".join(f"{seconds[name]:.1f}" for name in COLUMNS)
    print(f"| `{sys.argv[1]}` | {steps:,} | {total:.1f} | {cells} | {share:.1%} |")
