"""Planners: a root goes in, and an action, a policy target and a value come out."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
from jax import Array, lax
from mctx import RootFnOutput

from muzero.config.schema import Config, SearchConfig
from muzero.models.base import Model
from muzero.networks.networks import Params
from muzero.search.engine import Engine
from muzero.search.engine.forms import choose_form
from muzero.search.mctx_compat.backend import OnMctx
from muzero.search.planners import GumbelPlanner, Plan, VisitPlanner
from muzero.search.qtransforms import CompletedQ, Number, SiblingRange, TreeRange
from muzero.search.rules import Puct, Rule, TextbookPuct, Uct
from muzero.search.variants.rave import Rave
from muzero.search.variants.solver import Solver
from muzero.search.variants.widening import ProgressiveWidening
from muzero_envs.errors import InputError

UNSOUND_PLAN = (
    "The planner gave an illegal action, a policy that is not a distribution, or a value that is "
    "not finite"
)
_RULES = ("puct", "gumbel", "textbook_puct", "ucb1")
_BY_VISITS = ("final_move", "rave", "widening", "solver", "trees", "leaves")
_ROLLOUTS = ("rollout_weight", "rollout_policy", "rollouts")


class Context(NamedTuple):
    """What a planner is given beside its root."""

    model: Model  # `model.step` has the signature of mctx's `recurrent_fn`.
    params: Params
    legal: Array  # [B, A] true where an edge of the root may be chosen.
    exploration: Number  # 1 in training and Reanalyse, and 0 in evaluation and play.
    progress: Number  # From 0 to 1 over the run, and 1 afterwards.
    return_scale: Number  # The root mean square of recent value targets.
    budget: Array | None = None  # Stops a `TreeSearch` that `can_stop_early` after so many.


class Planner(Protocol):
    def __call__(self, key: Array, root: RootFnOutput, context: Context) -> Plan:
        """Plans from B roots. It is traced by JAX, so it must be a pure function."""


def tree_search(config: Config, rule: str | Rule = "puct") -> "TreeSearch":
    """Our tree search as a planner, with the `search.*` settings of `config`.

    Args:
        config: its `search.rule`, unless that is `auto`, replaces a named `rule`.
        rule: "puct", "gumbel", "textbook_puct", "ucb1", or a `Rule` of your own, which gets PUCT's
            root noise and temperature.
    """
    if rule not in _RULES and (isinstance(rule, type) or not hasattr(rule, "below_root")):
        raise InputError(f"rule must be one of {_RULES}, or an instance of your own, not {rule!r}.")
    if not isinstance(rule, str) and (config.search.rule, config.search.backend) != (
        "auto",
        "native",
    ):
        raise InputError(
            f"{config.algorithm} has its own rule. Unset search.rule and search.backend."
        )
    rule = rule if config.search.rule == "auto" else config.search.rule
    settings = config.search.model_dump() | {"rule": rule if isinstance(rule, str) else "puct"}
    return TreeSearch(SearchConfig(**settings), None if isinstance(rule, str) else rule)


@dataclass(frozen=True)
class TreeSearch:
    """The planner of every built-in algorithm. `tree_search` makes one."""

    settings: SearchConfig
    rule: Rule | None = None  # The user's own.

    def __call__(self, key: Array, root: RootFnOutput, context: Context) -> Plan:
        planner, engine = self.planner(context), self.engine(context, self.settings.simulations)
        search = OnMctx(planner) if self.settings.backend == "mctx" else planner
        action, policy, value, tree, _ = search(engine, key, root, context.legal)
        # Gumbel noise of scale T makes its largest sum a draw from policy^(1/T).
        is_gumbel = isinstance(planner, GumbelPlanner)
        temperature = planner.gumbel_scale if is_gumbel else planner.temperature  # type: ignore[union-attr]
        odds = (policy / policy.max(-1, keepdims=True)) ** (1 / jnp.maximum(temperature, 1e-6))
        probability = _at(odds, action) / odds.sum(-1)
        return Plan(action, policy, value, tree, jnp.where(temperature > 0, probability, 1.0))

    @property
    def can_stop_early(self) -> bool:
        """Whether the first n simulations of a longer search are the search of n simulations."""
        search = self.settings
        is_serial = search.trees == search.leaves == 1 and search.backend == "native"
        return is_serial and search.rule != "gumbel" and self.rule is None

    def engine(self, context: Context, room: int) -> Engine:
        """The engine for trees with `room` for so many simulations."""
        model, search = context.model, self.settings
        edges = model.num_choices + model.outcomes

        def within_budget(first: int, _: Any, body: Any, state: Any) -> Any:
            return lax.fori_loop(first, context.budget, body, state)

        return Engine(
            lambda *inputs: model.step(context.params, *inputs),
            choose_form(search.form, room, edges, sweeps=search.leaves == 1),
            loop=lax.fori_loop if context.budget is None else within_budget,
            knows_endings=model.knows_rules,
            first_outcome=model.num_choices if model.outcomes else None,
        )

    def planner(self, context: Context) -> VisitPlanner | GumbelPlanner:
        """What the engine is driven by, with noise if the context explores."""
        search, exploration = self.settings, context.exploration
        # Gaps in Q that are tiny beside the task's returns are noise, and must not be stretched.
        min_range = jnp.maximum(search.min_q_range * context.return_scale, 1e-8)
        if search.rule == "gumbel":
            return GumbelPlanner(
                search.simulations,
                CompletedQ(search.value_scale, min_range=min_range),
                search.considered_actions,
                gumbel_scale=exploration * search.gumbel_scale,
                round_at_a_time=search.halving == "rounds",
            )
        rule = self._plain_rule(min_range) if self.rule is None else self.rule
        if search.widening:
            rule = ProgressiveWidening(rule, search.widening, search.widening_exponent)
        if search.solver:
            rule = Solver(rule, search.win if context.model.spec.num_players == 2 else math.inf)
        if search.rave:
            rule = Rave(rule, search.rave, _rollout_moves)
        temperature: Number = search.temperature
        for start, later in search.temperature_schedule:
            temperature = jnp.where(context.progress >= start, later, temperature)
        has_prior = search.rule != "ucb1"
        return VisitPlanner(
            search.simulations,
            rule,
            dirichlet_fraction=exploration * search.dirichlet_fraction if has_prior else 0.0,
            dirichlet_alpha=search.dirichlet_alpha,
            temperature=exploration * temperature,
            by_mean=search.final_move == "mean",
            trees=search.trees,
            leaves=search.leaves,
        )

    def check(self, model: Model) -> None:
        """Raises `InputError` for settings that cannot work together, or not in this model."""
        search = self.settings

        def refuse(keys: tuple[str, ...], reason: str) -> None:
            for key in keys:
                if getattr(search, key) != SearchConfig.model_fields[key].default:
                    raise InputError(f"search.{key}={getattr(search, key)} {reason}.")

        is_in_mctx = search.rule in ("puct", "gumbel") and self.rule is None
        if search.rule == "gumbel":
            refuse(_BY_VISITS, "does not fit Sequential Halving. Add search.rule=puct or ucb1")
        if is_in_mctx:
            refuse(
                ("c",), "is for ucb1 and textbook_puct. See search.c_init and search.value_scale"
            )
        if search.backend == "mctx":
            refuse(_BY_VISITS if is_in_mctx else ("rule",), "is not in mctx")
        if not model.knows_rules:
            refuse((*_ROLLOUTS, "solver"), "needs the true rules, which MuZero is not given")
        if not model.lists_actions:
            refuse(("rave",), "needs the same actions at every node, and sampled ones differ")
        if model.learned is None:
            refuse(("rollout_weight", "rollout_policy"), "needs a network, and uct has none")
        elif not search.rollout_weight:
            refuse(_ROLLOUTS, "needs search.rollout_weight above 0")
        if model.outcomes:
            refuse(("solver", "rave", "backend"), "cannot be used with chance nodes")
        if search.rave:
            refuse(("rollouts",), "cannot be used with search.rave, which follows one rollout")
        if search.leaves > 1 and search.form == "sweep":
            refuse(("form",), "cannot be used with search.leaves")
        if search.trees * search.leaves > search.simulations:
            raise InputError("search.trees times search.leaves must be at most search.simulations.")

    def _plain_rule(self, min_range: Number) -> Rule:
        search = self.settings
        if search.rule == "puct":
            qtransform = (TreeRange if search.q_range == "tree" else SiblingRange)(min_range)
            return Puct(qtransform, search.c_init, search.c_base)
        kind = Uct if search.rule == "ucb1" else TextbookPuct
        return kind() if search.c is None else kind(search.c)


def checked_plan(plan: Any, legal: Array) -> Plan:
    """A user's planner's result, in the types that replay holds.

    Where it breaks its contract the probability is NaN, which the host reports as `UNSOUND_PLAN`.
    """
    if not isinstance(plan, Plan):
        raise InputError(f"A planner must return a muzero.Plan, not {type(plan).__name__}.")
    shapes = {"action": legal.shape[:1], "policy": legal.shape, "value": legal.shape[:1]}
    for name, shape in shapes.items():
        if (given := jnp.shape(getattr(plan, name))) != shape:
            raise InputError(f"The planner's {name} must have the shape {shape}, not {given}.")
    if not jnp.issubdtype(plan.action.dtype, jnp.integer):
        raise InputError(f"The planner's action must be an integer, not {plan.action.dtype}.")
    is_legal = (legal & (jnp.arange(legal.shape[1]) == plan.action[:, None])).any(-1)
    is_sound = is_legal & jnp.isfinite(plan.value) & (plan.policy >= 0).all(-1)
    is_sound &= abs(plan.policy.sum(-1) - 1) < 0.02
    action = jnp.where(is_legal, plan.action, legal.argmax(-1)).astype(jnp.int32)
    probability = _at(plan.policy, action) if plan.probability is None else plan.probability
    probability = jnp.where(is_sound | ~legal.any(-1), probability, jnp.nan)
    policy, value, probability = jax.tree.map(jnp.float32, (plan.policy, plan.value, probability))
    return Plan(action, policy, value, plan.tree, probability)


def _at(by_edge: Array, edge: Array) -> Array:
    return jnp.take_along_axis(by_edge, edge[:, None], 1)[:, 0]


def _rollout_moves(embedding: Any) -> Array | None:
    return getattr(embedding, "moves", None)
