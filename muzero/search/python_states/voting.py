"""Self-consistency (Wang et al., 2023): the answer that most lines of reasoning reach."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from muzero_envs.errors import InputError


class Vote(NamedTuple):
    answer: Any
    confidence: float  # Its share of the votes.


def vote(answers: Iterable[Hashable], weights: Iterable[float] | None = None) -> Vote:
    """Finds the answer with the most votes.

    Args:
        answers: one for each voter. None abstains.
        weights: one for each answer. By default each counts once.

    Returns:
        The winner and its share. Of equals, the first given wins. If all abstain, it is None.
    """
    answers = list(answers)
    weights = [1.0] * len(answers) if weights is None else list(weights)
    if len(weights) != len(answers) or not all(weight >= 0 for weight in weights):
        raise InputError("A vote needs one weight of 0 or more for each answer.")
    totals: dict[Hashable, float] = defaultdict(float)
    for answer, weight in zip(answers, weights, strict=True):
        if answer is not None and weight:
            totals[answer] += weight
    if not totals:
        return Vote(None, 0.0)
    winner = max(totals, key=totals.__getitem__)
    return Vote(winner, totals[winner] / sum(totals.values()))
