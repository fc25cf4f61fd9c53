"""The algorithms that a config can name: the built-in ones and users' own, in one table."""

import dataclasses
import importlib
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any

import pydantic

from muzero.config.files import Settings, flatten
from muzero.config.schema import Config
from muzero_envs.errors import InputError, nearest

_BUILT_IN = "muzero.algorithms"


@dataclasses.dataclass(frozen=True)
class Registration:
    """The arguments of one call of `register`."""

    build: Callable[..., Any]
    settings: type | None
    defaults: Settings

    @property
    def setting_names(self) -> list[str]:
        if self.settings is None:
            return []
        if issubclass(self.settings, pydantic.BaseModel):
            return list(self.settings.model_fields)
        return [field.name for field in dataclasses.fields(self.settings)]  # type: ignore[arg-type]


_registrations: dict[str, Registration] = {}


def register(
    name: str,
    build: Callable[..., Any],
    *,
    settings: type | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> None:
    """Makes `algorithm=NAME` mean your algorithm, in every command and function.

    Registering one of your own names again replaces it, as when a notebook's cell is run twice.

    Args:
        name: letters, digits, hyphens and underscores.
        build: takes (config, spec, simulator) and returns a `muzero.Algorithm`.
        settings: a dataclass or a pydantic model. Its fields become the keys `NAME.FIELD`, which
            are checked against their types, and `build` finds an instance in `config.NAME`.
        defaults: values for any keys. They apply when the algorithm is chosen, and the user's
            overrides still win.
    """
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII)):
        raise InputError(
            f"An algorithm's name is a letter, then letters, digits, - or _: {name!r}."
        )
    name = name.lower()
    if not callable(build):
        raise InputError("build must be a function of (config, spec, simulator).")
    if name == "random" or (name in registered() and hasattr(sys.modules[_BUILT_IN], name)):
        raise InputError(f"'{name}' is a built-in algorithm's name. Choose another.")
    registration = Registration(build, settings, flatten(defaults or {}))
    if settings is not None:
        _check_settings(name, registration)
    _registrations[name] = registration


def registered() -> dict[str, Registration]:
    """Every algorithm, by name."""
    importlib.import_module(_BUILT_IN)  # Not above, so that reading a run's config needs no JAX.
    return _registrations


def find_registration(name: str) -> Registration:
    if name not in registered():
        raise InputError(
            f"Unknown algorithm '{name}'. If it is your own, import the module that registers it: "
            f"on the command line, add --import MODULE. {nearest(name, _registrations)}"
        )
    return _registrations[name]


def defaults_of(name: str) -> Settings:
    """The settings that choosing an algorithm applies, for an algorithm that builds on it."""
    return dict(find_registration(name).defaults)


def imported_registration(name: str) -> Registration | None:
    """As `find_registration`, among the algorithms that are imported already."""
    return _registrations.get(name)


def _check_settings(name: str, registration: Registration) -> None:
    kind = registration.settings
    if not (
        isinstance(kind, type)
        and (dataclasses.is_dataclass(kind) or issubclass(kind, pydantic.BaseModel))
    ):
        raise InputError("settings must be a dataclass or a pydantic model: the class itself.")
    if name in Config.model_fields or hasattr(Config, name):
        raise InputError(f"A config already has '{name}', so your settings need another name.")
    if not registration.setting_names:
        raise InputError(
            f"{kind.__name__} has no fields. Give each a type, as in 'c: float = 1.0'."
        )
    if mixed := [field for field in registration.setting_names if field != field.lower()]:
        raise InputError(f"Keys are read in any letter case, so name '{mixed[0]}' in lower case.")
