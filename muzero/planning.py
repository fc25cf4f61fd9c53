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
from muzero_envs.errors import InputError

_BY_VISITS = ("final_move", "rave", "widening", "solver", "trees", "leaves")
_ROLLOUTS = ("rollout_weight", "rollout_policy", "rollouts")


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


def check_search(search: SearchConfig, knows_rules: bool, learns: bool, own_policy: bool) -> None:
    """Refuses settings that the search would ignore or cannot work with."""

    def refuse(keys: tuple[str, ...], reason: str) -> None:
        for key in keys:
            if getattr(search, key) != SearchConfig.model_fields[key].default:
                raise InputError(f"search.{key}={getattr(search, key)} {reason}.")

    if search.rule == "gumbel":
        refuse(_BY_VISITS, "does not fit Sequential Halving. Add search.rule=puct or ucb1")
    if search.rule in ("puct", "gumbel"):
        refuse(("c",), "is for ucb1 and textbook_puct. See search.c_init and search.value_scale")
    if search.backend == "mctx":
        refuse(_BY_VISITS + ("rule",) * (search.rule not in ("puct", "gumbel")), "is not in mctx")
    if not knows_rules:
        refuse((*_ROLLOUTS, "solver"), "needs the true rules, which MuZero is not given")
    if not learns:
        refuse(("rollout_weight", "rollout_policy"), "needs a network, and uct has none")
    elif not search.rollout_weight:
        refuse(_ROLLOUTS, "needs search.rollout_weight above 0")
        if own_policy:
            raise InputError("A rollout policy needs the true rules and search.rollout_weight.")
    if search.rave:
        refuse(("rollouts",), "cannot be used with search.rave, which follows one rollout")
    if search.leaves > 1 and search.form == "sweep":
        refuse(("form",), "cannot be used with search.leaves")
    if search.trees * search.leaves > search.simulations:
        raise InputError("search.trees times search.leaves must be at most search.simulations.")


def _plain_rule(search: SearchConfig, min_range: Number) -> Rule:
    if search.rule == "puct":
        qtransform = (TreeRange if search.q_range == "tree" else SiblingRange)(min_range)
        return Puct(qtransform, search.c_init, search.c_base)
    kind = Uct if search.rule == "ucb1" else TextbookPuct
    return kind() if search.c is None else kind(search.c)


def _rollout_moves(embedding: Any) -> Array | None:
    return getattr(embedding, "moves", None)
