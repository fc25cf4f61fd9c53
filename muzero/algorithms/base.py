"""An algorithm is a record of parts. Change one with `dataclasses.replace`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array

from muzero.config.schema import LossConfig
from muzero.learning.learner import Weights
from muzero.learning.losses import LossTerm, Metric
from muzero.learning.value_targets import ValueTarget
from muzero.models.base import Model, replace_within
from muzero.models.learned import LearnedModel
from muzero.networks.own import OwnNetworks
from muzero.planning import Context, Planner, TreeSearch, checked_plan
from muzero.search.planners import Plan, sample_by_temperature
from muzero_envs.base import Turn
from muzero_envs.errors import InputError, nearest


@dataclass(frozen=True, eq=False)
class Algorithm:
    """Everything that sets one algorithm apart. The training loop asks for nothing else.

    Attributes:
        model: what the planner expands. Training fits `model.learned`.
        planner: takes a root, and gives an action, a policy target and a value.
        value_target: takes a `Window` of replay, and gives the value's targets.
        losses: terms over the K-step unroll. Those of weight 0 are only logged.
        optimizer: any optax transformation. It is also given `progress`, from 0 to 1.
        metrics: functions of the unroll and the batch, whose means are logged under their names.
        play_temperature: above 0, a trained agent draws its moves from policy^(1/T).
    """

    model: Model
    planner: Planner | None  # None follows the prior, as `search.simulations=0` asks.
    value_target: ValueTarget
    losses: tuple[LossTerm, ...]
    optimizer: optax.GradientTransformation
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    play_temperature: float = 0.0

    @property
    def learned(self) -> LearnedModel:
        """The model's networks."""
        if self.model.learned is None:
            raise InputError("This algorithm has no networks.")
        return self.model.learned

    def with_losses(self, **terms: tuple[float, Callable[..., Array]] | None) -> Self:
        """Sets terms as `name=(weight, function)`. None, or a weight of 0, drops a term."""
        merged: dict[str, Any] = {term.name: term[1:] for term in self.losses}
        known = [*merged, *LossConfig.model_fields]
        if unknown := [name for name, term in terms.items() if term is None and name not in known]:
            raise InputError(f"There is no loss term '{unknown[0]}'. {nearest(unknown[0], known)}")
        merged |= terms
        kept = (
            LossTerm(name, *term)
            for name, term in merged.items()
            if term and (term[0] or name not in terms)
        )
        return replace(self, losses=tuple(kept))

    def with_learned(self, learned: LearnedModel) -> Self:
        """Replaces the learned model, wherever in `model` it is."""
        return replace(self, model=replace_within(self.model, LearnedModel, lambda _: learned))

    def with_networks(self, networks: OwnNetworks) -> Self:
        """Puts your own Flax modules in place of the algorithm's."""
        learned = self.learned
        modules = {name: getattr(networks, name) for name in networks.names}
        if "prediction" in modules:
            modules["prediction"] = learned.networks["prediction"].clone(body=networks.prediction)
        if "dynamics" not in learned.networks:  # So that one set of modules serves a comparison.
            modules.pop("dynamics", None)
        return self.with_learned(learned.with_networks(**modules))

    def plan(
        self,
        weights: Weights,
        key: Array,
        turn: Turn,
        exploration: Array | float = 0.0,
        progress: Array | float = 1.0,
        budget: Array | None = None,
    ) -> Plan:
        """Chooses actions for a batch of turns. `Context` explains the last three arguments."""
        explores = jnp.asarray(exploration) > 0
        if self.planner is None:
            temperature = jnp.where(explores, 1.0, self.play_temperature)
            return self.model.follow_prior(weights.params, key, turn, temperature)
        root, legal = self.model.enter(weights.params, key, turn)
        context = Context(
            self.model, weights.params, legal, exploration, progress, weights.return_scale, budget
        )
        plan = self.planner(key, root, context)
        if not isinstance(self.planner, TreeSearch):
            plan = checked_plan(plan, legal)
        if self.play_temperature:
            key = jax.random.fold_in(key, 7)
            drawn = sample_by_temperature(key, plan.policy, self.play_temperature)
            plan = plan._replace(action=jnp.where(explores, plan.action, drawn))
        return self.model.leave(plan, root)

    def stored_value(self, weights: Weights, plan: Plan) -> Array:
        """The plan's value, clipped to the bins, which imagined rewards can carry it beyond."""
        reach = self.learned.support(weights.params).reach
        return jnp.clip(plan.value, -reach, reach)


class MissingSimulator(InputError):
    """A builder raises this if it needs the game's rules, so that `load` then finds them."""
