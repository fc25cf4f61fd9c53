"""A problem in plain Python, whose functions are called in batches and only when needed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from muzero_envs.errors import InputError


@dataclass(eq=False)
class Entry:
    """One state, and what the user's functions have said about it."""

    state: Any
    score: float
    is_final: bool
    proposals: list[Any] = field(default_factory=list)
    has_all_proposals: bool = False


@dataclass
class Problem:
    """A problem holds the user's functions and counts their calls. `StateSearch` has the fields."""

    propose: Callable[[list[Any]], Iterable[Iterable[Any]]]
    score: Callable[[list[Any]], Any]
    is_final: Callable[[Any], bool]
    sampled: bool
    max_children: int
    proposed: int = 0
    scored: int = 0

    def entries(self, states: list[Any]) -> list[Entry]:
        """Scores states in one call, and checks the answer."""
        if not states:
            return []
        answer = self.score(states)
        self.scored += len(states)
        try:
            scores = np.array([float(score) for score in answer])
        except (TypeError, ValueError) as error:
            raise InputError(f"score must return one number for each state: {error}") from error
        if len(scores) != len(states):
            raise InputError(f"score returned {len(scores)} numbers for {len(states)} states.")
        if (is_wild := ~(abs(scores) < 1e30)).any():
            raise InputError(
                f"score gave {scores[is_wild][0]} for {states[is_wild.argmax()]!r:.200}. "
                "Scores must be finite, and below 1e30 in size."
            )
        pairs = zip(states, scores.tolist(), strict=True)
        return [Entry(state, score, bool(self.is_final(state))) for state, score in pairs]

    def fetch(self, wanted: Sequence[tuple[Entry, int]]) -> None:
        """Calls `propose` once, on each entry that lacks a proposal at the place that is wanted."""
        asked = [e for e, place in wanted if place >= len(e.proposals) and not e.has_all_proposals]
        asked = asked if self.sampled else list(dict.fromkeys(asked))
        if not asked:
            return
        answer = self.propose([entry.state for entry in asked])
        self.proposed += len(asked)
        lists = list(answer) if isinstance(answer, Iterable) else []
        are_lists = all(isinstance(x, Iterable) and not isinstance(x, str | bytes) for x in lists)
        if len(lists) != len(asked) or not are_lists:
            raise InputError(
                f"propose must return one list of next states for each of its {len(asked)} states."
            )
        proposals = [list(states) for states in lists]
        if not self.sampled and (most := max(map(len, proposals))) > self.max_children:
            raise InputError(
                f"propose gave {most} next states, and max_children is {self.max_children}."
            )
        for entry, states in zip(asked, proposals, strict=True):
            entry.proposals += states
            entry.has_all_proposals |= not (self.sampled and states)
