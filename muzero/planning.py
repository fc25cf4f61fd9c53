"""From the `search.*` settings to a planner, and to an evaluator for the true rules."""

import math
from typing import Any

from jax import Array

from muzero.config.schema import SearchConfig
from muzero.models.evaluators import ByNetwork, ByRollout, Mixed, RolloutPolicy
from muzero.models.learned import LearnedModel
from muzero.models.simulated import Evaluator
from muzero.search.planners import GumbelPlanner, VisitPlanner
from muzero.search.qtransforms import CompletedQ, Number, SiblingRange, TreeRange
from muzero.search.rules import Puct, Rule, TextbookPuct, Uct
from muzero.search.variants.rave import Rave
from muzero.search.variants.solver import Solver
from muzero.search.variants.widening import ProgressiveWidening
from muzero_envs.base import Simulator


def make_planner(
    search: SearchConfig, num_players: int, exploration: Array, min_range: Number
) -> VisitPlanner | GumbelPlanner:
    """`exploration` is 1 in training and 0 in evaluation. `min_range` is the least range of Q."""
    if search.rule == "gumbel":
        return GumbelPlanner(
            search.simulations,
            CompletedQ(search.value_scale, min_range=min_range),
            search.considered_actions,
            gumbel_scale=exploration * search.gumbel_scale,
            round_at_a_time=search.halving == "rounds",
        )
    rule = _plain_rule(search, min_range)
    if search.widening:
        rule = ProgressiveWidening(rule, search.widening, search.widening_exponent)
    if search.solver:
        rule = Solver(rule, search.win if num_players == 2 else math.inf)
    if search.rave:
        rule = Rave(rule, search.rave, _rollout_moves)
    has_prior = search.rule != "ucb1"
    return VisitPlanner(
        search.simulations,
        rule,
        dirichlet_fraction=exploration * search.dirichlet_fraction if has_prior else 0.0,
        dirichlet_alpha=search.dirichlet_alpha,
        temperature=exploration * search.temperature,
        by_mean=search.final_move == "mean",
        trees=search.trees,
        leaves=search.leaves,
    )


def make_evaluator(
    search: SearchConfig,
    simulator: Simulator,
    discount: float,
    learned: LearnedModel | None,
    policy: RolloutPolicy | None,
) -> Evaluator:
    """`learned` is None for an agent without a network. `policy` is the user's own."""
    network = None if learned is None else ByNetwork(learned)
    followed = policy or (network if search.rollout_policy == "network" else None)
    rollouts = ByRollout(simulator, discount, followed, search.rollouts, search.rave > 0)
    if network is None:
        return rollouts
    return Mixed(network, rollouts, search.rollout_weight) if search.rollout_weight else network


def _plain_rule(search: SearchConfig, min_range: Number) -> Rule:
    if search.rule == "puct":
        qtransform = (TreeRange if search.q_range == "tree" else SiblingRange)(min_range)
        return Puct(qtransform, search.c_init, search.c_base)
    kind = Uct if search.rule == "ucb1" else TextbookPuct
    return kind() if search.c is None else kind(search.c)


def _rollout_moves(embedding: Any) -> Array | None:
    return getattr(embedding, "moves", None)
