"""The run folder: what training writes, and `muzero.load` reads. docs/runs.md gives the format."""

import itertools
import json
import os
import shutil
from pathlib import Path
from typing import Any, Literal

import chex
import jax
import jax.numpy as jnp
import numpy as np
import orbax.checkpoint as ocp
import pydantic

from muzero.agent import Agent
from muzero.algorithms import compose, initial_params
from muzero.compilation import use_compilation_cache
from muzero.config import Config
from muzero.config.loading import read_file, to_yaml, user_path, validate
from muzero.learning.learner import Weights
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError, nearest

FORMAT_VERSION = 1
CONFIG, MANIFEST, METRICS, SUMMARY = "config.yaml", "run.json", "metrics.jsonl", "summary.json"
CURVE, CHECKPOINTS = "learning_curve.png", "checkpoints"
Which = Literal["latest", "best"]


class Manifest(pydantic.BaseModel):
    format: int
    env: EnvSpec


class RunWriter:
    """Claims a folder for one run. Checkpoints are written in the background until `close`."""

    def __init__(self, path: Path, config: Config, spec: EnvSpec):
        self.path = path
        names = (CONFIG, MANIFEST, METRICS, SUMMARY, CURVE, CHECKPOINTS)
        try:
            if taken := [name for name in names if (path / name).exists()]:
                raise InputError(
                    f"{path} already holds a run ({taken[0]}), and nothing was changed. "
                    f"Choose another folder, such as {unused_path(path)}."
                )
            path.mkdir(parents=True, exist_ok=True)
            with (path / CONFIG).open("x", encoding="utf-8") as file:  # One of two racers wins.
                file.write(to_yaml(config))
        except OSError as error:
            raise InputError(f"Cannot write a run to {path}: {error.strerror}.") from error
        manifest = Manifest(format=FORMAT_VERSION, env=spec)
        (path / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")
        options = ocp.CheckpointManagerOptions(max_to_keep=1)
        self._checkpoints = {
            which: ocp.CheckpointManager(path.resolve() / CHECKPOINTS / which, options=options)
            for which in ("latest", "best")
        }
        self._best_score = -float("inf")

    def log(self, row: dict[str, Any]) -> None:
        with (self.path / METRICS).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row) + "\n")

    def save(self, env_steps: int, weights: Weights, score: float) -> None:
        """Saves the latest checkpoint, and the best if no earlier score was higher."""
        # A copy, because training updates its arrays in place while the save goes on.
        contents = ocp.args.StandardSave(jax.tree.map(np.array, weights._asdict()))
        self._checkpoints["latest"].save(env_steps, args=contents)
        if score >= self._best_score:
            self._best_score = score
            self._checkpoints["best"].save(env_steps, args=contents)

    def summarise(self, summary: dict[str, Any]) -> None:
        (self.path / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")

    def close(self) -> None:
        for manager in self._checkpoints.values():
            manager.close()
        if not (self.path / METRICS).exists():  # It never started, so a retry may use the folder.
            for name in (CONFIG, MANIFEST):
                (self.path / name).unlink()
            shutil.rmtree(self.path / CHECKPOINTS)


def unused_path(path: Path) -> Path:
    """`path`, or else the first of `path-2`, `path-3`, ... that does not exist."""
    path = path if path.name else path.resolve()
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not p.exists())


def load(path: str | os.PathLike[str], checkpoint: Which = "latest") -> Agent:
    """The agent of a run folder. It builds no environment, and imports nothing that a file names.

    Args:
        path: the run folder.
        checkpoint: "latest", or "best" for the one with the highest evaluation score.
    """
    path = user_path(path)
    if checkpoint not in ("latest", "best"):
        raise InputError(f"checkpoint must be 'latest' or 'best', not '{checkpoint}'.")
    spec = _read_manifest(path).env
    config = validate(read_file(path / CONFIG))
    folder = path.resolve() / CHECKPOINTS / checkpoint
    if not (steps := [int(step.name) for step in folder.glob("*") if step.name.isdecimal()]):
        raise InputError(f"{path} has no {checkpoint} checkpoint yet.")

    use_compilation_cache()
    params = jax.eval_shape(lambda: initial_params(compose(config, spec), spec, 0))
    expected = Weights(params, params, jnp.float32(0))._asdict()
    blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), expected)
    try:
        with ocp.StandardCheckpointer() as checkpointer:
            stored = checkpointer.restore(folder / str(max(steps)) / "default", blank)
        chex.assert_trees_all_equal_shapes(stored, expected)
    except Exception as error:  # Orbax and its storage layer share no error type.
        reason = str(error).strip().partition("\n")[0][:200]
        raise InputError(
            f"The checkpoint in {folder} is damaged or does not fit {CONFIG}: {reason}"
        ) from error
    return Agent(config, spec, Weights(**jax.device_put(stored)))


def _read_manifest(path: Path) -> Manifest:
    if not (path / MANIFEST).is_file():
        runs = [
            str(found.parent)
            for near in (path, path.parent)
            for found in near.glob(f"*/{MANIFEST}")
        ]
        hint = f" {nearest(str(path), runs)}" if runs else ""
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST}.{hint}")
    try:
        stored = json.loads((path / MANIFEST).read_bytes())
        if (version := stored["format"]) == FORMAT_VERSION:
            return Manifest.model_validate(stored)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged.") from error
    raise InputError(
        f"{path} has format {version}, and this version reads {FORMAT_VERSION}. Upgrade muzero."
    )
