"""The legal moves, from the forms and places in which environments give them."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from muzero_envs.actions import VectorActions
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError
from muzero_envs.places import LEGAL_NAMES, LIST_NAMES, MASK_NAMES, Facts, Place, places_for

_RANKS = {place: rank for rank, place in enumerate(places_for(MASK_NAMES) + places_for(LIST_NAMES))}
_HINTS = ("mask", "legal", "valid", "forbidden", "allowed")


class Masks:
    """Reads each environment's legal moves from the most trusted place that holds them."""

    def __init__(self, spec: EnvSpec):
        """An action with several parts is masked only if `spec.num_actions` has room for it."""
        self._spec = spec
        self._readable: dict[Place, bool] = {}
        self._flagged: set[Place] = set()  # Those of `LIST_NAMES` that turned out to be masks.
        self._given: Place | None = None
        self._has_warned = False

    def read(self, facts: list[Facts], waiting: np.ndarray | None = None) -> np.ndarray:
        """`[E, A]` true where allowed. No move is made where `waiting`, so no mask is read."""
        legal = np.ones((len(facts), self._spec.num_actions), bool)
        if self._given is None and not any(facts):
            return legal
        has_gap = False
        skipped = () if waiting is None else set(np.flatnonzero(waiting).tolist())
        for row, given in enumerate(facts):
            if row in skipped:
                continue
            if place := self.place_in(given):
                legal[row], self._given = self._mask_of(place, given[place]), place
            else:
                has_gap = True
        if has_gap and self._given and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"{self._given} is missing on some turns, and every action then counts as legal. "
                "Give it after every reset and step.",
                stacklevel=1,
            )
        return legal

    def place_in(self, facts: Facts) -> Place | None:
        """Where one environment gives its legal moves, if it does."""
        places = [place for place, value in facts.items() if place in _RANKS and value is not None]
        for place in sorted(places, key=_RANKS.__getitem__) if places[1:] else places:
            if place not in self._readable:
                self._readable[place] = self._can_read(place, facts[place])
            if self._readable[place]:
                return place
        return None

    def warn_of_unread(self, holder: str, values: Mapping[Any, Any]) -> None:
        """Names a key that looks like a mask, but whose name leaves its meaning open."""
        for key in values:
            is_hinted = key not in LEGAL_NAMES and any(hint in str(key).lower() for hint in _HINTS)
            if is_hinted and _is_mask(values[key], self._spec):
                warnings.warn(
                    f"{holder}[{key!r}] is not read, so every action counts as legal. To mask "
                    "actions, give an action_mask with 1 where allowed.",
                    stacklevel=1,
                )

    def _can_read(self, place: Place, value: Any) -> bool:
        vectors = self._spec.vectors
        if vectors is not None and not self._spec.has_masked_parts:
            if place.name != "action_mask":
                return False
            if vectors.kind == "real":
                raise InputError("An action_mask needs discrete actions, and these are a Box.")
            raise InputError(f"For actions with several parts, reset must give {place} too.")
        if place.name in MASK_NAMES:
            return True
        try:
            self._mask_of(place, value)
        except InputError as error:
            if isinstance(value, Collection) and getattr(value, "shape", None) != ():
                warnings.warn(f"{error} It is ignored.", stacklevel=1)
            return False
        return True

    def _mask_of(self, place: Place, value: Any) -> np.ndarray:
        spec = self._spec
        may_list = place.name in LIST_NAMES and place.holder != "observation"
        if may_list and spec.vectors is None and place not in self._flagged:
            if (listed := _from_list(value, spec)) is not None:
                return listed
            if not _is_mask(value, spec):
                raise InputError(f"{place} is neither a list of actions nor a mask: {value!r:.80}.")
            self._flagged.add(place)
        return as_mask(value, spec, place)


def as_mask(value: Any, spec: EnvSpec, name: object) -> np.ndarray:
    """`[A]` true where allowed, from flags in the environment's form. `name` is for messages.

    An action with several parts takes a mask for each part, or those masks joined end to end.
    """
    if spec.vectors is None or not spec.has_masked_parts:
        mask = _flags(value, name)
        if mask.size != spec.num_actions or mask.squeeze().ndim > 1:
            raise InputError(f"{name} has shape {mask.shape}, not ({spec.num_actions},).")
        return mask.reshape(-1)
    sizes, exists = spec.vectors.sizes, spec.vectors.choices
    pieces = [_flags(piece, name) for piece in _pieces(value, spec.vectors)]
    lengths, joined = tuple(piece.size for piece in pieces), np.concatenate(pieces, axis=None)
    if joined.size == sum(sizes) and (len(lengths) != len(sizes) or lengths == sizes):
        mask = np.zeros(spec.num_actions, bool)
        mask[exists] = joined
        return mask
    if pieces[0].shape == exists.shape and len(pieces) == 1 and not joined[~exists].any():
        return joined  # It is laid out as `Turn.legal` already.
    raise InputError(
        f"{name} must have a flag for each choice of each part: masks of lengths {sizes}, or one "
        f"of length {sum(sizes)}. It has {joined.size}."
    )


def _flags(value: Any, name: object) -> np.ndarray:
    try:
        given = np.asarray(value)
    except ValueError:  # Its rows differ in length.
        given = np.asarray(None)
    if given.dtype == bool:
        return given
    mask = given == 1
    if np.count_nonzero(given != mask):
        raise InputError(
            f"{name} must hold 1 where an action is allowed and 0 where it is not, but it holds "
            f"{given[given != mask].tolist()[0]!r}."
        )
    return mask


def _pieces(value: Any, vectors: VectorActions) -> Iterator[Any]:
    """The masks inside a tuple or dict of them, in the order of the action's parts."""
    if isinstance(value, Mapping) and all(key in value for key in vectors.keys) and vectors.keys:
        for key, part in zip(vectors.keys, vectors.parts, strict=True):
            yield from _pieces(value[key], part)
    elif isinstance(value, tuple | list) and value and isinstance(value[0], Collection):
        parts = vectors.parts if len(vectors.parts) == len(value) else (vectors,) * len(value)
        for piece, part in zip(value, parts, strict=True):
            yield from [piece] if isinstance(piece, str) else _pieces(piece, part)
    else:
        yield value


def _from_list(value: Any, spec: EnvSpec) -> np.ndarray | None:
    """The mask for a collection of different actions, or None if `value` is not one."""
    if not isinstance(value, Collection) or getattr(value, "ndim", 1) != 1:
        return None
    actions = np.asarray(value).tolist() if hasattr(value, "ndim") else list(value)
    if not all(type(action) is int or isinstance(action, np.integer) for action in actions):
        return None
    index = np.array(actions, np.int64) - spec.first_action
    mask = np.zeros(spec.num_actions, bool)
    mask[index[(index >= 0) & (index < spec.num_actions)]] = True
    return mask if mask.sum() == len(actions) else None


def _is_mask(value: Any, spec: EnvSpec) -> bool:
    try:
        return as_mask(value, spec, "").size > 1
    except InputError:
        return False
