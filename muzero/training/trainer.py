"""A run's parts, its first state, and how much each iteration does."""

import contextlib
from collections.abc import Iterator, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero.algorithms.base import Algorithm
from muzero.algorithms.building import build_algorithm
from muzero.compilation import Program, compiling_quickly
from muzero.config import Config
from muzero.devices import SHARED, Devices
from muzero.keys import subkey
from muzero.learning.learner import Learner, LearnerState, Sums
from muzero.learning.losses import LossTerm
from muzero.learning.replay import Replay
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.networks.products import training_precision
from muzero.runs.archives import Arrays
from muzero.training.iteration import LAYOUT, Iteration, Schedule, TrainState
from muzero.training.memory import estimate
from muzero.training.reanalyse import Reanalyser, Sweep
from muzero.training.recording import Recorder, Report, blank_row
from muzero.training.side_by_side import thread_count
from muzero.training.warm_start import WarmStart, started_from
from muzero_envs.base import HostEnv, Symmetries
from muzero_envs.errors import InputError
from muzero_envs.pure import PureBatch

_STEPS_THAT_CAN_WAIT = 1 / 8  # Of those in replay.
_MOST_UNOPTIMISED_BYTES = 4e8  # Unoptimised code loses about 3 seconds in writing so many.


class Trainer:
    """The compiled parts of a run, which serve every seed. `envs` are this process's."""

    def __init__(
        self,
        config: Config,
        envs: HostEnv | PureBatch,
        networks: OwnNetworks = BUILT_IN,
        loss_terms: Sequence[LossTerm] = (),
    ):
        self.envs, self.spec, self.simulator, self.networks = (
            envs,
            envs.spec,
            envs.simulator,
            networks,
        )
        algorithm = build_algorithm(config, envs.spec, envs.simulator, networks, loss_terms)
        _check_can_learn(config, algorithm)
        self.algorithm, self.config = algorithm, config.as_reported()
        self.devices = devices = Devices.available(config.num_envs, config.replay.batch_size)
        self.learner = Learner(algorithm, config, self._symmetries(), devices)

        window = self.learner.window_length
        self.total_steps = config.env_steps - config.env_steps % config.num_envs
        # Learning waits until every environment has filled a window.
        self.warmup_steps = max(config.replay.warmup_steps, (window - 1) * config.num_envs)
        self.ring_rows = self._ring_rows()
        self.memory = estimate(
            config, algorithm, self.spec, self.simulator, self.ring_rows, devices
        )
        self.memory.check(devices)

        self.warm_start: WarmStart | None = None
        self.own_terms = {term.name: float(term.weight) for term in loss_terms}
        self._rows_at_once = max(config.replay.batch_size // config.num_envs, 1)
        reanalyser = Reanalyser(algorithm, self._rows_at_once, config.history, devices)
        recorder = Recorder(algorithm, config, envs.spec)
        # Programs that call back for frames could take all of XLA's threads, and wait for one.
        threads = 0 if self.memory.frames_on_host else thread_count(devices)
        self.iteration = Iteration(envs, recorder, reanalyser, self.learner, threads)
        self.driver = self.iteration.driver
        shardings = devices.shardings(LAYOUT[:3])
        self._allocate = Program(self._blank, runs_once=True, out_shardings=shardings)

    @contextlib.contextmanager
    def compiling(self, searches: int = 0) -> Iterator[None]:
        """The context of the run's programs. A very short run does not wait to have them optimised.

        Args:
            searches: the roots that are searched beside training's own, as in its evaluations.
        """
        config, replay = self.config, self.config.replay
        searches += round(config.env_steps / (1 - replay.reanalyse))
        windows = self.updates_by(self.total_steps) * replay.batch_size
        states = searches * (config.search.simulations + 1) + windows * (config.targets.unroll + 1)
        written = (
            states * self.memory.layer_bytes + windows / replay.batch_size * self.memory.weights
        )
        with training_precision(), compiling_quickly(written < _MOST_UNOPTIMISED_BYTES):
            yield

    def start(self, seed: int, initial: Arrays | None = None) -> TrainState:
        """The state at step 0. `initial` holds the arrays of a `WarmStart`."""
        learner_seed, env_seed = (np.random.SeedSequence(seed).generate_state(2) >> 1).tolist()
        with self.compiling():
            learner, replay, sweep = self._allocate(np.int32(learner_seed))
            collection = self.driver.start(env_seed)
        if initial is not None:
            weights = started_from(learner.weights, initial)
            # Some optimisers keep a copy of the parameters.
            optimizer = jax.tree.map(
                np.array, self.algorithm.optimizer.init(weights.params["params"])
            )
            weights, optimizer = self.devices.place((weights, optimizer), SHARED)
            learner = learner._replace(weights=weights, optimizer=optimizer)
        return TrainState(learner, replay, sweep, collection)

    def shapes(self) -> TrainState:
        with self.compiling():
            return TrainState._make((*self._allocate.eval_shape(np.int32(0)), self.driver.shapes()))

    def compile_ahead(self) -> None:
        """Has other cores compile the programs that a run is sure to need, the longest first."""
        if jax.config.values["jax_disable_jit"]:
            return
        with self.compiling():
            self._allocate.compile_ahead(np.int32(0))
            calls = self.iteration.calls(self.shapes())
            # The shapes tell how only the first program's arguments are spread over devices.
            for program, arguments in calls if self.devices.count == 1 else [next(calls)]:
                program.compile_ahead(*arguments)

    def schedule(self, env_steps: int) -> Schedule:
        """For the iteration that follows `env_steps`."""
        config = self.config
        steps = min(config.steps_per_iteration, (self.total_steps - env_steps) // config.num_envs)
        after = env_steps + steps * config.num_envs
        held = min(env_steps - self.warmup_steps, config.replay.capacity)
        return Schedule(
            steps,
            self._searches_by(after) - self._searches_by(env_steps),
            self.updates_by(after) - self.updates_by(env_steps),
            env_steps / self.total_steps,
            steps * config.num_envs <= _STEPS_THAT_CAN_WAIT * held,
        )

    def iterate(self, state: TrainState, schedule: Schedule) -> tuple[TrainState, Report, Sums]:
        """The next state, what the environments did, and the sums of the updates' metrics."""
        with self.compiling():
            return self.iteration(state, schedule)

    def updates_by(self, env_steps: int) -> int:
        """The replay ratio is windows sampled for each environment step after the warm-up."""
        replay = self.config.replay
        return int(max(env_steps - self.warmup_steps, 0) * replay.ratio / replay.batch_size)

    def _searches_by(self, env_steps: int) -> int:
        """In batches. After the warm-up, the fraction `reanalyse` of searches is of old rows."""
        fraction = self.config.replay.reanalyse
        roots = max(env_steps - self.warmup_steps, 0) * fraction / (1 - fraction)
        return int(roots / (self._rows_at_once * self.config.num_envs))

    def _blank(self, seed: Array) -> tuple[LearnerState, Replay, Sweep]:
        params, key = self.algorithm.learned.init(seed), jax.random.key(seed)
        row, num_envs = (
            blank_row(self.algorithm, self.spec, self.config.replay),
            self.config.num_envs,
        )
        replay = Replay.empty(row, num_envs, self.ring_rows, self.memory.frames_on_host)
        sweep = Sweep(jnp.zeros(num_envs, jnp.int32), subkey(key, 2))
        return self.learner.start(params, key), replay, sweep

    def _symmetries(self) -> Symmetries | None:
        if not self.config.replay.symmetries:
            return None
        if self.simulator is None or self.simulator.symmetries is None:
            raise InputError(
                "No symmetries are known for this environment. Set replay.symmetries=false."
            )
        return self.simulator.symmetries

    def _ring_rows(self) -> int:
        config = self.config
        if not self.total_steps:
            raise InputError(
                f"env_steps={config.env_steps} is less than one step in each of "
                f"num_envs={config.num_envs}."
            )
        window = self.learner.window_length
        fewest = max(window + config.history - 1, 2 * config.steps_per_iteration)
        if config.replay.capacity // config.num_envs < fewest:
            raise InputError(
                f"replay.capacity={config.replay.capacity} is too small: with "
                f"num_envs={config.num_envs} it must be {fewest * config.num_envs} or more."
            )
        # A step adds at most two rows, so a short run needs no more than this.
        most = max(2 * config.env_steps // config.num_envs, fewest)
        return min(config.replay.capacity // config.num_envs, most)


def _check_can_learn(config: Config, algorithm: Algorithm) -> None:
    if algorithm.model.learned is None:
        raise InputError(
            f"{config.algorithm} has nothing to train. Use it as it is, as in "
            f"'muzero eval {config.algorithm} --env connect_four'."
        )
    if algorithm.planner is None:
        raise InputError(
            "With search.simulations=0 the policy would be its own target, and learn nothing. "
            "Train with a search, and then use 0 as a baseline: 'muzero eval DIR --simulations 0'."
        )
