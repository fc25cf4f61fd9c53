"""Builds a `Config` in layers: the environment's defaults, the algorithm's, a file, overrides."""

import functools
import math
import os
from collections.abc import Mapping, Sequence, Set
from typing import Any

import muzero_configs
from muzero.config.families import defaults_for_id, defaults_for_spec, family_of
from muzero.config.files import Settings, flatten, read_file, read_overrides
from muzero.config.registry import registered
from muzero.config.schema import Config, NetworkConfig, Origin
from muzero.config.validation import algorithm_name, validate
from muzero.locations import locate
from muzero_envs.base import EnvSpec
from muzero_envs.catalogue import (
    GYMNASIUM_BOARDS,
    PGX_GAMES,
    REFUSED_GAMES,
    is_atari_id,
    is_pettingzoo_id,
)
from muzero_envs.errors import InputError, nearest

Target = str | os.PathLike[str] | Config | Mapping[str, Any]
Overrides = Sequence[str] | Mapping[str, Any]


def make_config(target: Target, *overrides: Overrides) -> Config:
    """Builds a checked config. docs/configuration.md gives the order of the layers.

    Args:
        target: a preset's name, a YAML file, an environment id, a mapping or a `Config`.
        overrides: each is a "key=value" string, a list of them, or a mapping with dotted or nested
            keys. Later ones win.
    """
    settings, origin = _read_target(target)
    changes: Settings = {}
    for layer in overrides:
        changes |= flatten(layer) if isinstance(layer, Mapping) else read_overrides(layer)
    if is_file(target) and "env" not in changes and ":" in str(env := settings.get("env")):
        raise InputError(
            f"{target} names the environment '{env}', which would import a module, and a file "
            f"never runs code. If you trust it, add env={env} to the command."
        )
    family = defaults_for_id(_env_of(changes) or _env_of(settings))  # A factory keeps the target's.
    if str(changes.get("search.backend")).lower() == "mctx":
        settings.pop("search.halving", None)  # mctx has only one order of visits.
    if family_of(_env_of(settings | changes)) != family_of(_env_of(settings)):
        settings = _without_limits(settings, origin.inherited)
        family = family if changes["env"] else _without_limits(family, set(family))
    chosen = _with_algorithm_defaults(settings, changes, origin.written)
    merged = _without_other_sections(family | chosen | changes)
    unchanged = _same(chosen, settings)
    inherited = ((family.keys() - chosen) | (origin.inherited & unchanged)) - changes.keys()
    config = validate(merged)
    preset = {key: chosen[key] for key in origin.inherited & unchanged}
    if _returns_outgrow(config, family | preset if "network.max_return" in preset else family):
        # Stated, and not left out, so that no family's limit returns if this config is read again.
        dropped = merged.keys() - _without_limits(merged, inherited - {"reward_clip"})
        config = validate(merged | {key: _plain_defaults()[key] for key in dropped})
    typed, written = (
        (keys & unchanged) | changes.keys() for keys in (origin.typed, origin.written)
    )
    return config.with_origin(Origin(frozenset(typed), frozenset(written), frozenset(inherited)))


def for_spec(config: Config, spec: EnvSpec) -> Config:
    """Adds the defaults for what the environment turned out to be, beneath `config`'s settings."""
    settings, origin = _read_target(config)
    return validate(defaults_for_spec(spec) | settings).with_origin(origin)


def is_file(target: Target) -> bool:
    if isinstance(target, str):
        return target.lower().endswith((".yaml", ".yml"))
    return isinstance(target, os.PathLike)


def _read_target(target: Target) -> tuple[Settings, Origin]:
    if isinstance(target, Config):
        settings = flatten(target.model_dump(exclude_unset=True))
        return settings, target.origin or _written_by_the_user(settings)
    if isinstance(target, Mapping):
        return flatten(target), _written_by_the_user(flatten(target))
    if is_file(target):
        settings = read_file(path := locate(target))
        if (path.parent / "run.json").exists():  # A run's own config serves as a preset does.
            return settings, Origin(inherited=frozenset(settings))
        return settings, _written_by_the_user(settings)
    name, presets = str(target), muzero_configs.presets()
    if name.lower() in presets:
        settings = read_file(presets[name.lower()])
        return settings, Origin(inherited=frozenset(settings))

    import gymnasium

    ids = [*PGX_GAMES, *GYMNASIUM_BOARDS, *gymnasium.registry]
    is_known = name in ids or name in REFUSED_GAMES
    if not (is_known or ":" in name or is_pettingzoo_id(name) or is_atari_id(name)):
        choices = [*ids, *presets]
        raise InputError(
            f"'{name}' is not a preset, a YAML file or an environment. {nearest(name, choices)} "
            f"If a module of yours registers it, name it as module:{name}."
        )
    return {"env": name}, Origin()


def _written_by_the_user(settings: Settings) -> Origin:
    """A file may list every key, so only those that differ from the plain defaults count."""
    plain = _plain_defaults()
    typed = {key for key, value in settings.items() if (value or None) != (plain.get(key) or None)}
    return Origin(frozenset(typed), frozenset(settings))


def _with_algorithm_defaults(settings: Settings, changes: Settings, written: Set[str]) -> Settings:
    """The target's settings, with the defaults of the algorithm that will run.

    Naming another algorithm than the target's takes the first one's defaults and search out of the
    target, and puts the new one's defaults over it. Those that the two share stay as they were,
    and so does any value of the user's that is neither algorithm's default.
    """
    names = algorithm_name(settings), algorithm_name(settings | changes)
    old, new = (registered()[name].defaults if name in registered() else {} for name in names)
    replaced = (old | new).keys() - _same(old, new)
    replaced -= written - _same(settings, _plain_defaults() | old)
    if "algorithm" in changes:
        replaced.add("search.rule")
    return new | {key: value for key, value in settings.items() if key not in replaced}


@functools.cache
def _plain_defaults() -> Settings:
    return flatten(Config().model_dump())


def _without_other_sections(settings: Settings) -> Settings:
    """Leaves out other algorithms' own keys, so that one command line can serve several."""
    others = tuple(
        f"{name}."
        for name, registration in registered().items()
        if registration.settings and name != algorithm_name(settings)
    )
    return {key: value for key, value in settings.items() if not key.startswith(others)}


def _without_limits(settings: Settings, inherited: Set[str]) -> Settings:
    """Leaves out the `inherited` keys that are sized for one task's rewards."""
    limits = {"reward_clip", "network.max_return"} & inherited
    are_coarse = settings.get("network.bins", math.inf) < NetworkConfig().bins
    if are_coarse or ("network.max_return" in limits and settings.get("network.max_return")):
        limits |= {"network.bins"} & inherited
    return {key: value for key, value in settings.items() if key not in limits}


def _returns_outgrow(config: Config, preset: Settings) -> bool:
    """Whether returns may be larger than those that the preset's bins were sized for."""
    clips_later = (config.reward_clip or math.inf) > (preset.get("reward_clip") or math.inf)
    return clips_later or config.discount > (preset.get("discount") or 1)


def _same(first: Settings, second: Settings) -> set[str]:
    return {key for key in first.keys() & second.keys() if first[key] == second[key]}


def _env_of(settings: Settings) -> str | None:
    return None if settings.get("env") is None else str(settings["env"])
