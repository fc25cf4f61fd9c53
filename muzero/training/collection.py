"""Acting in the environments: one driver for those that Python steps, and one for pure ones."""

from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.acting.compiled import compiled_plan
from muzero.devices import SHARED, SPLIT, SPLIT_STEPS, Devices, local_part
from muzero.learning.learner import Weights
from muzero.learning.replay import Replay
from muzero.networks.products import training_precision
from muzero.search.noise import key_words
from muzero.search.planners import Plan
from muzero.training.recording import Recorder, Report, Transitions
from muzero_envs.base import HostEnv, Turn
from muzero_envs.pure import BatchState, PureBatch


class Collection(NamedTuple):
    """What acting carries from one iteration to the next."""

    turn: Any  # [E, ...]
    # For pure environments only:
    games: Any = None  # [E, ...] a `BatchState` without its key.
    key: Any = None


COLLECTION_LAYOUT = Collection(SPLIT, SPLIT, SHARED)


class Driver(Protocol):
    def start(self, seed: int) -> Collection:
        """Resets the environments."""

    def shapes(self) -> Collection:
        """Those of `start`'s result, over all processes."""

    def resume(
        self, stored: Collection, replay: Replay, weights: Weights, seed: int
    ) -> tuple[Collection, Replay]:
        """Goes on from a checkpoint."""

    def collect(
        self, collection: Collection, replay: Replay, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Replay, Report]:
        """Takes up to `steps_per_iteration` steps in each environment. Consumes `replay`."""


class HostDriver:
    """Steps this process's environments from Python, with one compiled search for each step.

    Environments that step in the background are left with their next step under way, so that it
    overlaps the learning that follows.
    """

    def __init__(self, envs: HostEnv, recorder: Recorder, devices: Devices):
        self._envs, self._recorder, self._devices = envs, recorder, devices
        record = devices.each(recorder, (SPLIT, SHARED, SPLIT_STEPS), (SPLIT, SPLIT_STEPS))
        self._record = jax.jit(record, donate_argnums=0)
        cut = devices.each(recorder.cut, (SPLIT, SHARED, SPLIT), SPLIT)
        self._cut = jax.jit(cut, donate_argnums=0)
        self.plan = compiled_plan(recorder.algorithm, "targets", devices)

    def start(self, seed: int) -> Collection:
        seed += jax.process_index()
        self._rng = np.random.default_rng(seed)
        self._begun: Plan | None = None
        return Collection(self._envs.reset(seed))

    def shapes(self) -> Collection:
        spec, count = self._envs.spec, self._recorder.config.num_envs
        turn = Turn(
            jax.ShapeDtypeStruct(
                (count, *self._recorder.algorithm.learned.input_shape), spec.observations.dtype
            ),
            jax.ShapeDtypeStruct((count, spec.num_actions), bool),
            jax.ShapeDtypeStruct((count,), np.int32),
        )
        return Collection(turn)

    def resume(
        self, stored: Collection, replay: Replay, weights: Weights, seed: int
    ) -> tuple[Collection, Replay]:
        """Their state cannot be stored, so the episodes under way count as truncated."""
        return self.start(seed), self._cut(replay, weights, stored.turn)

    def collect(
        self, collection: Collection, replay: Replay, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Replay, Report]:
        turn, taken = collection.turn, []
        if self._envs.is_interrupted:  # Evaluation has played in the only instance.
            replay = self._cut(replay, weights, self._as_input(turn, SPLIT))
        for _ in range(steps):
            plan, self._begun = self._begun or self._search(weights, turn, progress), None
            outcome, next_turn = self._envs.step(plan.action)
            taken.append(Transitions(turn, plan, outcome))
            turn = next_turn
        if self._envs.steps_in_background:
            self._begun = self._search(weights, turn, progress)
            self._envs.begin_step(self._begun.action)
        missing = self._recorder.config.steps_per_iteration - steps
        taken += [jax.tree.map(np.zeros_like, taken[0])] * missing
        stacked = jax.tree.map(lambda *fields: np.array(fields), *taken)
        replay, report = self._record(replay, weights, self._as_input(stacked, SPLIT_STEPS))
        return Collection(turn), replay, report

    def _search(self, weights: Weights, turn: Turn, progress: float) -> Plan:
        key = key_words(self._rng, self._devices.local_count)
        stage = np.array([1, progress], np.float32)  # It explores.
        inputs = self._as_input((key, Turn(turn.observation, turn.legal, None)), SPLIT)
        return jax.tree.map(local_part, self.plan(weights.for_search, *inputs, stage))

    def _as_input(self, tree: Any, layout: Any) -> Any:
        """A compiled function moves its own arguments faster, unless other processes have parts."""
        return tree if jax.process_count() == 1 else self._devices.place(tree, layout)


class PureDriver:
    """Acts, steps and records in one compiled function."""

    def __init__(self, envs: PureBatch, recorder: Recorder, devices: Devices):
        count = recorder.config.num_envs
        self._all_envs = replace(envs, num_envs=count)
        self._envs = replace(envs, num_envs=count // devices.count)
        self._recorder, self._devices = recorder, devices
        self.start = jax.jit(self._start, out_shardings=devices.shardings(COLLECTION_LAYOUT))
        inputs = (COLLECTION_LAYOUT, SPLIT, SHARED, SHARED, SHARED)
        collect = devices.each(self._collect, inputs, (COLLECTION_LAYOUT, SPLIT, SPLIT_STEPS))
        self.collect = jax.jit(collect, donate_argnums=1)

    def shapes(self) -> Collection:
        return self.start.eval_shape(0)

    def resume(
        self, stored: Collection, replay: Replay, weights: Weights, seed: int
    ) -> tuple[Collection, Replay]:
        return stored, replay

    def _start(self, seed: Array) -> Collection:
        games, turn = self._all_envs.reset(jax.random.key(seed))
        return Collection(turn, games._replace(key=None), games.key)

    @training_precision()
    def _collect(
        self, collection: Collection, replay: Replay, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Replay, Report]:
        @jax.jit  # Traced once, for its shapes and for the loop.
        def act(collection: Collection) -> tuple[Collection, Transitions]:
            key, search_key, env_key = jax.random.split(collection.key, 3)
            games: BatchState = collection.games._replace(key=self._devices.device_key(env_key))
            turn = self._envs.with_state(games, collection.turn)
            plan = self._recorder.algorithm.plan(
                weights,
                self._devices.device_key(search_key),
                turn,
                1.0,
                progress,
            )._replace(tree=None)
            games, outcome, next_turn = self._envs.step(games, plan.action)
            following = Collection(next_turn, games._replace(key=None), key)
            return following, Transitions(turn._replace(state=None), plan, outcome)

        def step(t: Array, carry: tuple[Collection, Transitions]) -> tuple[Collection, Transitions]:
            following, latest = act(carry[0])
            return following, jax.tree.map(lambda rows, row: rows.at[t].set(row), carry[1], latest)

        length = self._recorder.config.steps_per_iteration
        blank = jax.tree.map(
            lambda x: jnp.zeros((length, *x.shape), x.dtype), act.eval_shape(collection)[1]
        )
        collection, taken = lax.fori_loop(0, steps, step, (collection, blank))
        return collection, *self._recorder(replay, weights, taken)


def make_driver(envs: HostEnv | PureBatch, recorder: Recorder, devices: Devices) -> Driver:
    if isinstance(envs, PureBatch):
        return PureDriver(envs, recorder, devices)
    return HostDriver(envs, recorder, devices)
