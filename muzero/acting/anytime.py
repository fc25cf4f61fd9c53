"""An agent's search of one position, which goes on for as long as you like."""

import functools
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from muzero.acting.compiled import Actor
from muzero.algorithms.base import Algorithm
from muzero.learning.learner import Weights
from muzero.planning import Context, TreeSearch
from muzero.search.engine.anytime import Anytime, check_fits_memory, check_max_nodes, root_visits
from muzero.search.noise import key_words
from muzero.search.planners import VisitPlanner
from muzero.search.summary import Summary, summarise
from muzero.search.tree import Tree
from muzero.search.views import TreeView, view
from muzero_envs.base import Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.pure import after_move


class Search(Anytime):
    """Made by `Agent.search`. Actions count from 0, and values are for the player to move."""

    _turn: Turn

    def __init__(
        self,
        algorithm: Algorithm,
        weights: Weights,
        simulator: Simulator | None,
        turn: Turn,
        max_nodes: int,
        seed: int,
    ):
        self._actor, self._weights, self._simulator = Actor.of(algorithm), weights, simulator
        self._model, self._settings = algorithm.model, _tree_search(self._actor).settings
        self._rng = np.random.default_rng([seed, 5])
        self._max_nodes = max_nodes
        check_max_nodes(
            max_nodes, self._model.num_choices + self._model.outcomes, self._settings.leaves
        )
        self._start(turn)
        for _ in range(2):  # Compiles now and not under a deadline, and then takes the time.
            self._recycle()
        self._grow(self._size - 1, 0)

    @property
    def simulations(self) -> int:
        """Behind the root, with those that were kept from earlier moves."""
        return self._visits * len(self._tree.records)

    @property
    def action(self) -> int:
        """The move to play now."""
        by_mean = self._settings.final_move == "mean"
        return int(self._conclusion.best_mean[0] if by_mean else self.policy.argmax())

    @property
    def policy(self) -> np.ndarray:
        """`[A]` the share of visits."""
        return self._conclusion.policy[0, : len(self._turn.legal)]

    @property
    def value(self) -> float:
        return float(self._conclusion.value[0])

    @property
    def tree(self) -> TreeView:
        """A copy; of the first, where there are several."""
        return view(self._tree)

    @property
    def principal_variation(self) -> list[int]:
        if self._model.outcomes:  # What follows is up to chance.
            return [self.action]
        least_discount = self._model.discount / 2
        return self.tree.principal_variation(self.action, least_discount)

    def play(self, action: int) -> Self:
        """Moves the root on, by either player's move, and keeps what is known below it."""
        if self._simulator is None:
            raise InputError(
                "MuZero's subtree is only imagined. Start a new search from the next observation."
            )
        if self._simulator.is_stochastic:
            raise InputError("What follows a move is up to chance. Start a new search from there.")
        if action not in np.flatnonzero(self._turn.legal):
            raise InputError(f"{action} is not a legal move.")
        turn, _, is_over = after_move(self._simulator, self._turn, action)
        if is_over:
            raise InputError(f"The move {action} ends the game, so nothing is left to search.")
        if self._has_tried[action]:
            self._turn = turn
            self._recycle(action)
        else:
            self._start(turn)
            self._recycle()
        self._grow(self._size - 1, 0)
        return self

    def _start(self, turn: Turn) -> None:
        self._turn = turn
        roots = jax.tree.map(lambda field: np.asarray(field)[None], turn._replace(player=None))
        arguments = self._actor, self._max_nodes - 1, self._weights, self._key(), roots
        check_fits_memory(_init_tree.eval_shape(*arguments))
        super().__init__(_init_tree(*arguments), self._settings.leaves)

    def _grow(self, done: int, count: int) -> int:
        sizes = np.int32(done), np.int32(count)
        self._tree, *results = _grown(self._actor, self._weights, self._key(), self._tree, *sizes)
        self._conclusion, self._has_tried, visits = jax.device_get(results)
        self.is_solved = bool(self._conclusion.is_solved[0])
        return int(visits)

    def _key(self) -> np.ndarray:
        return key_words(self._rng)


def _tree_search(actor: Actor) -> TreeSearch:
    assert isinstance(actor.algorithm.planner, TreeSearch)
    return actor.algorithm.planner


def _context(actor: Actor, weights: Weights) -> Context:
    """For play. The tree holds the root's legal edges."""
    model, legal = actor.algorithm.model, jnp.ones(0, bool)
    return Context(model, weights.params, legal, jnp.float32(0), 1.0, weights.return_scale)


def _planner(actor: Actor, weights: Weights) -> Any:
    planner = _tree_search(actor).planner(_context(actor, weights))
    assert isinstance(planner, VisitPlanner), "Sequential Halving cannot be continued."
    return planner


@functools.partial(jax.jit, static_argnums=(0, 1))
def _init_tree(actor: Actor, room: int, weights: Weights, key: Array, turn: Turn) -> Tree:
    root, legal = actor.algorithm.model.enter(weights.params, key, turn)
    tree = _planner(actor, weights).init_tree(key, root, legal, room)
    serials = jnp.arange(room + 1, dtype=jnp.uint32)
    return tree._replace(serials=jnp.tile(serials, (len(tree.records), 1)))


@functools.partial(jax.jit, static_argnums=0, donate_argnums=3)
def _grown(
    actor: Actor, weights: Weights, key: Array, tree: Tree, done: Array, count: Array
) -> tuple[Tree, Summary, Array, Array]:
    planner = _planner(actor, weights)
    engine = _tree_search(actor).engine(_context(actor, weights), tree.records.shape[1])
    tree = planner.grow(engine, key, tree, done, count)
    all_have_tried = jax.vmap(engine.form.root_edges)(tree).edges.visited.all(0)
    summary = summarise(engine.form, tree, planner.rule, planner.trees)
    return tree, summary, all_have_tried, root_visits(tree)
