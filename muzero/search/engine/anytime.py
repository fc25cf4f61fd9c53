"""A search that can be continued, stopped at a deadline, and kept after a move."""

import functools
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import jax
import numpy as np
from jax import Array

from muzero.memory import bytes_of, device_memory, host_memory
from muzero.search.engine.recycling import recycle
from muzero.search.tree import ROOT, Node, Tree
from muzero_envs.errors import InputError

MOST_NODES = 10**7
MOST_VISITS = 2**24
"""Where a float32 stops counting."""
_LONGEST_CALL_SECONDS = 0.1  # So that Ctrl-C is heard.


class Anytime(ABC):
    """An anytime search grows trees of one root. When they are full, it recycles half of each."""

    is_solved = False
    """Whether the root's value is proven. `run` then does nothing."""
    _most_rounds = MOST_VISITS  # In one call of `_grow`.

    def __init__(self, tree: Tree, width: int):
        """Starts from `tree`. In each round, `width` simulations run together in each tree."""
        self._tree, self._width = tree, width
        self._size = 1  # The places in use, in the fullest tree.
        self._visits = 0
        self._round_seconds, self._recycling_seconds = math.inf, 0.0

    @abstractmethod
    def _grow(self, done: int, count: int) -> int:
        """Tries `count` simulations in each tree, whose nodes go after node `done`, and waits.

        Returns the visits that the root's children now have, in the first tree.
        """

    def run(
        self,
        simulations: int | None = None,
        *,
        seconds: float | None = None,
        until: Callable[[], bool] | None = None,
    ) -> Self:
        """Searches on, up to the first of the limits that are given.

        Args:
            simulations: how many more, shared between the trees.
            seconds: a deadline. At least one round of simulations is run.
            until: asked before each round. The search stops when it returns True.

        Returns:
            This search, so that calls can be chained.
        """
        _check_limits(simulations, seconds, until)
        deadline = time.perf_counter() + (math.inf if seconds is None else seconds)
        wanted = MOST_VISITS if simulations is None else -(-simulations // len(self._tree.records))
        first, goal = self._visits, min(self._visits + wanted, MOST_VISITS - 1)
        while self._visits < goal and not self.is_solved and not (until and until()):
            is_full = self._room() == 0
            left = deadline - time.perf_counter() - is_full * self._recycling_seconds
            if left < self._round_seconds / 2 and self._visits > first:
                break
            if is_full:
                self._recycle()
            # Half of what is left, so that a slower stretch still ends in time.
            rounds = 1 if until else min(left / 2, _LONGEST_CALL_SECONDS) // self._round_seconds
            rounds = min(int(max(rounds, 1)), self._room(), self._most_rounds)
            self._grow_and_time(min(rounds * self._width, goal - self._visits))
        return self

    def _grow_and_time(self, count: int) -> None:
        started, rounds = time.perf_counter(), -(-count // self._width)
        # The places are taken first, so that Ctrl-C can waste some but never have them used twice.
        done, self._size = self._size - 1, self._size + rounds * self._width
        self._visits = self._grow(done, count)
        self._round_seconds = (time.perf_counter() - started) / rounds

    def _room(self) -> int:
        """Returns how many more rounds fit in the trees."""
        return (self._tree.records.shape[1] - self._size) // self._width

    def _recycle(self, action: int | None = None) -> None:
        """Keeps half of `max_nodes`, under the root or under its child by `action`."""
        started = time.perf_counter()
        self._tree, size, visits = _recycled(self._tree, np.int32(-1 if action is None else action))
        self._size, self._visits = int(size), int(visits)
        self._recycling_seconds = time.perf_counter() - started


def check_max_nodes(max_nodes: int, num_actions: int, width: int) -> None:
    """Raises `InputError` if half of `max_nodes` could not hold a root's children and a round."""
    least = 2 * (num_actions + width + 1)
    if not (isinstance(max_nodes, int | np.integer) and least <= max_nodes <= MOST_NODES):
        raise InputError(f"max_nodes must be a whole number from {least:,} to {MOST_NODES:,}.")


def check_fits_memory(shapes: Tree) -> None:
    """Raises `InputError` unless the tree fits in memory twice, as recycling needs."""
    needed, memory = 2 * bytes_of(shapes), device_memory() or host_memory()
    if needed > memory:
        raise InputError(
            f"The tree needs about {needed / 1e9:,.1f} GB, and there are {memory / 1e9:,.1f} GB. "
            "Lower max_nodes."
        )


def root_visits(tree: Tree) -> Array:
    """Returns the visits to the root's children in the first tree."""
    return Node.unpack(tree.records[0, ROOT]).visits - 1


@functools.partial(jax.jit, donate_argnums=0)
def _recycled(tree: Tree, action: Array) -> tuple[Tree, Array, Array]:
    nodes = tree.nodes
    roots = ((nodes.parent == ROOT) & (nodes.action == action)).argmax(-1).astype(np.int32)
    tree, sizes = jax.vmap(recycle, (0, 0, None))(tree, roots, tree.records.shape[1] // 2)
    return tree, sizes.max(), root_visits(tree)


def _check_limits(simulations: int | None, seconds: float | None, until: object) -> None:
    if simulations is None and seconds is None and until is None:
        raise InputError("Give simulations, seconds or until, or the search would never end.")
    is_whole = isinstance(simulations, int | np.integer)
    if simulations is not None and not (is_whole and 0 <= simulations < MOST_VISITS):
        raise InputError(f"simulations must be a whole number from 0 to {MOST_VISITS - 1:,}.")
    if seconds is not None and not seconds >= 0:
        raise InputError(f"seconds must be 0 or more, not {seconds}.")
