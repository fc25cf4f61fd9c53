"""Seconds from a process's start until its agent first reaches each score on CartPole-v1.

    python experiments/race.py muzero [--seed N]
    OTHER/bin/python experiments/race.py mujax [--size S] [--seed N]

mujax needs a virtual environment of its own: pip install mujax==0.1.3 "jax<0.12.2".
A score is the mean of 8 evaluation episodes, whose time counts. Nothing is compiled beforehand.
"""

import argparse
import collections
import json
import os
import signal
import statistics
import tempfile
import threading
import time

STARTED = time.perf_counter()
EPISODES, SCORES = 8, (50, 100, 200, 300, 400, 475)
reached, latest = {}, {}


def note(score):
    latest.update(score=round(score, 1), seconds=round(time.perf_counter() - STARTED, 1))
    for mark in SCORES:
        if score >= mark:
            reached.setdefault(mark, latest["seconds"])


def race_muzero(arguments):
    import muzero

    with tempfile.TemporaryDirectory() as out:
        muzero.train(
            "cartpole",
            {"evaluation": {"count": 16, "episodes": EPISODES}},
            seed=arguments.seed,
            out=out,
            progress=False,
            on_evaluation=lambda row, _: note(row["eval_return"]),
        )


class Returns(collections.deque):
    """A `mujax.Writer` that keeps the evaluator's last episodes."""

    def write(self, step, scalars):
        if (total := scalars.get("evaluator/episode_return")) is not None:
            self.append(total)
            if len(self) == EPISODES:
                note(statistics.mean(self))

    def write_config(self, config):
        pass

    def close(self):
        pass


def race_mujax(arguments):
    """The example of its README, with smaller networks, which suit a CPU."""
    import gymnasium as gym
    import mujax

    def make(count):
        mode = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
        return gym.make_vec("CartPole-v1", count, "sync", vector_kwargs=mode)

    threading.Timer(arguments.seconds, os.kill, (os.getpid(), signal.SIGINT)).start()
    mujax.run_experiment(
        mujax.ExperimentConfig(
            config=mujax.GMZConfig(batch_size=256).with_size(arguments.size),
            environment_factory=lambda _: make(16),
            eval_environment_factory=lambda _: make(1),
            seed=arguments.seed,
            writer=Returns(maxlen=EPISODES),
        )
    )


if __name__ == "__main__":
    racers = {"muzero": race_muzero, "mujax": race_mujax}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("who", choices=racers)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", default="S", help="of mujax's networks")
    parser.add_argument("--seconds", type=float, default=300, help="after which mujax is stopped")
    arguments = parser.parse_args()
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    racers[arguments.who](arguments)
    print(json.dumps({"who": arguments.who, "reached": reached, "last": latest}))
