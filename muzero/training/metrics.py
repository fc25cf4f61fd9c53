"""Turns each iteration's reports into rows of `metrics.jsonl`, and stops at the first fault."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from muzero.planning import UNSOUND_PLAN
from muzero.runs.checkpoints import RunningMetricsState
from muzero.training.recording import Report
from muzero_envs.errors import TrainingError


class RunningMetrics:
    """Means over the episodes and updates since the last row."""

    def __init__(self, num_envs: int, state: RunningMetricsState | None = None):
        state = state or RunningMetricsState(returns=[0] * num_envs, lengths=[0] * num_envs)
        self._returns, self._lengths = np.array(state.returns), np.array(state.lengths)
        self._sums = defaultdict(float, state.sums)
        self._counts = defaultdict(int, state.counts)
        self._episodes = state.episodes

    def state(self) -> RunningMetricsState:
        return RunningMetricsState(
            returns=self._returns.tolist(),
            lengths=self._lengths.tolist(),
            sums=self._sums,
            counts=self._counts,
            episodes=self._episodes,
        )

    def drop_episodes_under_way(self) -> None:
        self._returns[:] = self._lengths[:] = 0

    def add_steps(self, report: Report, first_step: int) -> None:
        """`first_step` is the number of environment steps before the report."""
        found = [(np.flatnonzero(where), what) for what, where in report.faults.items()]
        if faults := [(int(where[0]), what) for where, what in found if where.size]:
            offset, what = min(faults)
            cause = what if what == UNSOUND_PLAN else f"The environment gave {what}"
            raise TrainingError(f"{cause} at step {first_step + offset + 1:,}.")
        for reward, ended, happened in zip(
            report.reward, report.ended, report.happened, strict=True
        ):
            self._returns += reward
            self._lengths += happened
            if count := int(ended.sum()):
                self._add("train_return", self._returns[ended].sum(), count)
                self._add("episode_length", self._lengths[ended].sum(), count)
                self._returns[ended] = self._lengths[ended] = 0
                self._episodes += count

    def add_updates(self, sums: dict[str, Any], count: int, env_steps: int) -> None:
        if broken := [name for name, total in sums.items() if not math.isfinite(total)]:
            raise TrainingError(
                f"NaN or infinity in {', '.join(broken)} at step {env_steps:,}. "
                "Lower optimizer.learning_rate, or scale the observations."
            )
        for name, total in sums.items() if count else ():
            self._add(name, total, count)

    def take_row(self) -> dict[str, Any]:
        row = {name: total / self._counts[name] for name, total in self._sums.items()}
        self._sums.clear()
        self._counts.clear()
        return {"episodes": self._episodes, **row}

    def _add(self, name: str, total: float, count: int) -> None:
        self._sums[name] += float(total)
        self._counts[name] += count
