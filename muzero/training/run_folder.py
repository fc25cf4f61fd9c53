"""The run folder: what training writes, and `muzero.load` reads. docs/runs.md gives the format."""

import itertools
import json
from pathlib import Path
from typing import Any, Literal

import chex
import jax
import numpy as np
import pydantic
from flax import traverse_util

from muzero.agent import Agent
from muzero.config import Config
from muzero.config.loading import flatten, read_file, to_yaml, validate
from muzero.learning.learner import Weights
from muzero.models.base import Params
from muzero.networks.own import OwnNetworks
from muzero.training.archives import from_arrays, read_archive, reading_checkpoint, replacing
from muzero.training.checkpoints import CHECKPOINTS, stored_checkpoints, way_back
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError, nearest

FORMAT_VERSION = 3
CONFIG, MANIFEST, METRICS, SUMMARY = "config.yaml", "run.json", "metrics.jsonl", "summary.json"
CURVE, EXPORTED = "learning_curve.png", "weights.npz"
AGENTS = {"latest": "latest.npz", "best": "best.npz"}
Which = Literal["latest", "best"]


class Change(pydantic.BaseModel):
    """Settings that a resumed run replaced."""

    env_steps: int
    before: dict[str, Any]


class Manifest(pydantic.BaseModel):
    format: int = FORMAT_VERSION
    env: EnvSpec
    own_networks: tuple[str, ...] = ()  # Which of them the user supplied.
    own_loss_terms: dict[str, float] = {}  # Their weights.
    changes: list[Change] = []


def unused_path(path: Path) -> Path:
    """`path`, or else the first of `path-2`, `path-3`, ... that does not exist."""
    path = path if path.name else path.resolve()
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not p.exists())


def seed_folders(path: Path) -> list[Path]:
    """The runs that `train_seeds` made in `path`."""
    if (path / MANIFEST).exists():
        return []
    return sorted(found.parent for found in path.glob(f"seed[0-9]*/{CONFIG}"))


def export(agent: Agent, path: Path, note: str) -> None:
    """Writes a small folder that `load` opens: the settings, and the parameters as float16."""
    path.mkdir(parents=True, exist_ok=True)
    manifest = Manifest(env=agent.spec, own_networks=agent.networks.names)
    write_settings(path, agent.config, manifest, note)
    arrays: dict[str, Any] = {
        name: np.asarray(array, np.float16 if name.startswith("params/") else np.float32)
        for name, array in traverse_util.flatten_dict(agent.params, sep="/").items()
    }
    np.savez_compressed(path / EXPORTED, return_scale=agent.weights.return_scale, **arrays)


def read_settings(path: Path) -> tuple[Config, EnvSpec]:
    manifest = read_manifest(path)
    # A key that came after the run was made has its plain default, never its environment's.
    settings = flatten(Config().model_dump()) | read_file(path / CONFIG)
    return validate(settings), manifest.env


def read_metrics(path: Path, most: int | None = None) -> list[dict[str, Any]]:
    """The first rows. A run that is still going may have half a last line, which is left out."""
    read_manifest(path)
    try:
        *lines, _ = (path / METRICS).read_bytes().split(b"\n")
        return [dict(json.loads(line)) for line in lines[:most] if line.strip()]
    except FileNotFoundError:
        raise InputError(f"{path} has no {METRICS}.") from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path / METRICS} is damaged: {error}") from error


def check_networks(path: Path, networks: OwnNetworks) -> None:
    """A folder holds no code, so those who trained their own modules must bring them again."""
    stored = read_manifest(path).own_networks
    if stored != networks.names:
        made = f"your own {' and '.join(stored)}" if stored else "the built-in networks"
        raise InputError(
            f"{path} was trained with {made}. From Python, pass the same networks= "
            "that muzero.train had."
        )


def read_weights(path: Path, checkpoint: Which, params: Params) -> Weights:
    """A folder's weights, which must have the shapes of `params`."""
    expected = Weights(params, params, np.zeros((), np.float32))  # type: ignore[arg-type]
    if (path / EXPORTED).is_file() and not (path / CHECKPOINTS).exists():
        source, read, advice = path / EXPORTED, _read_exported, ""
    elif read_manifest(path).format < 3:
        steps = [
            step for step in (path / CHECKPOINTS / checkpoint).glob("*") if step.name.isdecimal()
        ]
        if not steps:
            raise InputError(f"{path} has no {checkpoint} checkpoint.")
        source, read, advice = max(steps, key=lambda step: int(step.name)), _read_orbax, ""
    else:
        stored = stored_checkpoints(path)
        if not stored or (checkpoint == "best" and not (stored[-1] / AGENTS["best"]).exists()):
            raise InputError(f"{path} has no {checkpoint} checkpoint yet.")
        source, read, advice = stored[-1] / AGENTS[checkpoint], _read_agent, way_back(path)
    with reading_checkpoint(source, advice):
        weights = read(source, expected)
        chex.assert_trees_all_equal_shapes(weights, expected)
    return jax.device_put(weights)


def _read_agent(source: Path, expected: Weights) -> Weights:
    return from_arrays(read_archive(source), expected)


def _read_orbax(source: Path, expected: Weights) -> Weights:
    """Formats 1 and 2."""
    import orbax.checkpoint as ocp

    blank = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), expected._asdict())
    with ocp.StandardCheckpointer() as checkpointer:
        return Weights(**checkpointer.restore(source.resolve() / "default", blank))


def _read_exported(source: Path, expected: Weights) -> Weights:
    arrays: dict[str, Any] = {
        name: array.astype(np.float32) for name, array in read_archive(source).items()
    }
    scale = arrays.pop("return_scale")
    params = traverse_util.unflatten_dict(arrays, sep="/")
    return Weights(params, params, scale)


def write_settings(path: Path, config: Config, manifest: Manifest, note: str = "") -> None:
    """The config comes last, so a folder that has one is whole."""
    comment = "".join(f"# {line}\n" for line in note.splitlines())
    write_text(path / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    write_text(path / CONFIG, comment + to_yaml(config))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


def read_manifest(path: Path) -> Manifest:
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
        if (version := stored["format"]) in range(1, FORMAT_VERSION + 1):
            return Manifest.model_validate(stored)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise InputError(f"{path / MANIFEST} is damaged.") from error
    raise InputError(
        f"{path} has format {version}, and this version reads 1 to {FORMAT_VERSION}. "
        "Upgrade muzero."
    )
