"""A run folder's text files, which are read without JAX. docs/runs.md gives the format."""

import contextlib
import itertools
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import pydantic

from muzero.config import Config
from muzero.config.loading import read_file, to_yaml
from muzero.config.stored import stored_config
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError, nearest

FORMAT_VERSION = 3
CONFIG, MANIFEST, METRICS, SUMMARY = "config.yaml", "run.json", "metrics.jsonl", "summary.json"
CURVE, EXPORTED = "learning_curve.png", "weights.npz"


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


def read_settings(path: Path) -> tuple[Config, EnvSpec]:
    manifest = read_manifest(path)
    return stored_config(read_file(path / CONFIG), manifest.env), manifest.env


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


def write_settings(path: Path, config: Config, manifest: Manifest, note: str = "") -> None:
    """The config comes last, so a folder that has one is whole."""
    comment = "".join(f"# {line}\n" for line in note.splitlines())
    write_text(path / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    write_text(path / CONFIG, comment + to_yaml(config))


def write_text(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode())


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file that takes `path`'s place once it is whole and on the disk."""
    draft = path.with_name(f".{path.name}.draft")
    with draft.open("wb") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


def read_manifest(path: Path) -> Manifest:
    if seeds := seed_folders(path):
        raise InputError(f"{path} holds {len(seeds)} seeds. Name one, such as {seeds[0]}.")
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
