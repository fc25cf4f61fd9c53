"""Whose turn it is: whether a value names the player to move, and the seats that it gives."""

import enum
from typing import Any

import numpy as np

from muzero_envs.errors import InputError
from muzero_envs.places import MOVER_NAMES, VAGUE_MOVER_NAMES, Facts, Place, places_for
from muzero_envs.stepping import Step

MOVER_PLACES = places_for(MOVER_NAMES)
_RANKS = {place: rank for rank, place in enumerate(MOVER_PLACES)}
_CONVINCING_CHANGES = 16
"""A counter or a position would have shown a third value by then."""
_MOST_NAMES = 9


def name_of(value: Any) -> Any:
    """A value in a form that can be compared and hashed, or None if it cannot name a player."""
    if isinstance(value, int | str | float | enum.Enum):
        return value if value == value else None  # NaN would differ from itself on every step.
    if not (hasattr(value, "__array__") or isinstance(value, list)):
        return None
    try:
        array = np.asarray(value) if hasattr(value, "__array__") else np.array(value, object)
    except ValueError:  # Its parts differ in shape.
        return None
    names = tuple(array.ravel().tolist())
    if not names or not all(isinstance(name, int | str | float) and name == name for name in names):
        return None
    return names[0] if len(names) == 1 else names


class Candidate:
    """The evidence for whether one place names the player to move."""

    def __init__(self, place: Place, is_clear: bool, num_envs: int):
        self.place, self.is_clear = place, is_clear
        self.names: set[Any] = set()
        self.is_ruled_out = False
        self._last: list[Any] = [None] * num_envs
        self._changes = [0] * num_envs  # In each episode that is under way.
        self._earlier_changes = 0
        self._in_episode: list[set[Any]] = [set() for _ in range(num_envs)]
        self._returns = 0  # Changes to a name that the episode has had before.
        self._orders: set[tuple[Any, Any]] = set()  # Which name has followed which.

    @property
    def changes(self) -> int:
        """How often the value has changed within an episode."""
        return self._earlier_changes + sum(self._changes)

    @property
    def takes_turns(self) -> bool:
        if len(self.names) > 2 and not self.is_clear:
            return not self.is_ruled_out and self._returns >= _CONVINCING_CHANGES
        needed = 1 if self.is_clear else _CONVINCING_CHANGES
        return not self.is_ruled_out and self._earlier_changes + max(self._changes) >= needed

    def see(self, row: int, value: Any, starts: bool) -> None:
        if starts:
            self._earlier_changes += self._changes[row]
            self._last[row], self._changes[row] = None, 0
            self._in_episode[row].clear()
        if (name := name_of(value)) is None:
            return
        last, self._last[row] = self._last[row], name
        if name == last:
            self.is_ruled_out |= self.place.name in VAGUE_MOVER_NAMES
            return
        self.names.add(name)
        earlier = self._in_episode[row]
        # An opening -1 stands for nobody, unless the sides are -1 and 1.
        if last is not None and not (earlier == {-1} and name == 0):
            self._changes[row] += 1
            self._returns += name in earlier
            if len(earlier) > 1:
                self._orders.add((last, name))
        earlier.add(name)
        if len(self.names) > 2 and not self.is_clear:
            self.is_ruled_out |= not self._may_go_round()

    def _may_go_round(self) -> bool:
        """Players come round in a fixed order. A counter never returns, and a position wanders."""
        return (
            self.place.name not in VAGUE_MOVER_NAMES
            and len(self.names) <= _MOST_NAMES
            and len(dict(self._orders)) == len(self._orders)
            and (self._returns > 0 or self.changes < 2 * _CONVINCING_CHANGES)
        )


class Candidates:
    """Follows every place that might name the player to move.

    A value that stays the same through each episode belongs to a lone player.
    """

    def __init__(self, clear: list[Place], num_envs: int, only: list[Place] | None = None):
        """A change at one of the `clear` places settles it. `only` limits what is followed."""
        self._clear, self._num_envs = clear, num_envs
        self._unseen = set(MOVER_PLACES if only is None else only)
        self.open: list[Candidate] = []
        """Those that are not ruled out, the most trusted first."""

    @property
    def mover(self) -> Candidate | None:
        return next((candidate for candidate in self.open if candidate.takes_turns), None)

    def see(self, facts: list[Facts], step: Step | None = None) -> None:
        """Takes the facts after a `step`, or else after a reset."""
        if not (self.open or any(facts)):
            return
        waiting = step.waiting if step and step.endings else None
        for row, given in enumerate(facts):
            if waiting is not None and waiting[row]:
                continue
            for place in self._unseen.intersection(given):
                self._consider(place, name_of(given[place]))
            for candidate in self.open:
                candidate.see(row, given.get(candidate.place), step is None or step.starts[row])
        self.open = [candidate for candidate in self.open if not candidate.is_ruled_out]

    def _consider(self, place: Place, name: Any) -> None:
        if name is None:
            return
        self._unseen.remove(place)
        is_array = isinstance(name, tuple)
        if not (is_array and place.name in VAGUE_MOVER_NAMES):
            is_clear = place in self._clear and not is_array
            self.open.append(Candidate(place, is_clear, self._num_envs))
            self.open.sort(key=lambda found: (not found.is_clear, _RANKS[found.place]))


def ask_for_players(candidate: Candidate) -> InputError:
    if len(candidate.names) > 2:
        return _too_many(candidate.place, candidate.names)
    return InputError(
        f"{candidate.place} changes between {_listed(candidate.names)} within an episode. If it "
        "names the player to move in a game for two, set players=2. Otherwise set players=1. "
        "An environment can also declare it as metadata['players']."
    )


class OneSeat:
    """One player has every turn. Unless that was declared, `candidates` keep checking it."""

    count = 1

    def __init__(self, num_envs: int, candidates: Candidates | None):
        self._seats, self._candidates = np.zeros(num_envs, np.int32), candidates

    def start(self, facts: list[Facts]) -> np.ndarray:
        if self._candidates is not None:
            self._candidates.see(facts)
        return self._seats

    def advance(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        if self._candidates is not None:
            self._candidates.see(step.shown.facts, step)
            if mover := self._candidates.mover:
                raise ask_for_players(mover)
        return self._seats, self._seats


class TwoSeats:
    """Whoever moves first in an episode has seat 0, and the turn passes when the name changes.

    With no `place` that names the mover, the players alternate.
    """

    count = 2

    def __init__(self, num_envs: int, place: Place | None):
        self._place = place
        self._seats = np.zeros(num_envs, np.int32)
        self._last: list[Any] = [None] * num_envs
        self._names: set[Any] = set()

    def start(self, facts: list[Facts]) -> np.ndarray:
        """`[E]` the seats to move after a reset."""
        for row, given in enumerate(facts):
            self._begin(row, given)
        return self._seats.copy()

    def advance(self, step: Step) -> tuple[np.ndarray, np.ndarray]:
        """`[E]` the seats to move after a step: before any reset, and after it."""
        for row in np.flatnonzero(step.happened & ~step.terminated).tolist():
            if row in step.endings:
                name = self._name_in(step.endings[row].facts)
                # At a time limit a game may name nobody.
                self._seats[row] ^= name is None or name != self._last[row]
            elif self._place is None:
                self._seats[row] ^= 1
            elif (name := self._name_in(step.shown.facts[row])) is not None:
                self._seats[row] ^= name != self._last[row]
                self._remember(row, name)
        following = self._seats.copy()
        for row in np.flatnonzero(step.starts).tolist():
            self._begin(row, step.shown.facts[row])
        return following, self._seats.copy()

    def _begin(self, row: int, facts: Facts) -> None:
        self._seats[row] = 0
        self._remember(row, self._name_in(facts))

    def _name_in(self, facts: Facts) -> Any:
        return None if self._place is None else name_of(facts.get(self._place))

    def _remember(self, row: int, name: Any) -> None:
        self._last[row] = name
        if name is not None:
            self._names.add(name)
        if len(self._names) > 2:
            raise _too_many(self._place, self._names)


def _too_many(place: Place | None, names: set[Any]) -> InputError:
    return InputError(
        f"Games have one or two players, but {place} has named "
        f"{', '.join(sorted(map(str, names)))}. In a game for two it must name one of them from "
        "reset on. If it does not name the player to move, set players=1."
    )


def _listed(names: set[Any]) -> str:
    return " and ".join(sorted(f"{name!s:.40}" for name in names))
