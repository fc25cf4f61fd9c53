"""Looks through the first turns of play for meaning that the reading of an environment loses."""

import contextlib
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from muzero_envs.base import EnvSpec
from muzero_envs.masks import Masks, as_mask, from_list, is_mask
from muzero_envs.observations import steps_to_keep, varies
from muzero_envs.places import ALLOWING, LEGAL_NAMES
from muzero_envs.settings import Reading
from muzero_envs.spaces import Space
from muzero_envs.stepping import Stepper, layers

_TURNS = 100
_HINTS = ("mask", "forbidden", *ALLOWING)
_FEW_VALUES = 8
"""A quantity that settles or jitters takes more values than this, and may well lose digits."""
_LEAST_FRACTION, _LEAST_RANGE = 1e-5, 1e-9
"""A tenth of the two floors that standardising puts under a feature's deviation."""
_ROUNDING = 1e-13


class Watch:
    """Follows the first environment and only warns. It takes no steps of its own."""

    def __init__(self, stepper: Stepper, spec: EnvSpec, masks: Masks, reading: Reading):
        self.turns_left = _TURNS
        self._stepper, self._spec, self._masks, self._reading = stepper, spec, masks, reading
        self._attributes = [
            (layer, name)
            for layer in layers(stepper.first_env)
            for name in dir(layer)
            if _is_hinted(name) and (_is_about_moves(name) or name in LEGAL_NAMES)
        ]
        self._first_moves: dict[str, bytes] = {}
        self._named: set[str] = set()
        self._seen: dict[str, list[np.ndarray]] = {}

    def see(self, observation: Any) -> None:
        """Takes the first environment's observation on one turn."""
        self.turns_left -= 1
        if not self._masks.are_given:
            for label in set(self._unread_moves(observation)) - self._named:
                self._named.add(label)
                warnings.warn(
                    f"{label} is not read, so every action counts as legal. To mask actions, give "
                    "info['action_mask'] with 1 where allowed, after every reset and step.",
                    stacklevel=1,
                )
        if self._reading.stored is None:
            self._follow("observation", self._spec.observations, observation)

    def _unread_moves(self, observation: Any) -> Iterator[str]:
        for holder, values in (("info", self._stepper.first_info), ("observation", observation)):
            for label, name, value in _entries(holder, values):
                is_known = name in LEGAL_NAMES and label == f"{holder}[{name!r}]"
                if _is_hinted(name) and not is_known and self._moves_in(name, value):
                    yield label
        for layer, name in self._attributes:
            # Nobody asked for this attribute, so its failure must not stop anything.
            with contextlib.suppress(Exception):
                moves = self._moves_in(name, getattr(layer, name, None))
                # One that never changes is a table of the actions.
                if self._first_moves.setdefault(f"{id(layer)}.{name}", moves) != moves:
                    yield f"env.{name}"

    def _moves_in(self, name: str, value: Any) -> bytes:
        """A form to compare, which is empty unless `value` is a mask or lists some actions."""
        with contextlib.suppress(TypeError, ValueError, OverflowError):  # It may be anything.
            if is_mask(value, self._spec):
                return as_mask(value, self._spec, name).tobytes()
            listed = from_list(value, self._spec) if _is_about_moves(name) else None
            if listed is not None and 0 < listed.sum() < listed.size:
                return listed.tobytes()
        return b""

    def _follow(self, label: str, space: Space, observation: Any) -> None:
        for key, part in zip(space.keys, space.parts, strict=True):
            self._follow(f"{label}[{key!r}]", part, observation[key])
        if space.kind != "array" or space.dtype != "float32":
            return
        seen, values = self._seen.setdefault(label, []), np.array(observation)
        if len(seen) < steps_to_keep(space) and values.dtype.kind in "iuf":
            seen.append(space.arranged(values))
        if seen and not self.turns_left:
            blurred = _blurred(space, np.stack(self._seen.pop(label)), self._reading.centres)
            if blurred is not None:
                warnings.warn(
                    f"{label} holds values that differ too little for the network to tell apart, "
                    f"such as {blurred[0]!r} and {blurred[1]!r}. Shift or scale that feature in "
                    "the environment.",
                    stacklevel=1,
                )


def _blurred(space: Space, seen: np.ndarray, standardises: bool) -> list[float] | None:
    """Two values of one feature that the cast to float32 merges, or that standardising damps."""
    raw = seen.reshape(len(seen), -1)
    with np.errstate(invalid="ignore", over="ignore"):
        exact = np.sort(space.centred(seen).reshape(raw.shape).astype(float), axis=0)
        spread, size = exact[-1] - exact[0], abs(exact).max(0)
        differs = np.diff(exact, axis=0) > _ROUNDING * size
        kept = differs & (np.diff(exact.astype(np.float32), axis=0) > 0)
        is_merged = (kept.sum(0) < _FEW_VALUES) & (kept.sum(0) < 0.75 * differs.sum(0))
        is_small = spread < np.maximum(_LEAST_FRACTION * size, _LEAST_RANGE)
        is_damped = standardises & is_small & varies(raw) & (spread > _ROUNDING)
        is_damped &= (differs.sum(0) < _FEW_VALUES) | is_small.all()
    for feature in np.flatnonzero(is_merged | is_damped):
        row = (differs & ~kept if is_merged[feature] else differs)[:, feature].argmax()
        return np.sort(raw[:, feature])[row : row + 2].tolist()
    return None


def _entries(label: str, values: Any, depth: int = 3) -> Iterator[tuple[str, str, Any]]:
    """The label, key and value of each entry in nested dictionaries."""
    if isinstance(values, Mapping) and depth:
        for key, value in values.items():
            yield f"{label}[{key!r}]", str(key), value
            yield from _entries(f"{label}[{key!r}]", value, depth - 1)


def _is_hinted(name: str) -> bool:
    return any(hint in name.lower() for hint in _HINTS)


def _is_about_moves(name: str) -> bool:
    return "action" in name.lower() or "move" in name.lower()
