"""From dotted keys to a checked `Config`, with a message that names each bad key or value."""

import functools
from collections.abc import Iterator
from typing import Any

import pydantic

from muzero.config.files import Settings
from muzero.config.registry import imported_registration
from muzero.config.schema import Config
from muzero_envs.errors import InputError, nearest
from muzero_envs.settings import Section


def validate(settings: Settings) -> Config:
    """Checks every key and value, and gives each key that `settings` lacks its plain default.

    The keys `NAME.*` belong to the algorithm NAME. If its module is not imported they are kept as
    they are, so that its runs can still be read and plotted.
    """
    name = algorithm_name(settings)
    registration = imported_registration(name)
    keys = list(setting_keys())
    if registration is None:
        keys += [key for key in settings if key.startswith(f"{name}.")]
    else:
        keys += [f"{name}.{field}" for field in registration.setting_names]
    mappings = tuple(f"{key}." for key in keys if key.startswith(f"{name}."))
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in keys and not key.startswith(mappings):
            raise InputError(f"Unknown key '{key}'. {_nearest_key(key, keys)}")
        *sections, field = key.split(".")
        functools.reduce(lambda inner, part: inner.setdefault(part, {}), sections, nested)[
            field
        ] = value

    values = {} if name in Config.model_fields else nested.pop(name, {})
    config = _checked(Config, nested)
    if registration is not None and registration.settings is not None:
        return config.model_copy(update={name: _own_settings(registration.settings, values, name)})
    return config.model_copy(update={name: values}) if values else config


def algorithm_name(settings: Settings) -> str:
    return str(settings.get("algorithm", Config.model_fields["algorithm"].default)).lower()


def setting_keys(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    """The dotted keys that every algorithm has."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from setting_keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name


def _own_settings(kind: type, values: dict[str, Any], name: str) -> Any:
    """Checks an algorithm's own keys as strictly as ours, and that a run can store them."""
    settings = _checked(kind, values, name)
    for field, given in values.items():
        value = getattr(settings, field)
        if (isinstance(given, bool) and not isinstance(value, bool)) or value != value:
            raise InputError(f"Invalid {name}.{field}={given!r}: expected a number.")
    try:
        pydantic.TypeAdapter(kind).dump_json(settings)
    except ValueError as error:
        raise InputError(
            f"{name}'s settings must be plain data, which a file can hold: {error}"
        ) from None
    return settings


def _checked(kind: type, values: dict[str, Any], *section: str) -> Any:
    try:
        return pydantic.TypeAdapter(kind).validate_python(values)
    except pydantic.ValidationError as error:
        lines = (_explain(problem, section) for problem in error.errors())
        raise InputError("\n".join(lines)) from None


def _nearest_key(key: str, keys: list[str]) -> str:
    same_name = [full for full in keys if full.rpartition(".")[2] == key.rpartition(".")[2]]
    inside = [full for full in keys if full.startswith(f"{key}.")]
    return nearest(key, same_name or inside or keys)


def _explain(problem: Any, section: tuple[str, ...]) -> str:
    key = ".".join(map(str, (*section, *problem["loc"])))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    shown = key if isinstance(problem["input"], dict) else f"{key}={problem['input']!r}"
    return f"Invalid {shown}: {reason}."
