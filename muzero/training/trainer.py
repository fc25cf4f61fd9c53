"""One iteration: collect, reanalyse, then make the updates that the replay ratio asks for."""

from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero.algorithms.base import Algorithm
from muzero.algorithms.building import build_algorithm
from muzero.compilation import compile_ahead
from muzero.config import Config
from muzero.devices import SHARED, SPLIT, Devices
from muzero.learning.learner import Learner, LearnerState
from muzero.learning.losses import LossTerm
from muzero.learning.replay import Replay
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.archives import Arrays
from muzero.training.collection import COLLECTION_LAYOUT, Collection, make_driver
from muzero.training.memory import estimate
from muzero.training.reanalyse import Reanalyser, Sweep
from muzero.training.recording import Recorder, Report, blank_row
from muzero.training.warm_start import WarmStart, started_from
from muzero_envs.base import HostEnv, Symmetries
from muzero_envs.errors import InputError
from muzero_envs.pure import PureBatch


class TrainState(NamedTuple):
    """Every array that training carries."""

    learner: LearnerState
    replay: Replay
    sweep: Sweep
    collection: Collection


LAYOUT: Any = TrainState(SHARED, SPLIT, Sweep(SPLIT, SHARED), COLLECTION_LAYOUT)  # type: ignore[arg-type]


class Schedule(NamedTuple):
    """What one iteration does. Each is traced, so nothing recompiles."""

    steps: int  # In each environment.
    searches: int  # Batches of Reanalyse.
    updates: int
    progress: float  # From 0 to 1 over the run.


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

        self.driver = make_driver(envs, Recorder(algorithm, config, envs.spec), devices)
        self.warm_start: WarmStart | None = None
        self.own_terms = {term.name: float(term.weight) for term in loss_terms}
        learned = devices.shardings((SHARED, SPLIT, SHARED))
        self.learn = jax.jit(self.learner.learn, donate_argnums=0, out_shardings=learned)
        self._rows_at_once = max(config.replay.batch_size // config.num_envs, 1)
        reanalyse = devices.each(
            Reanalyser(algorithm, self._rows_at_once, config.history, devices),
            (SPLIT, LAYOUT.sweep, SHARED, SHARED, SHARED),
            (SPLIT, LAYOUT.sweep),
        )
        self.reanalyse = jax.jit(reanalyse, donate_argnums=0)
        # It runs once, so time spent optimising it is lost.
        quickly = {"xla_backend_optimization_level": 0} if jax.default_backend() == "cpu" else None
        self._allocate = jax.jit(
            self._blank, compiler_options=quickly, out_shardings=devices.shardings(LAYOUT[:3])
        )
        self.iterate_together = jax.jit(jax.vmap(self.iterate, (0, None)), donate_argnums=0)
        """`iterate` for states `[seeds, ...]` of a pure environment."""
        self._compiling: list[Future[Any]] = []

    def start(self, seed: int, initial: Arrays | None = None) -> TrainState:
        """The state at step 0. `initial` holds the arrays of a `WarmStart`."""
        learner_seed, env_seed = (np.random.SeedSequence(seed).generate_state(2) >> 1).tolist()
        learner, replay, sweep = self._allocate(learner_seed)
        if initial is not None:
            weights = started_from(learner.weights, initial)
            # Some optimisers keep a copy of the parameters.
            optimizer = jax.tree.map(
                np.array, self.algorithm.optimizer.init(weights.params["params"])
            )
            weights, optimizer = self.devices.place((weights, optimizer), SHARED)
            learner = learner._replace(weights=weights, optimizer=optimizer)
        return TrainState(learner, replay, sweep, self.driver.start(env_seed))

    def shapes(self) -> TrainState:
        return TrainState._make((*self._allocate.eval_shape(0), self.driver.shapes()))

    def compile_ahead(self, state: TrainState) -> None:
        """Has the rest of `iterate` compiled on other cores, while collection compiles on this."""
        learner, replay, sweep, _ = state
        self._compiling = [compile_ahead(self.learn, learner, replay, 0, 0.0)]
        if self.config.replay.reanalyse:
            self._compiling += [
                compile_ahead(self.reanalyse, replay, sweep, learner.weights, 0, 0.0)
            ]

    def schedule(self, env_steps: int) -> Schedule:
        """For the iteration that follows `env_steps`."""
        config = self.config
        steps = min(config.steps_per_iteration, (self.total_steps - env_steps) // config.num_envs)
        after = env_steps + steps * config.num_envs
        return Schedule(
            steps,
            self._searches_by(after) - self._searches_by(env_steps),
            self.updates_by(after) - self.updates_by(env_steps),
            env_steps / self.total_steps,
        )

    def iterate(
        self, state: TrainState, schedule: Schedule
    ) -> tuple[TrainState, Report, dict[str, Array]]:
        """The next state, what the environments did, and the sums of the updates' metrics."""
        learner, replay, sweep, collection = state
        collection, replay, report = self.driver.collect(
            collection, replay, learner.weights, schedule.steps, schedule.progress
        )
        while self._compiling:
            self._compiling.pop().result()
        if self.config.replay.reanalyse:
            replay, sweep = self.reanalyse(
                replay, sweep, learner.weights, schedule.searches, schedule.progress
            )
        learner, priority, sums = self.learn(learner, replay, schedule.updates, schedule.progress)
        replay = replay.with_rows(priority=priority)
        return TrainState(learner, replay, sweep, collection), report, sums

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
        sweep = Sweep(jnp.zeros(num_envs, jnp.int32), jax.random.fold_in(key, 2))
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
