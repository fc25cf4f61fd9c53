"""What a variant provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from muzero.search.edges import Edges, Score
from muzero.search.growth import Growth
from muzero.search.rules import Rule
from muzero.search.tree import Tree

Scorer = Callable[[Edges], Score]


@dataclass(frozen=True)
class Variant(ABC):
    """Changes the edges that `rule` sees, or the scores that it gives. Register it as a pytree."""

    rule: Rule
    notes: ClassVar[tuple[str, ...]] = ()
    """The names of the floats that it keeps on each edge."""

    @abstractmethod
    def score(self, edges: Edges, inner: Scorer) -> Score:
        """`inner` is the wrapped rule, at the root or below it."""

    def take_notes(self, tree: Tree, growth: Growth, embedding: Any) -> Tree:
        """Called after the backup of one leaf in each tree, so with fields `[B, 1]`."""
        return tree

    def at_root(self, edges: Edges) -> Score:
        return self.score(edges, self.rule.at_root)

    def below_root(self, edges: Edges) -> Score:
        return self.score(edges, self.rule.below_root)


def variants_of(rule: Rule) -> list[Variant]:
    return [rule, *variants_of(rule.rule)] if isinstance(rule, Variant) else []


def notes_of(rule: Rule) -> tuple[str, ...]:
    return tuple(name for variant in variants_of(rule) for name in variant.notes)
