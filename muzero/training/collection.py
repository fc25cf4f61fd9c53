"""Acting in the environments: one driver for those that Python steps, and one for pure ones.

Both call one compiled search for each step, which is the one that evaluation uses.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import numpy as np
from jax import Array

from muzero.acting.compiled import compiled_plan
from muzero.compilation import Call
from muzero.devices import SHARED, SPLIT, SPLIT_STEPS, Devices, local_part
from muzero.learning.learner import Weights
from muzero.learning.replay import Replay
from muzero.search.noise import key_words
from muzero.search.planners import Plan
from muzero.training.pure_steps import Collection, UnderWay, compiled_steps
from muzero.training.recording import Recorder, Transitions
from muzero_envs.base import HostEnv, Turn
from muzero_envs.pure import PureBatch


class Driver(ABC):
    def __init__(self, recorder: Recorder, devices: Devices):
        self._recorder, self._devices = recorder, devices
        self.plan = compiled_plan(recorder.algorithm, "targets", devices)

    @abstractmethod
    def start(self, seed: int) -> Collection:
        """Resets the environments."""

    @abstractmethod
    def shapes(self) -> Collection:
        """Those of `start`'s result, over all processes."""

    @abstractmethod
    def calls(self, weights: Weights) -> Iterator[Call]:
        """The programs that acting needs, with the shapes of their arguments."""

    @abstractmethod
    def act(
        self, collection: Collection, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Transitions]:
        """Takes `steps` steps in each environment, and pads them to `steps_per_iteration`."""

    def resume(
        self, stored: Collection, replay: Replay, weights: Weights, seed: int
    ) -> tuple[Collection, Replay]:
        """Goes on from a checkpoint."""
        return stored, replay

    def after_evaluation(self, collection: Collection, replay: Replay, weights: Weights) -> Replay:
        """Truncates the episodes that an evaluation has broken off. Consumes `replay`."""
        return replay


class HostDriver(Driver):
    """Steps this process's environments from Python.

    Environments that step in the background are left with their next step under way, so that it
    overlaps the work between two iterations.
    """

    def __init__(self, envs: HostEnv, recorder: Recorder, devices: Devices):
        super().__init__(recorder, devices)
        self._envs = envs
        cut = devices.each(recorder.cut, (SPLIT, SHARED, SPLIT), SPLIT)
        self._cut = jax.jit(cut, donate_argnums=0)

    def start(self, seed: int) -> Collection:
        seed += jax.process_index()
        self._rng = np.random.default_rng(seed)
        self._begun: Plan | None = None
        return Collection(self._envs.reset(seed))

    def shapes(self) -> Collection:
        return Collection(self._recorder.shapes(self._recorder.config.num_envs).turn)

    def calls(self, weights: Weights) -> Iterator[Call]:
        words = np.zeros(2 * self._devices.count, np.uint32)
        yield Call(self.plan, (weights, words, self.shapes().turn._replace(player=None), _stage(0)))

    def resume(
        self, stored: Collection, replay: Replay, weights: Weights, seed: int
    ) -> tuple[Collection, Replay]:
        """Their state cannot be stored, so the episodes under way count as truncated."""
        return self.start(seed), self._cut(replay, weights, stored.turn)

    def after_evaluation(self, collection: Collection, replay: Replay, weights: Weights) -> Replay:
        if not self._envs.is_interrupted:  # Else evaluation has played in the only instance.
            return replay
        return self._cut(replay, weights, self._as_input(collection.turn, SPLIT))

    def act(
        self, collection: Collection, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Transitions]:
        turn, taken = collection.turn, []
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
        return Collection(turn), self._as_input(stacked, SPLIT_STEPS)

    def _search(self, weights: Weights, turn: Turn, progress: float) -> Plan:
        key = key_words(self._rng, self._devices.local_count)
        inputs = self._as_input((key, Turn(turn.observation, turn.legal, None)), SPLIT)
        return jax.tree.map(local_part, self.plan(weights, *inputs, _stage(progress)))

    def _as_input(self, tree: Any, layout: Any) -> Any:
        """A compiled function moves its own arguments faster, unless other processes have parts."""
        return tree if jax.process_count() == 1 else self._devices.place(tree, layout)


class PureDriver(Driver):
    """Steps compiled environments. The host only queues the calls, and waits for none of them."""

    def __init__(self, envs: PureBatch, recorder: Recorder, devices: Devices):
        super().__init__(recorder, devices)
        config = recorder.config
        taken = recorder.shapes(config.steps_per_iteration, config.num_envs // devices.count)
        self._steps = compiled_steps(replace(envs, num_envs=config.num_envs), taken, devices)

    def start(self, seed: int) -> Collection:
        return self._steps.reset(np.int32(seed))

    def shapes(self) -> Collection:
        return self._steps.reset.eval_shape(np.int32(0))

    def calls(self, weights: Weights) -> Iterator[Call]:
        steps, collection = self._steps, self.shapes()
        under_way = steps.begin.eval_shape(collection)
        search = weights, *self._search_inputs(under_way, collection), _stage(0)
        yield Call(self.plan, search)
        yield Call(steps.step, (under_way, collection, self.plan.eval_shape(*search)))
        yield Call(steps.reset, (np.int32(0),))
        yield Call(steps.begin, (collection,))

    def act(
        self, collection: Collection, weights: Weights, steps: int, progress: float
    ) -> tuple[Collection, Transitions]:
        under_way, stage = self._steps.begin(collection), _stage(progress)
        for _ in range(steps):
            plan = self.plan(weights, *self._search_inputs(under_way, collection), stage)
            under_way, collection = self._steps.step(under_way, collection, plan)
        return collection, under_way.taken

    def _search_inputs(self, under_way: UnderWay, collection: Collection) -> tuple[Array, Turn]:
        state = collection.games.states if self._recorder.algorithm.model.knows_rules else None
        return under_way.words, under_way.seen._replace(state=state)


def make_driver(envs: HostEnv | PureBatch, recorder: Recorder, devices: Devices) -> Driver:
    if isinstance(envs, PureBatch):
        return PureDriver(envs, recorder, devices)
    return HostDriver(envs, recorder, devices)


def _stage(progress: float) -> np.ndarray:
    """The last argument of a compiled search that explores."""
    return np.array([1, progress], np.float32)
