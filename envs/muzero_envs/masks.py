"""The legal moves, from the forms and places in which environments give them."""

import warnings
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from muzero_envs.actions import VectorActions
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError
from muzero_envs.places import LAST_RESORT_NAMES, LIST_NAMES, MASK_NAMES, Facts, Place, places_for

LEGAL_PLACES = sorted(
    places_for(MASK_NAMES) + places_for(LIST_NAMES), key=lambda at: at.name in LAST_RESORT_NAMES
)
"""The most trusted first."""
_RANKS = {place: rank for rank, place in enumerate(LEGAL_PLACES)}


class Masks:
    """Reads each environment's legal moves from the most trusted place that holds them."""

    def __init__(self, spec: EnvSpec):
        """An action with several parts is masked only if `spec.num_actions` has room for it."""
        self._spec = spec
        self._readable: dict[Place, bool] = {}
        self._is_list: dict[Place, bool] = {}  # For `LIST_NAMES`, once a value has shown it.
        self._doubted: set[Place] = set()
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

    @property
    def are_given(self) -> bool:
        """Whether legal moves have been read from any place."""
        return self._given is not None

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
        if may_list and spec.vectors is None and self._is_list.get(place, True):
            listed = from_list(value, spec)
            if listed is not None and (place in self._is_list or self._lists(place, value)):
                return listed
            if not is_mask(value, spec):
                raise InputError(f"{place} is neither a list of actions nor a mask: {value!r:.80}.")
            self._is_list[place] = False
        return as_mask(value, spec, place)

    def _lists(self, place: Place, value: Any) -> bool:
        """Whether numbers that could all be actions are, while they might also be flags."""
        actions, could_mask = list(value), is_mask(value, self._spec)
        if set(actions) <= {0, 1} and len(actions) > len(set(actions)):
            return len(actions) == 2 and not could_mask
        if not could_mask:
            self._is_list[place] = True
        elif actions == [1, 0] and place not in self._doubted:
            # A list of both actions would hardly come in this order.
            self._doubted.add(place)
            warnings.warn(
                f"{place} holds [1, 0], which may be a mask but is read as a list of both actions. "
                "Give a mask as booleans, or under the name action_mask.",
                stacklevel=1,
            )
        return True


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


def from_list(value: Any, spec: EnvSpec) -> np.ndarray | None:
    """The mask for a collection of actions, or None if `value` is not one."""
    if not isinstance(value, Collection) or getattr(value, "ndim", 1) != 1:
        return None
    actions = np.asarray(value).tolist() if hasattr(value, "ndim") else list(value)
    if not all(type(action) is int or isinstance(action, np.integer) for action in actions):
        return None
    index = np.array(actions, np.int64) - spec.first_action
    if ((index < 0) | (index >= spec.num_actions)).any():
        return None
    mask = np.zeros(spec.num_actions, bool)
    mask[index] = True
    return mask


def is_mask(value: Any, spec: EnvSpec) -> bool:
    try:
        return as_mask(value, spec, "").size > 1
    except InputError:
        return False
