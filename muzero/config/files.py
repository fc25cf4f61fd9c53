"""Settings as text: YAML files and "key=value" overrides, read into dotted keys."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from muzero.config.schema import Config
from muzero_envs.errors import InputError
from muzero_envs.settings import Section

Settings = dict[str, Any]
"""Values by dotted key, such as "search.simulations"."""

_MOST_FILE_BYTES = 2**20
_MOST_VALUES = 10_000
_MOST_LEVELS = 16


def read_file(path: Path) -> Settings:
    """A YAML file's settings."""
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, the limit for a config file.")
        # Given bytes, the YAML reader tells UTF-8 from UTF-16 and drops a byte order mark.
        contents = _load(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    if not isinstance(contents, dict | None):
        found = "a list" if isinstance(contents, list) else "one value"
        raise InputError(f"{path} must hold 'key: value' lines, not {found}.")
    return flatten(contents or {})


def read_overrides(overrides: Sequence[str]) -> Settings:
    """The settings of "key=value" strings, or of one. Later ones win."""
    settings: Settings = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = str(override).partition("=")
        if not (key and equals and text):
            raise InputError(
                f"'{override}' is not an override. Write key=value, such as env_steps=5000."
            )
        settings |= flatten({key: _load(text, f"the value in '{override[:100]}'")})
    return settings


def to_yaml(config: Config) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style = writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(config.model_dump(mode="json"), text)
    return text.getvalue()


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> Settings:
    """Nested mappings as one, with dotted keys in lower case."""
    settings: Settings = {}
    for name, value in nested.items():
        key = prefix + str(name).strip().lower()
        field = Config.model_fields.get(key)
        if value is None and field and isinstance(field.default, Section):
            continue  # The section's lines are all commented out.
        found = flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        if repeated := found.keys() & settings.keys():
            raise InputError(f"The key '{min(repeated)}' is set twice.")
        settings |= found
    return settings


def _load(text: str | bytes, name: str) -> Any:
    """Reads YAML 1.2, in which 010 is ten and 1e-3 is a number."""
    try:
        contents = YAML(typ="safe", pure=True).load(text)
        _count_values(contents, _MOST_LEVELS)
    except RecursionError:
        raise InputError(f"Cannot read {name}: it is over {_MOST_LEVELS} levels deep.") from None
    except Exception as error:  # A tag such as !!int lets its own converter's error through.
        raise InputError(f"Cannot read {name}: {' '.join(str(error).split())[:500]}") from error
    return contents


def _count_values(contents: Any, levels: int) -> int:
    """Counts each use of an alias, as a few lines of them can stand for billions of values."""
    if not isinstance(contents, dict | list | tuple):
        return 1
    if not levels:
        raise RecursionError
    count = 1
    for part in contents.values() if isinstance(contents, dict) else contents:
        count += _count_values(part, levels - 1)
        if count > _MOST_VALUES:
            raise ValueError(f"it holds over {_MOST_VALUES:,} values.")
    return count
