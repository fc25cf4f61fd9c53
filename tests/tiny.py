"""Settings and environments for runs that take a second or two."""

import collections
import contextlib

import gymnasium as gym
import jax
import numpy as np

from muzero.config.files import flatten

TINY = {
    "env_steps": 400,
    "num_envs": 4,
    "network": {"width": 16, "channels": 4, "bins": 21, "max_return": 500},
    "search": {"simulations": 4},
    "targets": {"unroll": 2, "n": 3},
    "replay": {"batch_size": 16, "ratio": 4, "capacity": 256},
    "evaluation": {"count": 2, "episodes": 4},
}
TINY_ARGUMENTS = [f"{key}={value}" for key, value in flatten(TINY).items()]


def iterated(trainer, state=None, first_step=0, last_step=None):
    """The state and the last report, after the iterations between two steps."""
    state, steps = state or trainer.start(trainer.config.seed), first_step
    while steps < (last_step or trainer.total_steps):
        schedule = trainer.schedule(steps)
        state, report, _ = trainer.iterate(state, schedule)
        steps += schedule.steps * trainer.config.num_envs
    return state, report


def traced_programs(trainer):
    """The programs of an iteration, by name, each traced for the run's shapes."""
    with trainer.compiling():
        calls = trainer.iteration.calls(trainer.shapes())
        return {
            call.program.jitted.__name__: call.program.jitted.trace(*call.arguments)
            for call in calls
        }


@contextlib.contextmanager
def lowerings():
    """Counts, by name, the functions that are prepared for compilation."""
    counts = collections.Counter()

    def listen(event, seconds, fun_name=None, **_):
        counts[fun_name] += event.endswith("jaxpr_to_mlir_module_duration")

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield counts
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


class Cue:
    """Has only spaces, `reset` and `step`. The action that matches the cue pays 1, and ends it."""

    observation_space = gym.spaces.Discrete(3, start=5)
    action_space = gym.spaces.Discrete(3, start=-1)

    def reset(self, *, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.cue = int(self.rng.integers(5, 8))
        return self.cue, {}

    def step(self, action):
        assert action in (-1, 0, 1)
        return self.cue, float(action == self.cue - 6), True, False, {}


class GymnasiumCue(Cue, gym.Env):
    """`tiny:Cue-v0`, for other processes."""


gym.register("Cue-v0", GymnasiumCue)
