"""The one training loop: iterate, log, evaluate and save, for one seed or for several at once."""

import contextlib
import functools
import itertools
import math
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from muzero.agent import Agent
from muzero.devices import from_every_process
from muzero.evaluation.episodes import episode_returns
from muzero.runs.run_folder import Row
from muzero.training.interruption import StopRequest
from muzero.training.iteration import TrainState
from muzero.training.run_state import Run, RunState
from muzero.training.trainer import Trainer
from muzero_envs.base import HostEnv, Turn
from muzero_envs.errors import EnvironmentFault, Interrupted

_MOST_METRIC_ROWS = 500
Watcher = Callable[[Row, Agent | None], None]
"""Takes each row of metrics, with the agent if it was evaluated."""


class Loop:
    """Takes runs that stand at the same step to the run's end. Several are vectorised."""

    def __init__(
        self,
        trainer: Trainer,
        run_states: Sequence[RunState],
        evaluation_envs: HostEnv,
        stop: StopRequest,
        started: float,
    ):
        self._trainer, self._journals, self._first = trainer, run_states, run_states[0]
        self._evaluation_envs, self._stop = evaluation_envs, stop
        has_steps_left = self._first.progress.env_steps < trainer.total_steps
        # Processes on GPUs share the tuning of kernels, so they must compile in one order.
        if has_steps_left and len(run_states) == 1 and jax.process_count() == 1:
            trainer.compile_ahead()
        states = [run_state.first_state(started) for run_state in run_states]
        self._is_batched = len(states) > 1
        self._state = _stacked(states) if self._is_batched else states[0]
        self._saved_at, self._has_warned = time.monotonic(), False

    def run(self, watchers: Sequence[Watcher]) -> list[Run]:
        """`watchers` has one for each run."""
        trainer, settings = self._trainer, self._trainer.config.checkpoint
        if not trainer.updates_by(trainer.total_steps):
            warnings.warn(
                f"Nothing will be learned: the first {trainer.warmup_steps:,} steps only fill "
                "replay.",
                stacklevel=4,
            )
        while True:
            with self._saving_if_the_environment_fails(), self._stop.rescuing(self._rescue):
                self._log(watchers)
                is_late = time.monotonic() - self._saved_at > 60 * settings.minutes
                signal, is_late = from_every_process(self._stop.number, is_late).max(0)
                if signal or is_late or self._passed(self._first.saved.env_steps, settings.count):
                    self._save()
                if self._first.logged_steps == trainer.total_steps and not signal:
                    break
                if signal:
                    self._end_for(int(signal))
                self._iterate()
        self._save()
        return [run_state.finish(self._member(i)) for i, run_state in enumerate(self._journals)]

    def _rescue(self) -> None:
        """Saves from another thread, while the main one is stuck in an environment's call."""
        if jax.process_count() == 1:
            self._save()
        for run_state in self._journals:
            run_state.checkpoints.wait()
            run_state.close()

    def _iterate(self) -> None:
        trainer, before = self._trainer, self._first.progress.env_steps
        schedule = trainer.schedule(before)
        iterate = functools.partial(trainer.iterate, schedule=schedule)
        self._state, *results = (jax.vmap(iterate) if self._is_batched else iterate)(self._state)
        results = trainer.devices.whole(results)
        for index, run_state in enumerate(self._journals):
            report, sums = _row_of(results, index) if self._is_batched else results
            progress = run_state.progress
            progress.env_steps += schedule.steps * trainer.config.num_envs
            progress.updates += schedule.updates
            run_state.metrics.add_steps(report, before)
            run_state.metrics.add_updates(sums, schedule.updates, progress.env_steps)
            run_state.checkpoints.check()
            if sums["clipped_targets"] and not self._has_warned:
                self._has_warned = True
                params = run_state.agent(self._member(index)).params
                reach = trainer.algorithm.learned.support(params).reach
                warnings.warn(
                    f"Returns exceed {reach:g} and are clipped. Set a higher network.max_return.",
                    stacklevel=5,
                )

    def _log(self, watchers: Sequence[Watcher]) -> None:
        """A row that a signal cuts short is left for the resumed run."""
        for index, (run_state, watch) in enumerate(zip(self._journals, watchers, strict=True)):
            if self._passed(run_state.logged_steps, self._trainer.config.evaluation.count):
                agent = run_state.agent(self._member(index))
                if math.isnan(score := self._evaluate(agent, run_state.progress.env_steps)):
                    return
                watch(run_state.log((agent, score)), agent)
            elif self._passed(run_state.logged_steps, _MOST_METRIC_ROWS):
                watch(run_state.log(None), None)

    def _evaluate(self, agent: Agent, env_steps: int) -> float:
        """The mean return, or NaN if a signal came. The processes share the episodes."""

        def check(_: Any) -> None:
            if self._stop.number:
                raise _CutShort

        def choose(turn: Turn) -> np.ndarray:
            with self._trainer.compiling(next(roots) * agent.config.evaluation.count):
                return np.asarray(agent.plan(turn).action)  # The search that acting has compiled.

        roots = itertools.count(step=self._evaluation_envs.num_envs)
        episodes, process = agent.config.evaluation.episodes, jax.process_index()
        share = len(range(process, episodes, jax.process_count()))
        seed = np.random.default_rng([agent.config.seed, 1, env_steps, process]).integers(2**31)
        total = math.nan
        with contextlib.suppress(_CutShort):
            envs = self._evaluation_envs
            total = episode_returns(choose, envs, share, int(seed), check).sum()
        return float(from_every_process(total).sum() / episodes)

    def _save(self) -> None:
        for index, run_state in enumerate(self._journals):
            if not run_state.is_saved:
                run_state.save(self._member(index))
        self._saved_at = time.monotonic()

    def _end_for(self, signal: int) -> None:
        for run_state in self._journals:
            run_state.checkpoints.wait()
        from_every_process()  # The lead's wait covers every part.
        raise Interrupted(signal, f"Stopped at step {self._first.progress.env_steps:,}.")

    @contextlib.contextmanager
    def _saving_if_the_environment_fails(self) -> Any:
        """It fails before its steps reach replay, so the state is still the last iteration's."""
        try:
            yield
        except EnvironmentFault:
            if jax.process_count() == 1:
                self._save()
                if self._stop.number:  # The signal reached the environments' workers too.
                    self._end_for(self._stop.number)
            raise

    def _passed(self, since: int, count: int) -> bool:
        """Whether the run has passed one of `count` evenly spaced marks since that step."""
        now, total = self._first.progress.env_steps, self._trainer.total_steps
        return since * count // total < now * count // total

    def _member(self, index: int) -> TrainState:
        return _compiled_row_of(self._state, index) if self._is_batched else self._state


class _CutShort(Exception):
    pass


def _row_of(tree: Any, index: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf[index], tree)


_compiled_row_of = jax.jit(_row_of)


@jax.jit
def _stacked(states: list[TrainState]) -> TrainState:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *states)
