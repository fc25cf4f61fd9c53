"""An algorithm's compiled search, shared by training, evaluation and every agent that has it."""

import functools
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Literal

import jax
import mctx
from jax import Array

from muzero.algorithms.base import Algorithm
from muzero.compilation import Program
from muzero.devices import SHARED, SPLIT, Devices
from muzero.learning.learner import Weights
from muzero.planning import TreeSearch
from muzero.search.planners import Plan
from muzero_envs.base import Turn

Outputs = Literal["action", "targets", "tree"]


@dataclass(frozen=True)
class Actor:
    """An algorithm as a static argument of `jit`. Those that are sure to act alike are equal."""

    algorithm: Algorithm = field(compare=False)
    identity: Hashable

    @classmethod
    def of(cls, algorithm: Algorithm) -> "Actor":
        planner = algorithm.planner
        if planner is None or (type(planner) is TreeSearch and planner.rule is None):
            parts = algorithm.model, planner, algorithm.play_temperature
            if _can_hash(parts):
                return cls(algorithm, parts)
        return cls(
            algorithm, algorithm
        )  # Nothing tells whether two of a user's parts are the same.


def compiled_plan(algorithm: Algorithm, outputs: Outputs, devices: Devices) -> Program:
    """`algorithm.plan`, which compiles once for each batch size.

    It takes the weights, a key's words, turns, and `[exploration, progress]`, which a `Context`'s
    budget may follow. `outputs` selects the results: the action, also the targets, or also the
    tree.
    """
    return _compiled_plan(Actor.of(algorithm), outputs, devices)


@functools.lru_cache(maxsize=32)
def _compiled_plan(actor: Actor, outputs: Outputs, devices: Devices) -> Program:
    algorithm = actor.algorithm

    def plan(weights: Weights, words: Array, turn: Turn, stage: Array) -> Plan:
        key = jax.random.wrap_key_data(words, impl="threefry2x32")
        budget = stage[2].astype(int) if len(stage) > 2 else None
        result = algorithm.plan(weights, key, turn, stage[0], stage[1], budget)
        if outputs == "action":
            is_ours = isinstance(algorithm.planner, TreeSearch)  # It needs no check.
            return Plan._make(
                (result.action, None, None, None, None if is_ours else result.probability)
            )
        if outputs == "targets" or result.tree is None:
            return result._replace(tree=None)
        actions = algorithm.model.edge_actions(result.tree.embeddings)
        if isinstance(result.tree, mctx.Tree):  # From a user's planner.
            return result._replace(tree=result.tree.replace(embeddings=actions))
        return result._replace(tree=result.tree._replace(logits=None, embeddings=actions))

    return Program(devices.each(plan, (SHARED, SPLIT, SPLIT, SHARED), SPLIT))


def _can_hash(parts: object) -> bool:
    try:
        hash(parts)
    except TypeError:
        return False
    return True
