"""One seed's run: its counters, rows of metrics and best agent, kept in step with its folder."""

import json
import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero.agent import Agent
from muzero.config import Config
from muzero.config.loading import flatten
from muzero.devices import from_every_process, is_lead, local_part
from muzero.machine import describe_machine
from muzero.training.archives import Arrays, read_archive, reading_checkpoint, to_arrays
from muzero.training.checkpoints import (
    SHARED_STATE,
    CheckpointWriter,
    Contents,
    Progress,
    read_own_part,
    read_progress,
    stored_checkpoints,
    way_back,
)
from muzero.training.metrics import Tally
from muzero.training.run_folder import (
    CONFIG,
    METRICS,
    SUMMARY,
    Change,
    Manifest,
    read_manifest,
    read_metrics,
    read_settings,
)
from muzero.training.run_writer import Row, RunWriter
from muzero.training.snapshots import restore_snapshot, take_snapshot
from muzero.training.stored_agents import AGENTS
from muzero.training.trainer import Trainer, TrainState
from muzero_envs.base import HostEnv
from muzero_envs.errors import InputError, TrainingError


@dataclass(frozen=True)
class Run:
    path: Path
    config: Config
    agent: Agent  # The final one.
    metrics: list[Row]
    summary: dict[str, Any]


class Journal:
    """Every process keeps one, and they agree. Only the lead's has a `writer`."""

    def __init__(self, trainer: Trainer, seed: int, path: Path):
        self._trainer, self.path = trainer, path
        self.config = trainer.config.model_copy(update={"seed": seed})
        self.writer = RunWriter(path) if is_lead() else None
        self.checkpoints = CheckpointWriter(path, path / METRICS)
        self.progress, self.tally = Progress(), Tally(self.config.num_envs)
        self.rows: list[Row] = []
        self.saved = Progress()  # That of the newest checkpoint.
        self._is_resumed = False
        self._best: Arrays | None = None

    def begin(self) -> None:
        trainer = self._trainer
        manifest = Manifest(
            env=trainer.spec, own_networks=trainer.networks.names, own_loss_terms=trainer.own_terms
        )
        if self.writer is not None:
            self.writer.begin(self.config, manifest)
        from_every_process()
        if not (self.path / CONFIG).exists():
            raise InputError(f"All processes must share {self.path}, and this one cannot see it.")

    def reopen(self) -> None:
        """Finds where the folder's run stands. It changes nothing."""
        self._is_resumed = True
        if not (stored := stored_checkpoints(self.path)):
            if (self.path / SUMMARY).exists():
                raise InputError(f"{self.path} has finished, and its checkpoints are gone.")
            return
        with reading_checkpoint(stored[-1], way_back(self.path)):
            self.saved = read_progress(stored[-1])
        self.progress = progress = self.saved.model_copy()
        self.tally = Tally(self.config.num_envs, progress.tally)
        if not progress.parts:
            raise InputError(f"{self.path} was trained with checkpoint.resumable=false.")
        self.rows = read_metrics(self.path, progress.logged_rows)
        if self._trainer.total_steps < progress.env_steps + ("env_steps" in self._changed()):
            raise InputError(
                f"{self.path} has taken {progress.env_steps:,} steps, so a new env_steps must be "
                f"{progress.env_steps + self.config.num_envs} or more."
            )

    def first_state(self, started: float) -> TrainState:
        """From the newest checkpoint if there is one. `started` is a `time.perf_counter`."""
        self._origin = started - self.progress.seconds
        state = self._restored() if self.saved.env_steps else self._trainer.start(self.config.seed)
        if self._is_resumed and not self._is_over():
            manifest = read_manifest(self.path)
            if before := self._changed():
                manifest.changes.append(Change(env_steps=self.progress.env_steps, before=before))
            from_every_process()  # All have read the folder before it changes, and write after.
            if self.writer is not None:
                self.writer.rewind(self.config, manifest, self.rows)
            from_every_process()
        elif self._is_resumed and (unused := ", ".join(self._changed())):
            warnings.warn(f"{self.path} has finished, so it keeps its own {unused}.", stacklevel=2)
        return state

    @property
    def logged_steps(self) -> int:
        return self.rows[-1]["env_steps"] if self.rows else 0

    def agent(self, state: TrainState) -> Agent:
        """The current agent. Its weights are a copy, as training updates its own in place."""
        trainer = self._trainer
        weights = jax.device_put(jax.tree.map(local_part, state.learner.weights))
        return Agent(self.config, trainer.spec, weights, trainer.simulator, trainer.networks)

    def log(self, evaluated: tuple[Agent, float] | None) -> Row:
        progress = self.progress
        row: Row = {"env_steps": progress.env_steps, "updates": progress.updates}
        row |= self.tally.take_row()
        if evaluated is not None:
            agent, score = evaluated
            row |= {"eval_return": score}
            if progress.best_score is None or score >= progress.best_score:
                progress.best_score, self._best = score, to_arrays(agent.weights)
        self.rows.append(row | {"seconds": self._seconds()})
        if self.writer is not None:
            self.writer.log(self.rows[-1])
        return self.rows[-1]

    def save(self, state: TrainState) -> None:
        """Copies the state, and writes it in the background."""
        self.checkpoints.wait()
        archives = {AGENTS["latest"]: to_arrays(state.learner.weights)}
        if not all(np.isfinite(array).all() for array in archives[AGENTS["latest"]].values()):
            raise TrainingError(
                f"NaN or infinity in the weights at step {self.progress.env_steps:,}."
            )
        if self._best is not None:
            archives[AGENTS["best"]] = self._best
        part = None
        if self.config.checkpoint.resumable:
            archives[SHARED_STATE], part = take_snapshot(state)
        self.saved = self.progress.model_copy(
            update={
                "seconds": self._seconds(),
                "logged_rows": len(self.rows),
                "tally": self.tally.state(),
                "parts": jax.process_count() * (part is not None),
            }
        )
        self.checkpoints.save(Contents(self.saved, archives, part))

    @property
    def is_saved(self) -> bool:
        saved = self.saved
        return (saved.env_steps, saved.logged_rows) == (self.progress.env_steps, len(self.rows))

    def finish(self, state: TrainState) -> Run:
        self.checkpoints.wait()
        if self.writer is not None and self._is_over():
            summary = json.loads((self.path / SUMMARY).read_bytes())
        else:
            keys = ("env_steps", "updates", "episodes", "eval_return")
            summary = {key: self.rows[-1][key] for key in keys} | {"seconds": self._seconds()}
            summary |= describe_machine(self._trainer.devices.count)
            if self.writer is not None:
                self.writer.finish(self.config, self.rows, summary)
        from_every_process()  # None returns before the folder is whole.
        return Run(self.path, self.config, self.agent(state), self.rows, summary)

    def close(self) -> None:
        self.checkpoints.close()
        if self.writer is not None:
            self.writer.close()

    def _restored(self) -> TrainState:
        trainer, progress = self._trainer, self.progress
        folder = stored_checkpoints(self.path)[-1]
        with reading_checkpoint(folder, way_back(self.path)):
            if progress.best_score is not None:
                self._best = read_archive(folder / AGENTS["best"])
            part = read_own_part(folder, progress.parts, self.config.num_envs)
            state = restore_snapshot(trainer, read_archive(folder / SHARED_STATE), part)
        if isinstance(trainer.envs, HostEnv):
            self.tally.drop_episodes_under_way()
        seed = np.random.default_rng([self.config.seed, 4, progress.env_steps]).integers(2**30)
        collection, replay = trainer.driver.resume(
            state.collection, state.replay, state.learner.weights, int(seed)
        )
        return state._replace(collection=collection, replay=replay)

    def _changed(self) -> dict[str, Any]:
        """The folder's settings that differ from ours."""
        ours = flatten(self.config.model_dump())
        stored = flatten(read_settings(self.path)[0].model_dump())
        return {key: value for key, value in stored.items() if value != ours[key]}

    def _is_over(self) -> bool:
        return self.logged_steps == self._trainer.total_steps and (self.path / SUMMARY).exists()

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._origin, 3)
