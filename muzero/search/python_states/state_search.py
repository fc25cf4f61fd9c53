"""Search over ordinary Python states. The engine's arrays hold a number in place of each."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Literal, NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from mctx import RecurrentFnOutput

from muzero.compilation import use_compilation_cache
from muzero.search.engine import Engine
from muzero.search.engine.anytime import Anytime, check_fits_memory, check_max_nodes, root_visits
from muzero.search.engine.forms import choose_form
from muzero.search.engine.forms.base import stacked_edges
from muzero.search.engine.parallel import Reservation, VirtualLoss, complete, reserve
from muzero.search.python_states.problem import Problem
from muzero.search.python_states.voting import Vote, vote
from muzero.search.rules import Rule, Uct
from muzero.search.tree import IDLE, ROOT, Tree, init_tree, put, take
from muzero.search.variants.base import notes_of
from muzero.search.variants.scaling import Scaled
from muzero.search.variants.solver import Solver
from muzero.search.variants.widening import AdaptiveWidening, ProgressiveWidening
from muzero.search.views import TreeView, view
from muzero_envs.errors import InputError

_WIDENING: dict[str | None, Callable[[Rule], Rule]] = {
    "progressive": ProgressiveWidening,
    "adaptive": AdaptiveWidening,
    None: lambda rule: rule,
}
_DEAD_END = -1
"""The number of the one child of a state that is not final and has no proposals."""


class Scored(NamedTuple):
    state: Any
    score: float


class _Leaves(NamedTuple):
    """What the host found out about a round's new leaves, `[1, W]`."""

    number: Any
    score: Any
    is_final: Any
    is_void: Any  # Its parent has no such proposal.
    is_last: Any  # Its parent has no further one.


class StateSearch(Anytime):
    """Looks for the final state with the highest score, by UCB1 on scores scaled to [0, 1].

    A branch whose every ending is known gets no more simulations. An action is a proposal's place.

    Args:
        root: the first state. States may be any objects, and are never changed or compared.
        propose: from a list of states to a list of next states for each, the most promising first.
        score: from a list of states to a number for each: a final state's worth, or an estimate
            of what can be reached from another.
        is_final: whether one state is an ending.
        sampled: whether `propose` is asked again once a state's proposals are used up, until it
            returns none. Otherwise its first answer is complete.
        widening: when a node gains a child. "progressive" allows √visits children; "adaptive"
            adds one while the node's score beats its children; None tries all first.
        c: the weight of exploration.
        batch: the most states in one call.
        max_children: of one state.
        max_nodes: beyond this, the least visited branches are recycled.
    """

    _most_rounds = 1

    def __init__(
        self,
        root: Any,
        propose: Callable[[list[Any]], Iterable[Iterable[Any]]],
        score: Callable[[list[Any]], Any],
        is_final: Callable[[Any], bool],
        *,
        sampled: bool = False,
        widening: Literal["progressive", "adaptive"] | None = "progressive",
        c: float = 0.5,
        batch: int = 8,
        max_children: int = 128,
        max_nodes: int = 20_000,
    ):
        if widening not in _WIDENING:
            raise InputError(f"widening must be one of {list(_WIDENING)}, not {widening!r}.")
        for name, size in (("batch", batch), ("max_children", max_children)):
            if not (isinstance(size, int) and 1 <= size <= 4096):
                raise InputError(f"{name} must be a whole number from 1 to 4,096, not {size!r}.")
        if not 0 <= c < math.inf:
            raise InputError(f"c must be 0 or more, not {c}.")
        check_max_nodes(max_nodes, max_children, batch)
        use_compilation_cache()
        self._problem = Problem(propose, score, is_final, sampled, max_children)
        self._rule = Solver(_WIDENING[widening](Scaled(Uct(c))), math.inf, skips_proven=True)
        (first,) = self._problem.entries([root])
        self._entries, self._numbers, self._lowest = {0: first}, itertools.count(1), first.score
        self._waiting: tuple[Any, ...] | None = None
        self.best = Scored(root, first.score) if first.is_final else None
        """The best final state so far."""
        arguments = self._rule, max_nodes - 1, max_children, first.score
        check_fits_memory(_init_tree.eval_shape(*arguments))
        super().__init__(_init_tree(*arguments), batch)
        for _ in range(2):  # Compiles now and not under a deadline, and then takes the time.
            self._recycle()
        self._grow(self._size - 1, 0)
        self.is_solved = first.is_final

    @property
    def proposed(self) -> int:
        """How many states `propose` has been given."""
        return self._problem.proposed

    @property
    def scored(self) -> int:
        """How many states `score` has been given."""
        return self._problem.scored

    @property
    def finals(self) -> list[Scored]:
        """The final states in the tree, best first."""
        found = [Scored(e.state, e.score) for e in self._entries.values() if e.is_final]
        return sorted(found, key=lambda final: -final.score)

    @property
    def principal_variation(self) -> list[Any]:
        """The most visited state at each step."""
        tree = view(self._tree)
        numbers = self._node_numbers()[tree.index[tree.principal_nodes()]]
        return [self._entries[number].state for number in numbers if number != _DEAD_END]

    @property
    def tree(self) -> TreeView:
        """A copy of the tree, with each state's `str` as its label."""
        tree = view(self._tree)
        labels = [
            "(dead end)" if number == _DEAD_END else str(self._entries[number].state)
            for number in self._node_numbers()[tree.index]
        ]
        return dataclasses.replace(tree, labels=labels)

    def vote(self, answer: Callable[[Any], Hashable], weighted: bool = False) -> Vote:
        """Lets the final states vote, which is self-consistency.

        Args:
            answer: from a final state to its answer, or to None to abstain.
            weighted: whether a state's vote counts by its score.

        Returns:
            The winner and its share of the votes.
        """
        finals = self.finals
        weights = [final.score for final in finals] if weighted else None
        return vote([answer(final.state) for final in finals], weights)

    def play(self, action: int) -> Self:
        """Makes one of the root's children the root, and keeps what is known below it."""
        tree = view(self._tree)
        tried = tree.action[(tree.parent == ROOT) & (tree.discount != 0)].tolist()
        if action not in tried:
            raise InputError(f"action must be one that was tried and is not final: {tried}.")
        self._recycle(action)
        self._grow(self._size - 1, 0)
        return self

    def _grow(self, done: int, count: int) -> int:
        if self._waiting is None:  # Otherwise a user's function raised, and that round goes on.
            start = np.int32(done)
            tree, *reserved = _reserve(self._rule, self._width, self._tree, start, np.int32(count))
            self._tree, self._waiting = tree, (start, *reserved)
        start, reservation, edges = self._waiting
        leaves = self._evaluate(*jax.device_get(edges))
        tree, results = _complete(self._rule, self._tree, start, reservation, leaves)
        self._tree, self._waiting = tree, None
        visits, is_solved = jax.device_get(results)
        self.is_solved = bool(is_solved)
        return int(visits)

    def _evaluate(self, parents: np.ndarray, places: np.ndarray, is_new: np.ndarray) -> _Leaves:
        lanes = np.flatnonzero(is_new).tolist()
        wanted = {lane: (self._entries[parents[lane]], int(places[lane])) for lane in lanes}
        self._problem.fetch(list(wanted.values()))
        states = {
            lane: parent.proposals[place]
            for lane, (parent, place) in wanted.items()
            if place < len(parent.proposals)
        }
        entries = dict(zip(states, self._problem.entries(list(states.values())), strict=True))
        self._lowest = min([self._lowest, *(entry.score for entry in entries.values())])

        rows = [_Leaves(_DEAD_END, self._lowest, True, False, False)] * self._width
        for lane, (parent, place) in wanted.items():
            is_last = parent.has_all_proposals and place + 1 >= len(parent.proposals)
            if (entry := entries.get(lane)) is None:
                rows[lane] = rows[lane]._replace(is_void=place > 0, is_last=is_last)
                continue
            self._entries[number := next(self._numbers)] = entry
            rows[lane] = _Leaves(number, entry.score, entry.is_final, False, is_last)
            if entry.is_final and (self.best is None or entry.score > self.best.score):
                self.best = Scored(entry.state, entry.score)
        columns = zip(zip(*rows, strict=True), ("i4", "f4", "?", "?", "?"), strict=True)
        return _Leaves(*(np.array([column], dtype) for column, dtype in columns))

    def _recycle(self, action: int | None = None) -> None:
        if self._waiting is not None:
            self._grow(0, 0)
        super()._recycle(action)
        kept = self._node_numbers()[: self._size].tolist()
        self._entries = {number: self._entries[number] for number in kept if number != _DEAD_END}

    def _node_numbers(self) -> np.ndarray:
        return np.array(self._tree.embeddings)[0]


def _engine(tree: Tree) -> Engine:
    form = choose_form("auto", tree.records.shape[1], tree.num_actions, sweeps=False)
    return Engine(None, form, knows_endings=True)  # type: ignore[arg-type]  # The host evaluates.


@functools.partial(jax.jit, static_argnums=(0, 1, 2))
def _init_tree(rule: Solver, room: int, max_children: int, score: float) -> Tree:
    logits, value = jnp.zeros((1, max_children), jnp.float32), jnp.full(1, score, jnp.float32)
    notes = notes_of(VirtualLoss(rule))
    tree = init_tree(value, jnp.zeros(1, jnp.int32), logits, logits == 0, room, notes=notes)
    return tree._replace(q_bounds=jnp.tile(value, (1, 2)))


@functools.partial(jax.jit, static_argnums=(0, 1), donate_argnums=2)
def _reserve(
    rule: Solver, width: int, tree: Tree, done: Array, count: Array
) -> tuple[Tree, Reservation, Any]:
    tree, reservation = reserve(_engine(tree), tree, rule, done, width, count)
    expansion = reservation.expansion
    parents = take(tree.embeddings, expansion.parent)
    return tree, reservation, (parents[0], expansion.action[0], expansion.is_new[0])


@functools.partial(jax.jit, static_argnums=0, donate_argnums=1)
def _complete(
    rule: Solver, tree: Tree, done: Array, reservation: Reservation, leaves: _Leaves
) -> tuple[Tree, Any]:
    expansion = reservation.expansion

    def rule_out(tree: Tree, field: str, index: Array, where: Array) -> Tree:
        nodes = tree.node(jnp.maximum(index, ROOT))._replace(**{field: jnp.float32(-jnp.inf)})
        return tree._replace(records=put(tree.records, nodes.pack(), jnp.where(where, index, IDLE)))

    tree = rule_out(tree, "logit", expansion.node, leaves.is_void)
    tree = rule_out(tree, "next_logit", expansion.parent, leaves.is_last)
    score = jnp.where(
        expansion.is_new, leaves.score, tree.node(jnp.maximum(expansion.node, ROOT)).reward
    )
    output = RecurrentFnOutput(
        reward=jnp.where(leaves.is_final, score, 0.0),
        discount=jnp.where(leaves.is_final, 0.0, 1.0),
        prior_logits=jnp.zeros((*score.shape, tree.num_actions), jnp.float32),
        value=jnp.where(leaves.is_final, 0.0, score),
    )
    reservation = reservation._replace(counts=reservation.counts & ~leaves.is_void)
    tree = complete(_engine(tree), tree, rule, done, reservation, output, leaves.number)
    is_solved, _ = jax.vmap(lambda tree: rule.solution(stacked_edges(tree, ROOT)))(tree)
    return tree, (root_visits(tree), is_solved[0])
