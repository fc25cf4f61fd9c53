"""Runs the loop for each of a trainer's folders, and turns a fault into a message."""

import contextlib
import errno
import re
import shlex
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import jax

from muzero.agent import Agent
from muzero.config.registry import find_registration
from muzero.devices import from_lead, is_lead
from muzero.environments import playing_envs
from muzero.locations import free_bytes, names_in
from muzero.memory import device_memory
from muzero.runs.checkpoints import CHECKPOINTS, KEPT
from muzero.runs.faults import FolderLost
from muzero.runs.run_folder import CONFIG, Row, read_manifest
from muzero.runs.run_writer import check_unused
from muzero.runs.sinks import tensorboard_sink, wandb_sink
from muzero.training.interruption import StopRequest
from muzero.training.loop import Loop, Watcher
from muzero.training.progress import progress_bar
from muzero.training.run_state import Run, RunState
from muzero.training.trainer import Trainer
from muzero_envs.base import HostEnv
from muzero_envs.errors import EnvironmentFault, InputError, Interrupted, TrainingError
from muzero_envs.make import EnvSource

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LOST_PEER = re.compile("gloo|nccl|coordination|heartbeat", re.IGNORECASE)


class Outputs(NamedTuple):
    """Where a run reports beside its folder. `train` explains each."""

    progress: bool = True
    on_evaluation: Callable[[Row, Agent], None] | None = None
    tensorboard: bool = False
    wandb: str | None = None


def launch(
    trainer: Trainer,
    source: EnvSource,
    home: Path,
    folders: Mapping[int, Path],
    outputs: Outputs,
    started: float,
    *,
    resumes: bool = False,
    vectorise: bool | None = None,
) -> list[Run]:
    """Trains each seed of `folders` to its end. `home` is their folder, or the only one."""
    together = _seeds_go_together(trainer, len(folders), vectorise)
    from_lead(lambda: _check_folders(trainer, home, list(folders.values()), resumes))

    run_states: list[RunState] = []
    runs: list[Run] = []
    with contextlib.ExitStack() as stack:
        envs = stack.enter_context(contextlib.closing(_evaluation_envs(trainer, source)))
        stop = stack.enter_context(StopRequest())
        # The folders are held until a fault has been tidied up.
        open_runs = stack.enter_context(contextlib.ExitStack())
        stack.enter_context(_explaining(home, run_states, stop, resumes))
        for seed, path in folders.items():
            run_state = RunState(trainer, seed, path)
            open_runs.callback(run_state.close)
            run_states.append(run_state)
            run_state.reopen() if resumes else run_state.begin()

        groups = defaultdict(list)
        for run_state in run_states:
            groups[run_state.progress.env_steps if together else run_state.config.seed].append(
                run_state
            )
        for group in groups.values():
            with _watchers(trainer, group, outputs, names_seeds=len(run_states) > 1) as watchers:
                runs += Loop(trainer, group, envs, stop, started).run(watchers)
            started = time.perf_counter()
    return sorted(runs, key=lambda run: run.config.seed)


def _seeds_go_together(trainer: Trainer, seeds: int, choice: bool | None) -> bool:
    """A CPU is already busy with one seed. An accelerator mostly waits between small kernels."""
    memory = trainer.memory
    is_possible = not (
        isinstance(trainer.envs, HostEnv) or memory.frames_on_host or trainer.devices.count > 1
    )
    if choice is None:
        return is_possible and 2 * seeds * memory.device_bytes < (device_memory() or 0)
    if choice and not is_possible:
        raise InputError(
            "Vectorised seeds need a pure environment, and one device that holds replay."
        )
    if choice:
        memory.check(trainer.devices, seeds)
    return choice


def _check_folders(trainer: Trainer, home: Path, folders: list[Path], resumes: bool) -> None:
    for path in () if resumes else dict.fromkeys([home, *folders]):
        check_unused(path)
    if (free := free_bytes(home)) is None:
        return
    held = sum(file.stat().st_size for run in folders for file in run.glob(f"{CHECKPOINTS}/*/*"))
    needed = len(folders) * (KEPT + 1) * trainer.memory.checkpoint_bytes - held
    if needed > free:
        raise InputError(
            f"Checkpoints need {needed / 1e9:,.3g} GB, and the disk of {home} has "
            f"{free / 1e9:,.3g} GB free. Lower replay.capacity, or set checkpoint.resumable=false."
        )


def _evaluation_envs(trainer: Trainer, source: EnvSource) -> HostEnv:
    config, size = trainer.config, trainer.envs.num_envs
    # With as many environments as acting has, evaluation reuses its compiled search.
    share = -(-config.evaluation.episodes // jax.process_count())
    if not isinstance(trainer.envs, HostEnv) and (size > 2 * share or 8 * size < share):
        size = min(share, 256)
    return playing_envs(config, trainer.spec, source, size)


@contextlib.contextmanager
def _watchers(
    trainer: Trainer, group: list[RunState], outputs: Outputs, names_seeds: bool
) -> Iterator[list[Watcher]]:
    outputs = outputs if is_lead() else Outputs(progress=False)
    with contextlib.ExitStack() as stack:
        steps = group[0].progress.env_steps
        show = stack.enter_context(progress_bar(steps, trainer.total_steps, outputs.progress))

        def watcher(run_state: RunState) -> Watcher:
            path, rows, sinks = run_state.path, run_state.rows, []
            if outputs.tensorboard:
                sinks.append(stack.enter_context(tensorboard_sink(path, rows)))
            if outputs.wandb:
                sink = wandb_sink(path, outputs.wandb, run_state.config, rows)
                sinks.append(stack.enter_context(sink))

            def watch(row: Row, agent: Agent | None) -> None:
                for sink in sinks:
                    sink(row)
                show(row, f"seed {run_state.config.seed}  " * names_seeds)
                if agent is not None and outputs.on_evaluation is not None:
                    outputs.on_evaluation(row, agent)

            return watch

        yield [watcher(run_state) for run_state in group]


@contextlib.contextmanager
def _explaining(
    home: Path, run_states: list[RunState], stop: StopRequest, resumes: bool
) -> Iterator[None]:
    """Names a fault's cause and the way on. New folders that it leaves empty are freed."""
    try:
        yield
    except Interrupted as error:
        raise Interrupted(error.signal, f"{error}{_way_on(home, run_states)}") from None
    except Exception as error:
        if not resumes and not any(
            run_state.rows or run_state.saved.env_steps for run_state in run_states
        ):
            for run_state in run_states:
                if run_state.writer is not None:
                    run_state.writer.discard()
        if isinstance(error, FolderLost):
            raise
        if isinstance(error, EnvironmentFault) and stop.number and jax.process_count() == 1:
            raise Interrupted(stop.number, f"Stopped. {error}{_way_on(home, run_states)}") from None
        if isinstance(error, TrainingError):
            error.args = (f"{error}{_way_on(home, run_states)}",)
            raise
        if isinstance(error, OSError) and error.errno in _NO_ROOM:
            cause = f"Cannot write to {home}: {error.strerror}."
        elif jax.process_count() > 1 and _LOST_PEER.search(str(error)):
            cause = "Another process of this run has died, or cannot be reached."
        else:
            raise
        raise TrainingError(f"{cause}{_way_on(home, run_states)}") from error


def _way_on(home: Path, run_states: list[RunState]) -> str:
    first = run_states[0] if run_states else None
    if not (first and first.config.checkpoint.resumable):
        return ""
    try:
        if CONFIG not in names_in(first.path):
            return ""
        env, manifest = first.config.env, read_manifest(first.path)
    except Exception:  # The storage may be what has failed, and that is the error to report.
        return ""
    module = getattr(find_registration(first.config.algorithm).build, "__module__", "__main__")
    if env is None or module == "__main__" or manifest.own_networks or manifest.own_loss_terms:
        function = "resume" if home == first.path else "resume_seeds"
        return f" To go on: muzero.{function}({str(home)!r}), with your own parts passed again."
    command = ["muzero", "resume", str(home), *["--env", env] * (":" in env)]
    if not module.startswith("muzero."):
        command += ["--import", getattr(sys.modules.get(module), "__file__", module)]
    return f" To go on: {shlex.join(command)}"
