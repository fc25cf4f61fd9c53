"""One seed's run: its counters, rows of metrics and best agent, kept in step with its folder."""

import time
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np

from muzero.agent import Agent
from muzero.config import Config
from muzero.config.files import flatten
from muzero.devices import from_every_process, from_lead, local_part
from muzero.locations import appears, names_in
from muzero.machine import describe_machine
from muzero.networks.products import rounds_operands, training_precision
from muzero.runs.archives import Arrays, read_archive, reading_checkpoint, to_arrays
from muzero.runs.checkpoint_writer import CheckpointWriter, Contents
from muzero.runs.checkpoints import (
    AGENTS,
    SHARED_STATE,
    Progress,
    newest_checkpoint,
    read_progress,
    way_back,
)
from muzero.runs.logs import rows_before
from muzero.runs.run_folder import (
    FORMAT_VERSION,
    INITIAL,
    SUMMARY,
    Change,
    Manifest,
    Row,
    read_manifest,
    read_settings,
    read_summary,
)
from muzero.runs.run_writer import RunWriter
from muzero.training.iteration import TrainState
from muzero.training.metrics import RunningMetrics
from muzero.training.snapshots import read_process_part, restore_snapshot, take_snapshot
from muzero.training.trainer import Trainer
from muzero_envs.base import HostEnv
from muzero_envs.errors import InputError, TrainingError

_SHARING_SECONDS = 15  # For the lead's files to show on another host.


@dataclass(frozen=True)
class Run:
    path: Path  # For a run in a bucket, a `upath.UPath`.
    config: Config
    agent: Agent  # The final one.
    metrics: list[Row]
    summary: dict[str, Any]


class RunState:
    """Every process keeps one, and they agree. Only the lead's has a `writer`."""

    def __init__(self, trainer: Trainer, seed: int, path: Path):
        self._trainer, self.path = trainer, path
        self.config = trainer.config.model_copy(update={"seed": seed})
        self.writer: RunWriter | None = None
        lease_name = from_lead(self._take_folder)
        if not from_every_process(appears(path / lease_name, _SHARING_SECONDS)).all():
            if self.writer is not None:
                self.writer.close()
            raise InputError(
                f"All processes must share {path}, and not all can see what process 0 wrote there. "
                "Use a disk that they share, or a gs:// or s3:// URL."
            )
        self.checkpoints = CheckpointWriter(path, self.writer.lease if self.writer else None)
        self.progress, self.metrics = Progress(), RunningMetrics(self.config.num_envs)
        self.rows: list[Row] = []
        self.logged_steps = 0  # Those of the last row.
        self.saved = Progress()  # That of the newest checkpoint.
        self._is_resumed, self._has_all_rows = False, True
        self._checkpoint: Path | None = None  # The one that is resumed from.
        self._summary: Row | None = None  # If the folder's run had finished.
        self._best: Arrays | None = None
        self._initial: Arrays | None = None  # Another agent's weights, to start from.

    def begin(self) -> None:
        trainer, start = self._trainer, self._trainer.warm_start
        self._initial = start and start.arrays
        manifest = Manifest(
            env=trainer.spec,
            own_networks=trainer.networks.names,
            own_loss_terms=trainer.own_terms,
            init=start and start.source,
        )
        if self.writer is not None:
            self.writer.begin(self.config, manifest, self._initial)

    def reopen(self) -> None:
        """Finds where the folder's run stands. It changes nothing."""
        self._is_resumed = True
        self._checkpoint = folder = newest_checkpoint(self.path)
        if folder is None:
            if SUMMARY in names_in(self.path):
                raise InputError(f"{self.path} has finished, and its checkpoints are gone.")
            if read_manifest(self.path).init is not None:
                with reading_checkpoint(self.path / INITIAL):
                    self._initial = read_archive(self.path / INITIAL)
            return
        with reading_checkpoint(folder, way_back(folder)):
            self.saved = read_progress(folder)
        self.progress = progress = self.saved.model_copy()
        self.metrics = RunningMetrics(self.config.num_envs, progress.tally)
        if not progress.parts:
            raise InputError(f"{self.path} was trained with checkpoint.resumable=false.")
        if self._trainer.total_steps < progress.env_steps + ("env_steps" in self._changed()):
            raise InputError(
                f"{self.path} has taken {progress.env_steps:,} steps, so a new env_steps must be "
                f"{progress.env_steps + self.config.num_envs} or more."
            )
        self._summary = read_summary(self.path)
        self.rows, self._has_all_rows = rows_before(folder, progress)
        self.logged_steps = self.rows[-1]["env_steps"] if self.rows else 0
        if len(self.rows) < progress.logged_rows:  # Only a row due at this very step is made again.
            self.logged_steps = max(self.logged_steps, progress.env_steps - 1)

    def first_state(self, started: float) -> TrainState:
        """From the newest checkpoint if there is one. `started` is a `time.perf_counter`."""
        self._origin, folder = started - self.progress.seconds, self._checkpoint
        state = (
            self._restored(folder)
            if folder
            else self._trainer.start(self.config.seed, self._initial)
        )
        if self._is_resumed and not self._is_over():
            self._summary = None
            manifest = read_manifest(self.path).model_copy(update={"format": FORMAT_VERSION})
            if before := self._changed():
                manifest.changes.append(Change(env_steps=self.progress.env_steps, before=before))
            from_every_process()  # All have read the folder before it changes, and write after.
            if self.writer is not None:
                self.writer.rewind(self.config, manifest, self.rows)
            from_every_process()
        elif self._is_resumed:
            if unused := ", ".join(self._changed()):
                message = f"{self.path} has finished, so it keeps its own {unused}."
                warnings.warn(message, stacklevel=2)
            if self.writer is not None and not self._has_all_rows:
                self.writer.replace_rows(self.rows)
        return state

    def agent(self, state: TrainState) -> Agent:
        """The current agent. Its weights are a copy, as training updates its own in place."""
        trainer = self._trainer
        weights = jax.device_put(jax.tree.map(local_part, state.learner.weights))
        return Agent(
            self.config,
            trainer.spec,
            weights,
            trainer.simulator,
            trainer.networks,
            algorithm=trainer.algorithm,
        )

    def log(self, evaluated: tuple[Agent, float] | None) -> Row:
        progress = self.progress
        row: Row = {"env_steps": progress.env_steps, "updates": progress.updates}
        row |= self.metrics.take_row()
        if evaluated is not None:
            agent, score = evaluated
            row |= {"eval_return": score}
            if progress.best_score is None or score >= progress.best_score:
                progress.best_score, self._best = score, to_arrays(agent.weights)
        self.rows.append(row | {"seconds": self._seconds()})
        self.logged_steps = progress.env_steps
        if self.writer is not None:
            self.writer.log(self.rows)
        return self.rows[-1]

    def save(self, state: TrainState) -> None:
        """Copies the state, and writes it in the background."""
        self.checkpoints.wait()
        if self.writer is not None:
            self.writer.flush()
        archives = {} if self._best is None else {AGENTS["best"]: self._best}
        if self.saved.env_steps == self.progress.env_steps:
            # It was saved before this step's evaluation. Writing it anew would put it at risk.
            self.checkpoints.amend(self._contents(archives, self.saved.parts))
            return
        archives[AGENTS["latest"]] = to_arrays(state.learner.weights)
        if not all(np.isfinite(array).all() for array in archives[AGENTS["latest"]].values()):
            raise TrainingError(
                f"NaN or infinity in the weights at step {self.progress.env_steps:,}."
            )
        part, parts = None, 0
        if self.config.checkpoint.resumable:
            (archives[SHARED_STATE], part), parts = take_snapshot(state), jax.process_count()
        self.checkpoints.save(self._contents(archives, parts)._replace(part=part))

    @property
    def is_saved(self) -> bool:
        saved = self.saved
        return (saved.env_steps, saved.logged_rows) == (self.progress.env_steps, len(self.rows))

    def finish(self, state: TrainState) -> Run:
        self.checkpoints.wait()
        if (summary := self._summary) is None:
            keys = ("env_steps", "updates", "episodes", "eval_return")
            summary = {key: self.rows[-1][key] for key in keys} | {"seconds": self._seconds()}
            summary |= describe_machine(self._trainer.devices.count)
            summary["hardware"]["bfloat16_products"] = training_precision()(rounds_operands)()
            if self.writer is not None:
                self.writer.finish(self.config, self.rows, summary)
        from_every_process()  # None returns before the folder is whole.
        return Run(self.path, self.config, self.agent(state), self.rows, summary)

    def close(self) -> None:
        self.checkpoints.close()
        if self.writer is not None:
            self.writer.close()

    def _take_folder(self) -> str:
        """Returns the name of the lease's file, by which the other processes know the folder."""
        self.writer = RunWriter(self.path)
        return self.writer.lease.file.name

    def _contents(self, archives: dict[str, Arrays], parts: int) -> Contents:
        """Also counts the run as saved."""
        self.saved = self.progress.model_copy(
            update={
                "seconds": self._seconds(),
                "logged_rows": len(self.rows),
                "tally": self.metrics.state(),
                "parts": parts,
            }
        )
        return Contents(self.saved, list(self.rows), archives)

    def _restored(self, folder: Path) -> TrainState:
        trainer, progress = self._trainer, self.progress
        with reading_checkpoint(folder, way_back(folder)):
            if progress.best_score is not None:
                self._best = read_archive(folder / AGENTS["best"])
            part = read_process_part(folder, progress.parts, self.config.num_envs)
            state = restore_snapshot(trainer, read_archive(folder / SHARED_STATE), part)
        if isinstance(trainer.envs, HostEnv):
            self.metrics.drop_episodes_under_way()
        seed = np.random.default_rng([self.config.seed, 4, progress.env_steps]).integers(2**30)
        collection, replay = trainer.driver.resume(
            state.collection, state.replay, state.learner.weights, int(seed)
        )
        return state._replace(collection=collection, replay=replay)

    def _changed(self) -> dict[str, Any]:
        """The folder's settings that differ from ours."""
        ours = flatten(self.config.model_dump())
        stored = flatten(read_settings(self.path)[0].model_dump())
        return {key: value for key, value in stored.items() if value != ours.get(key)}

    def _is_over(self) -> bool:
        return self.logged_steps == self._trainer.total_steps and self._summary is not None

    def _seconds(self) -> float:
        return round(time.perf_counter() - self._origin, 3)
