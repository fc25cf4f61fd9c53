"""Builds a `Config` in layers: defaults, the environment family's defaults, a file, overrides."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic
import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

import muzero_configs
from muzero.config.schema import Config
from muzero_envs.base import EnvSpec
from muzero_envs.catalogue import (
    BOARD_GAMES,
    GYMNASIUM_BOARDS,
    LONGEST_GAME,
    MINATAR_GAMES,
    PGX_GAMES,
    REFUSED_GAMES,
    board_game_of,
    is_atari_id,
    is_pettingzoo_id,
)
from muzero_envs.errors import InputError, nearest
from muzero_envs.settings import Section

Target = str | os.PathLike[str] | Config | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]
Settings = dict[str, Any]
"""Values by dotted key, such as "search.simulations"."""

MOST_LISTED_ACTIONS = 5000
"""Beyond this the default is to sample them. Chess has 4,672."""
_MOST_FILE_BYTES = 2**20
_YAML_ERRORS = (yaml.YAMLError, OmegaConfBaseException)


def make_config(target: Target, *overrides: Overrides) -> Config:
    """The config for a preset's name, a YAML file, an environment id, a mapping or a `Config`.

    Each of `overrides` is a "key=value" string, a list of them, or a mapping with dotted or nested
    keys. Later ones win.
    """
    settings = _read_target(target)
    changes: Settings = {}
    for layer in overrides:
        changes |= flatten(layer) if isinstance(layer, Mapping) else _parse(layer)
    env = changes.get("env") or settings.get("env")  # A factory keeps the target's defaults.
    if is_file(target) and "env" not in changes and ":" in str(env):
        raise InputError(
            f"{target} names the environment '{env}', which would import a module, and a file "
            f"never runs code. If you trust it, add env={env} to the command."
        )
    # An algorithm's own defaults lie just under the layer that names it, and leave with its name.
    named, renamed = (_algorithm_defaults(layer.get("algorithm")) for layer in (settings, changes))
    if named and (renamed or "algorithm" not in changes):
        settings = named | settings
    else:
        settings = {key: value for key, value in settings.items() if key not in named} | renamed
    return validate(_family_defaults(str(env)) | settings | changes)


def for_spec(config: Config, spec: EnvSpec) -> Config:
    """`config` over the defaults for what an environment turned out to be."""
    space, defaults = spec.observations, {}
    if spec.num_players == 2:
        defaults = _read_defaults("two_players")
    elif len(space.encoded_shape) == 3 or space.image_shapes:
        defaults = _read_defaults("images")
    if spec.vectors is not None or spec.num_actions > MOST_LISTED_ACTIONS:
        defaults |= _read_defaults("sampled")
    if config.algorithm == "stochastic_muzero":
        defaults |= _read_defaults("stochastic")
    return validate(defaults | _read_target(config)) if defaults else config


def user_path(path: str | os.PathLike[str]) -> Path:
    """With ~ expanded. Unlike `Path.expanduser`, this leaves ~name alone if no such user exists."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def is_file(target: Target) -> bool:
    if isinstance(target, str):
        return target.lower().endswith((".yaml", ".yml"))
    return isinstance(target, os.PathLike)


def read_file(path: Path) -> Settings:
    """A YAML file's settings. Interpolations such as ${oc.env:HOME} stay text."""
    try:
        if path.stat().st_size > _MOST_FILE_BYTES:
            raise InputError(f"{path} is larger than 1 MiB, the limit for a config file.")
        # Given bytes, the YAML reader tells UTF-8 from UTF-16 and drops a byte order mark.
        loaded = OmegaConf.load(io.BytesIO(path.read_bytes()))
        contents = OmegaConf.to_container(loaded, resolve=False)
    except (OSError, *_YAML_ERRORS) as error:
        raise InputError(f"Cannot read {path}: {' '.join(str(error).split())}") from error
    if not isinstance(contents, dict):
        raise InputError(f"{path} must hold 'key: value' lines, not a list.")
    return flatten(contents)


def to_yaml(config: Config) -> str:
    return OmegaConf.to_yaml(config.model_dump())


def validate(settings: Settings) -> Config:
    keys = list(setting_keys())
    nested: dict[str, Any] = {}
    for key, value in settings.items():
        if key not in keys:
            raise InputError(f"Unknown key '{key}'. {_nearest_key(key, keys)}")
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    try:
        return Config.model_validate(nested)
    except pydantic.ValidationError as error:
        raise InputError("\n".join(map(_explain, error.errors()))) from None


def setting_keys(section: type[Section] = Config, prefix: str = "") -> Iterator[str]:
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from setting_keys(type(field.default), f"{prefix}{name}.")
        else:
            yield prefix + name


def _read_target(target: Target) -> Settings:
    if isinstance(target, Config):
        return flatten(target.model_dump(exclude_unset=True))
    if isinstance(target, Mapping):
        return flatten(target)
    if is_file(target):
        return read_file(user_path(target))
    name, presets = str(target), muzero_configs.presets()
    if name.lower() in presets:
        return read_file(presets[name.lower()])

    import gymnasium

    ids = [*PGX_GAMES, *GYMNASIUM_BOARDS, *gymnasium.registry]
    is_known = name in ids or name in REFUSED_GAMES
    if not (is_known or ":" in name or is_pettingzoo_id(name) or is_atari_id(name)):
        choices = [*ids, *presets]
        raise InputError(
            f"'{name}' is not a preset, a YAML file or an environment. {nearest(name, choices)} "
            f"If a module of yours registers it, name it as module:{name}."
        )
    return {"env": name}


def _family_defaults(env: str) -> Settings:
    env = board_game_of(env) or env
    if is_atari_id(env):
        return _read_defaults("atari")
    if env in MINATAR_GAMES:
        return _read_defaults("minatar")
    if env not in BOARD_GAMES and not is_pettingzoo_id(env):
        return {}
    # Looking as far ahead as a game can last makes each value target the game's outcome.
    to_the_end = {"targets.n": LONGEST_GAME[env]} if env in BOARD_GAMES else {}
    return _read_defaults("two_players") | _read_defaults("board") | to_the_end


def _algorithm_defaults(algorithm: Any) -> Settings:
    is_efficient = str(algorithm).lower().endswith("efficientzero")
    return _read_defaults("efficientzero") if is_efficient else {}


def _read_defaults(family: str) -> Settings:
    return read_file(muzero_configs.FOLDER / "defaults" / f"{family}.yaml")


def _parse(overrides: Sequence[str]) -> Settings:
    settings: Settings = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        key, equals, text = str(override).partition("=")
        if not (key and equals and text):
            raise InputError(
                f"'{override}' is not an override. Write key=value, such as env_steps=5000."
            )
        try:
            parsed: Any = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={text}"]))
        except _YAML_ERRORS as error:
            raise InputError(f"Cannot read the value in '{override}'.") from error
        settings |= flatten({key: parsed["value"]})
    return settings


def flatten(nested: Mapping[Any, Any], prefix: str = "") -> Settings:
    settings: Settings = {}
    for name, value in nested.items():
        key = prefix + str(name).strip().lower()
        is_section = key in Config.model_fields and key not in setting_keys()
        if value is None and is_section:  # Its lines are all commented out.
            continue
        found = flatten(value, f"{key}.") if isinstance(value, Mapping) else {key: value}
        if repeated := found.keys() & settings.keys():
            raise InputError(f"The key '{min(repeated)}' is set twice.")
        settings |= found
    return settings


def _nearest_key(key: str, keys: list[str]) -> str:
    same_name = [full for full in keys if full.rpartition(".")[2] == key.rpartition(".")[2]]
    inside = [full for full in keys if full.startswith(f"{key}.")]
    return nearest(key, same_name or inside or keys)


def _explain(problem: Any) -> str:
    key = ".".join(map(str, problem["loc"]))
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    shown = key if isinstance(problem["input"], dict) else f"{key}={problem['input']!r}"
    return f"Invalid {shown}: {reason}."
