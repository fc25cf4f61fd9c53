"""Answers the page's questions about one game, with plain numbers."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from muzero.agent import Agent
from muzero.explorer.questions import Question
from muzero.explorer.searches import Snapshot, snapshot
from muzero.models.base import Model
from muzero.models.evaluators import ByNetwork, ByRollout
from muzero.models.simulated import SimulatedModel
from muzero.runs.loading import load
from muzero.search.tree import ROOT
from muzero.search.views import TreeView
from muzero_envs.base import Turn
from muzero_envs.errors import InputError
from muzero_envs.notation import board_cells
from muzero_envs.pure import after_move, first_turn

Answer = dict[str, Any]
_REFEREE_SIMULATIONS = {"tic_tac_toe": 100_000, "connect_four": 5000}
"""Enough to solve any position of the first, and short tactics in the second."""


class RealPosition(NamedTuple):
    turn: Turn
    reward: float  # For the player who moved here.
    is_over: bool


class Explorer:
    def __init__(self, game: str, agent: Agent, name: str):
        self._game, self._agent = game, agent
        self._referee = load("uct", env=game).with_search(solver=True)
        self._rules = rules = self._referee.simulator
        if agent.spec != rules.spec:
            raise InputError(f"The agent was trained on {agent.spec}, and {game} has {rules.spec}.")
        model, discount = agent.algorithm.model, agent.config.discount
        self._models: dict[tuple[str, str], Model] = {
            ("rules", "rollouts"): SimulatedModel(rules, ByRollout(rules, discount), discount)
        }
        if model.learned and model.lists_actions:
            network = ByNetwork(agent.algorithm.learned)
            self._models["rules", "network"] = SimulatedModel(rules, network, discount)
        if model.lists_actions and not (model.knows_rules or model.outcomes):
            self._models["learned", "network"] = agent.learned_model
        self.description = {"agent": name, "models": list(self._models)}
        self._real = functools.lru_cache(10_000)(self._replay)
        self._true_value = functools.lru_cache(10_000)(self._solve)

    def answer(self, question: Question) -> Answer:
        model = self._models.get((question.model, question.evaluator))
        if model is None:
            pairs = ", ".join(" with ".join(pair) for pair in self._models)
            raise InputError(f"With this agent, the model and evaluator can be: {pairs}.")
        if question.done > question.budget:
            raise InputError("done must be at most the budget.")
        if (real := self._real(question.moves)) is None:
            raise InputError(f"The moves {list(question.moves)} break the rules.")
        position = self._position(real)
        if real.is_over:
            return {"position": position}

        search = functools.partial(snapshot, model, self._agent.params, real.turn, question)
        now = search(question.done)
        tree = now.tree
        if question.inspect >= len(tree.index):
            raise InputError(f"The tree has no node {question.inspect}.")
        return {
            "position": position,
            "nodes": tree.nodes(),
            "move": now.move,
            "variation": tree.principal_nodes(now.move, self._agent.config.discount / 2),
            "inspected": self._table(question, now, question.inspect),
            "last": self._last(question, search(question.done - 1), tree)
            if question.done
            else None,
        }

    def _last(self, question: Question, before: Snapshot, tree: TreeView) -> Answer:
        """The newest simulation: its path, the tables that it chose by, and the returns."""
        visits = np.zeros_like(tree.visits)
        visits[: len(before.tree.visits)] = before.tree.visits
        path = np.flatnonzero(tree.visits > visits).tolist()
        returns = [float(tree.raw_value[path[-1]])]
        for node in path[:0:-1]:
            returns.insert(0, float(tree.reward[node] + tree.discount[node] * returns[0]))
        tables = [self._table(question, before, node) for node in path[:-1]]
        return {"path": path, "tables": tables, "returns": returns}

    def _table(self, question: Question, search: Snapshot, node: int) -> Answer:
        tree, line, above = search.tree, list[int](), node
        while above != ROOT:
            line, above = [int(tree.action[above]), *line], tree.parent[above]
        moves, row = (*question.moves, *line), tree.index[node]
        is_open = node == ROOT or question.model == "learned" or tree.discount[node] != 0
        edges = []
        for action in np.flatnonzero((search.edges["logit"][row] > -np.inf) & is_open).tolist():
            edge: Answer = {name: _plain(x[row, action]) for name, x in search.edges.items()}
            (children,) = np.nonzero((tree.parent == node) & (tree.action == action))
            if children.size and question.model == "learned":
                edge |= self._beside_the_truth(tree, children[0], (*moves, action))
            edges.append(edge | {"action": action})
        real = self._real(moves)
        return {
            "node": node,
            "line": line,
            "visits": int(tree.visits[node]),
            "edges": edges,
            "position": real and self._position(real),
        }

    def _beside_the_truth(self, tree: TreeView, node: int, moves: tuple[int, ...]) -> Answer:
        imagined = {"reward": _plain(tree.reward[node]), "value": _plain(tree.raw_value[node])}
        if (real := self._real(moves)) is None:
            return {"imagined": imagined, "true": None}
        value, is_proven = (0.0, True) if real.is_over else self._true_value(moves)
        true = {"reward": real.reward, "value": value, "is_proven": is_proven}
        return {"imagined": imagined, "true": true}

    def _position(self, real: RealPosition) -> Answer:
        turn = real.turn
        return {
            "cells": board_cells(self._game, turn).tolist(),
            "legal": np.flatnonzero(turn.legal & (not real.is_over)).tolist(),
            "mover": "XO"[turn.player],
            "is_over": real.is_over,
            "winner": "OX"[turn.player] if real.reward > 0 else None,
        }

    def _replay(self, moves: tuple[int, ...]) -> RealPosition | None:
        """None if the moves break the rules."""
        real = RealPosition(first_turn(self._rules), 0.0, False)
        for move in moves:
            if real.is_over or move not in np.flatnonzero(real.turn.legal).tolist():
                return None
            real = RealPosition(*after_move(self._rules, real.turn, move))
        return real

    def _solve(self, moves: tuple[int, ...]) -> tuple[float, bool]:
        """The value by UCT in the true rules, and whether it is proven."""
        real, budget = self._real(moves), _REFEREE_SIMULATIONS[self._game]
        assert real is not None
        search = self._referee.search(
            real.turn.observation, state=real.turn.state, max_nodes=30_000
        )
        return search.run(budget).value, search.is_solved


def _plain(number: Any) -> float | str | None:
    """JSON has no infinity or NaN."""
    return None if math.isnan(number) else float(number) if math.isfinite(number) else str(number)
