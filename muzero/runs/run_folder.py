"""A run folder's text files, which are read without JAX. docs/runs.md gives the format."""

import itertools
import json
import re
from pathlib import Path
from typing import Any

import pydantic

from muzero.config import Config
from muzero.config.files import Settings, read_file, to_yaml
from muzero.config.stored import stored_config
from muzero.locations import is_local, names_in, reason, write_whole
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError, nearest

FORMAT_VERSION = 4
CONFIG, MANIFEST, METRICS, SUMMARY = "config.yaml", "run.json", "metrics.jsonl", "summary.json"
CURVE, EXPORTED, INITIAL = "learning_curve.png", "weights.npz", "initial.npz"
# YAML that is cut short is still YAML, so config.yaml says where it ends.
_FIRST_LINE, _LAST_LINE = "# The settings of a run.", "# End of the settings."
Row = dict[str, Any]
"""One line of metrics.jsonl."""


class Change(pydantic.BaseModel):
    """Settings that a resumed run replaced."""

    env_steps: int
    before: dict[str, Any]


class Manifest(pydantic.BaseModel):
    format: int = FORMAT_VERSION
    env: EnvSpec
    own_networks: tuple[str, ...] = ()  # Which of them the user supplied.
    own_loss_terms: dict[str, float] = {}  # Their weights.
    init: str | None = None  # The agent whose weights the run started from.
    changes: list[Change] = []


def unused_path(path: Path) -> Path:
    """`path`, or else the first of `path-2`, `path-3`, ... that does not exist."""
    path = path if path.name else path.resolve()
    stem = path if path.name else path / "run"  # The top of a disk or a bucket has no name.
    numbered = (stem.with_name(f"{stem.name}-{number}") for number in itertools.count(2))
    return next(p for p in itertools.chain([path], numbered) if not p.exists())


def seed_folders(path: Path) -> list[Path]:
    """The runs that `train_seeds` made in `path`."""
    if MANIFEST in (names := names_in(path)):
        return []
    seeds = [path / name for name in sorted(names) if re.match(r"seed\d", name)]
    return [folder for folder in seeds if CONFIG in names_in(folder)]


def read_settings(path: Path) -> tuple[Config, EnvSpec]:
    manifest, file = read_manifest(path), path / CONFIG
    settings = read_file(file)
    if missing := _missing_end(file.read_bytes(), settings, manifest.format):
        raise InputError(
            f"{file} is cut short: it lacks {missing}. Defaults would make it another run, so "
            "restore the file from a copy."
        )
    try:
        return stored_config(settings, manifest.env), manifest.env
    except InputError as error:
        raise InputError(f"{file} does not fit today's settings. {error}") from None


def _missing_end(text: bytes, settings: Settings, version: int) -> str | None:
    """What a config.yaml should end with and does not, if anything."""
    if text.startswith(_FIRST_LINE.encode()):
        return None if _LAST_LINE.encode() in text else f"its last line, '{_LAST_LINE}'"
    if text.startswith(b"{"):  # JSON cannot be read at all without its end.
        return None
    # Before format 4, the file ended with one of two keys, and then a line break.
    has_atari = version > 2 or any(key.startswith("atari") for key in settings)
    last_key = "atari.life_loss_terminal" if has_atari else "evaluation.episodes"
    if last_key not in settings:
        return f"its last key, {last_key}"
    return None if text.endswith(b"\n") else "the end of its last line"


def read_metrics(path: Path) -> list[Row]:
    """A run that is still going may have half a last line, which is left out."""
    read_manifest(path)
    if METRICS not in names_in(path):
        raise InputError(f"{path} has no {METRICS}.")
    rows, damaged = read_rows(path)
    if damaged:
        raise InputError(f"{path / METRICS} is damaged at line {damaged[0]}.")
    return rows


def read_rows(folder: Path) -> tuple[list[Row], list[int]]:
    """The readable rows, and the numbers of the other lines. Half a last line is neither."""
    try:
        *lines, _ = (folder / METRICS).read_bytes().split(b"\n")
    except FileNotFoundError:
        return [], []
    except OSError as error:
        raise InputError(f"Cannot read {folder / METRICS}: {reason(error)}.") from error
    rows, damaged = [], []
    for number, line in enumerate(lines, start=1):
        try:
            rows += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError):
            damaged.append(number)
    return rows, damaged


def write_settings(path: Path, config: Config, manifest: Manifest, note: str = "") -> None:
    """The config comes last, so a folder that has one is whole."""
    comment = "".join(f"# {line}\n" for line in note.splitlines())
    write_whole(path / MANIFEST, manifest.model_dump_json(indent=2) + "\n")
    write_whole(path / CONFIG, f"{_FIRST_LINE}\n{comment}{to_yaml(config)}{_LAST_LINE}\n")


def read_summary(path: Path) -> dict[str, Any] | None:
    """A finished run's summary, or None if it is missing or damaged."""
    try:
        return dict(json.loads((path / SUMMARY).read_bytes()))
    except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
        return None


def read_manifest(path: Path) -> Manifest:
    try:
        seeds, names = seed_folders(path), names_in(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {reason(error)}.") from error
    if seeds:
        raise InputError(f"{path} holds {len(seeds)} seeds. Name one, such as {seeds[0]}.")
    if MANIFEST not in names:
        runs = [
            str(found.parent)
            for near in (path, path.parent)
            if is_local(near)  # A bucket would list every file beneath it.
            for found in near.glob(f"*/{MANIFEST}")
        ]
        hint = f" {nearest(str(path), runs)}" if runs else ""
        raise InputError(f"{path} is not a run folder: it has no {MANIFEST}.{hint}")
    try:
        stored = json.loads((path / MANIFEST).read_bytes())
        if (version := stored["format"]) in range(1, FORMAT_VERSION + 1):
            return Manifest.model_validate(stored)
    except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
        raise InputError(f"{path / MANIFEST} is damaged.") from error
    raise InputError(
        f"{path} has format {version}, and this version reads 1 to {FORMAT_VERSION}. "
        "Upgrade muzero."
    )
