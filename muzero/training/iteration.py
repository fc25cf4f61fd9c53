"""One iteration: act, reanalyse and learn, all with the same weights, and then write to replay."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import numpy as np

from muzero.compilation import Call, Program
from muzero.devices import SHARED, SPLIT, SPLIT_STEPS
from muzero.learning.learner import Learned, Learner, LearnerState, Sums, Weights
from muzero.learning.replay import Replay
from muzero.training.collection import make_driver
from muzero.training.pure_steps import COLLECTION_LAYOUT, Collection
from muzero.training.reanalyse import Reanalyser, Sweep, renew_targets
from muzero.training.recording import Recorder, Report, Transitions
from muzero.training.side_by_side import SideBySide
from muzero_envs.base import HostEnv
from muzero_envs.pure import PureBatch


class TrainState(NamedTuple):
    """Every array that training carries."""

    learner: LearnerState
    replay: Replay
    sweep: Sweep
    collection: Collection


LAYOUT: Any = TrainState(SHARED, SPLIT, Sweep(SPLIT, SHARED), COLLECTION_LAYOUT)  # type: ignore[arg-type]


class Schedule(NamedTuple):
    """What one iteration does. No change in it recompiles anything."""

    steps: int  # In each environment.
    searches: int  # Batches of Reanalyse.
    updates: int
    progress: float  # From 0 to 1 over the run.
    overlaps: bool  # Whether the new steps reach replay only after the updates.


class Iteration:
    """The compiled programs of an iteration, and their order.

    The order, and so every result, is the same whether the programs run in turn or side by side.
    """

    def __init__(
        self,
        envs: HostEnv | PureBatch,
        recorder: Recorder,
        reanalyser: Reanalyser,
        learner: Learner,
        threads: int,
    ):
        self._recorder, self._devices = recorder, learner.devices
        self.driver = make_driver(envs, recorder, self._devices)
        self._cores, each = SideBySide(threads), self._devices.each

        steps = SPLIT_STEPS
        self._final_values = Program(each(recorder.final_values, (SHARED, steps), steps))
        self._record = Program(
            each(recorder.record, (SPLIT, SHARED, steps, steps), (SPLIT, steps)), donate_argnums=0
        )
        inputs = (SPLIT, LAYOUT.sweep, SHARED, SHARED, SHARED)
        self._reanalyse = Program(each(reanalyser.reanalyse, inputs, (SPLIT, LAYOUT.sweep)))
        self._renew = Program(each(renew_targets, SPLIT, SPLIT), donate_argnums=(0, 1))

        # A CPU loops fastest inside one program. An accelerator's host would have to read each
        # turn's count, so there it queues the updates one by one, and waits for none.
        self._queues_updates = jax.default_backend() != "cpu"
        learned = self._devices.shardings((SHARED, SPLIT, SHARED))
        self._learn = Program(learner.learn, out_shardings=learned)
        self._begin = Program(
            learner.before_updates, out_shardings=self._devices.shardings((SPLIT, SPLIT, SHARED))
        )
        self._update = Program(learner.sample_and_update, donate_argnums=0, out_shardings=learned)

    def __call__(self, state: TrainState, schedule: Schedule) -> tuple[TrainState, Report, Sums]:
        """Consumes `state`, unless the environment fails."""
        learner, replay, sweep, collection = state
        weights, progress = learner.weights.for_search, np.float32(schedule.progress)
        acting = collection, weights, schedule.steps, schedule.progress
        replay = self.driver.after_evaluation(collection, replay, learner.weights)
        if not schedule.overlaps:
            collection, taken = self.driver.act(*acting)
            replay, report = self._recorded(replay, weights, taken)

        learn = self._queued_updates if self._queues_updates else self._learn
        learning = self._cores.start(learn, learner, replay, np.int32(schedule.updates), progress)
        searches = [
            self._cores.start(self._reanalyse, replay, sweep, weights, np.int32(number), progress)
            for number in range(schedule.searches)
        ]
        if schedule.overlaps:
            collection, taken = self.driver.act(*acting)
        reanalysed = [wait() for wait in searches]
        learner, priority, sums = learning()

        targets = replay.rows.policy, replay.rows.value
        for new, sweep in reanalysed:  # noqa: B007 (the last sweep is kept)
            targets = self._renew(*targets, new)
        replay = replay.with_rows(policy=targets[0], value=targets[1], priority=priority)
        if schedule.overlaps:
            replay, report = self._recorded(replay, learner.weights.for_search, taken)
        return TrainState(learner, replay, sweep, collection), report, sums

    def calls(self, state: TrainState) -> Iterator[Call]:
        """The programs that every run needs, with arguments made from `state`'s shapes."""
        (learner, replay, sweep, _), config = state, self._recorder.config
        weights, number, progress = learner.weights.for_search, np.int32(0), np.float32(0)
        if self._queues_updates:
            priorities, *totals = self._begin.eval_shape(learner.weights, replay)
            yield Call(self._update, ((learner, *totals), replay, priorities, progress))
            yield Call(self._begin, (learner.weights, replay))
        else:
            yield Call(self._learn, (learner, replay, number, progress))
        yield from self.driver.calls(weights)
        taken = self._recorder.shapes(config.steps_per_iteration, config.num_envs)
        yield Call(self._record, (replay, weights, taken, self._no_final_values(taken)))
        if config.replay.reanalyse:
            arguments = replay, sweep, weights, number, progress
            yield Call(self._reanalyse, arguments)
            new, _ = self._reanalyse.eval_shape(*arguments)
            yield Call(self._renew, (replay.rows.policy, replay.rows.value, new))

    def _queued_updates(
        self, learner: LearnerState, replay: Replay, updates: int, progress: float
    ) -> Learned:
        priorities, stored, sums = self._begin(learner.weights, replay)
        learned = learner, stored, sums
        for _ in range(updates):
            learned = self._update(learned, replay, priorities, progress)
        return learned

    def _recorded(
        self, replay: Replay, weights: Weights, taken: Transitions
    ) -> tuple[Replay, Report]:
        values, truncated = self._no_final_values(taken), taken.outcome.truncated
        # Few iterations truncate an episode, and the others need not run the network.
        if self._recorder.keeps_final_values and (
            isinstance(truncated, jax.core.Tracer) or self._devices.whole(truncated).any()
        ):
            values = self._final_values(weights, taken.outcome.observation)
        return self._record(replay, weights, taken, values)

    def _no_final_values(self, taken: Transitions) -> Any:
        """Any floats of their shape will do, as they are read only after a truncation."""
        return taken.outcome.reward if self._recorder.keeps_final_values else None
