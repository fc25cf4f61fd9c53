"""From dotted keys to a checked `Config`, with a message that names each bad key or value."""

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
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in keys:
            raise InputError(f"Unknown key '{key}'. {_nearest_key(key, keys)}")
        section, _, field = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[field] = value

    values = {} if name in Config.model_fields else nested.pop(name, {})
    config = _checked(Config, nested)
    if registration is not None and registration.settings is not None:
        return config.model_copy(update={name: _checked(registration.settings, values, name)})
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
