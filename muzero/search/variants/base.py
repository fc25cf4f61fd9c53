"""The base of all variants of a selection rule."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

from muzero.search.edges import Edges, Score
from muzero.search.engine.expansion import Expansion
from muzero.search.rules import Rule
from muzero.search.tree import Tree

Scorer = Callable[[Edges], Score]


@dataclass(frozen=True)
class Variant(ABC):
    """A variant changes the edges that `rule` sees, or the scores that it gives.

    Register a subclass as a pytree.
    """

    rule: Rule
    notes: ClassVar[tuple[str, ...]] = ()
    """The names of the floats that it keeps on each edge."""

    @abstractmethod
    def score(self, edges: Edges, inner: Scorer) -> Score:
        """Makes the function that scores an edge.

        Args:
            edges: one node's edges.
            inner: the wrapped rule's `at_root` or `below_root`, whichever fits the node.

        Returns:
            The function from an edge to its score.
        """

    def take_notes(self, tree: Tree, expansion: Expansion, embedding: Any) -> Tree:
        """Updates the variant's `notes` after the backup of one leaf in each tree.

        Args:
            tree: the trees so far.
            expansion: the leaves, with fields `[B, 1]`.
            embedding: their embeddings.

        Returns:
            The trees with the new notes.
        """
        return tree

    def at_root(self, edges: Edges) -> Score:
        return self.score(edges, self.rule.at_root)

    def below_root(self, edges: Edges) -> Score:
        return self.score(edges, self.rule.below_root)


def variants_of(rule: Rule) -> list[Variant]:
    """Lists the variants that wrap a rule, from the outermost in."""
    return [rule, *variants_of(rule.rule)] if isinstance(rule, Variant) else []


def notes_of(rule: Rule) -> tuple[str, ...]:
    """Lists the names of all the notes that a rule's variants keep."""
    return tuple(name for variant in variants_of(rule) for name in variant.notes)
