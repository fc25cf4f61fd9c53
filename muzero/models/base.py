"""What a planner needs from a model."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.config import Config
from muzero.networks.networks import Params
from muzero.search.planners import Plan, sample_by_temperature
from muzero.search.variants.chance import with_no_outcomes
from muzero_envs.base import EnvSpec, Turn
from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from muzero.models.learned import LearnedModel


class Model(ABC):
    """What a planner expands: a prior and a value at each node, and a reward on each edge.

    A value is for the player to move, and a reward for the player who moved. A discount is signed:
    γ, or -γ where the turn passes, or 0 at the end. A subclass is a frozen dataclass.
    """

    knows_rules = False
    """Whether it steps the true simulator. It then needs states, and its endings are certain."""
    lists_actions = True
    """Whether edge i is the environment's action i at every node."""

    if TYPE_CHECKING:  # A subclass may have these as fields or as properties.

        @property
        def learned(self) -> "LearnedModel | None":
            """The part that training fits."""

        @property
        def spec(self) -> EnvSpec: ...

        @property
        def discount(self) -> float: ...

    @abstractmethod
    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        """The prior, value and embedding of observations `[B, ...]`, or of a simulator's states."""

    @abstractmethod
    def step(
        self, params: Params, key: Array, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        """Follows one edge from each of B embeddings, as mctx's `recurrent_fn` does.

        An edge whose logit is -inf is never tried.
        """

    @property
    def num_choices(self) -> int:
        """How many of a node's edges a player chooses among."""
        return self.spec.num_actions

    @property
    def outcomes(self) -> int:
        """Above 0, each action leads to a chance node with so many edges, after the choices."""
        return 0

    @property
    def policy_shape(self) -> tuple[int, ...]:
        """The shape of one policy target, as `leave` gives it."""
        return (self.spec.num_actions,)

    def enter(self, params: Params, key: Array, turn: Turn) -> tuple[RootFnOutput, Array]:
        """The root that a planner starts from, and the mask `[B, edges]` of its legal edges."""
        root = self.root(params, turn.observation, turn.state)
        logits = with_no_outcomes(root.prior_logits, self.outcomes)
        return root.replace(prior_logits=logits), with_no_outcomes(turn.legal, self.outcomes)

    def leave(self, plan: Plan, root: RootFnOutput) -> Plan:
        """Restates a plan over the root's edges in terms of the environment's actions."""
        return plan._replace(policy=plan.policy[:, : self.num_choices])

    def edge_actions(self, embedding: Any) -> Array | None:
        """`[..., edges, parts]` the action of each edge of nodes, unless it `lists_actions`."""
        return None

    def follow_prior(self, params: Params, key: Array, turn: Turn, temperature: Array) -> Plan:
        """Acts with no search, in proportion to prior^(1/T)."""
        root, legal = self.enter(params, key, turn)
        policy = jax.nn.softmax(root.prior_logits, where=legal)
        action = sample_by_temperature(key, policy, temperature)
        return self.leave(Plan(action, policy, root.value), root)

    def check(self, config: Config) -> None:
        """Raises `InputError` if the finished model cannot work with these settings."""
        if self.spec.vectors is not None and self.lists_actions:
            raise InputError(
                f"{config.algorithm} lists every action, which needs Discrete ones. Use "
                "algorithm=gumbel_sampled_muzero or sampled_muzero."
            )


def replace_within(model: Any, kind: type, change: Callable[[Any], Any]) -> Any:
    """Applies `change` to each part of type `kind`, in a model made of nested dataclasses."""
    if isinstance(model, kind):
        return change(model)
    if not dataclasses.is_dataclass(model) or isinstance(model, type):
        return model
    parts = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    changed = {name: replace_within(part, kind, change) for name, part in parts.items()}
    is_same = all(changed[name] is part for name, part in parts.items())
    return model if is_same else dataclasses.replace(model, **changed)


def merged_logits(identities: Array, weights: Array) -> Array:
    """Logits `[B, K]` for draws `[B, K, D]`. The first of equal draws gets all their weight."""
    is_same = (identities[:, :, None] == identities[:, None]).all(-1)
    is_first = is_same.argmax(-1) == jnp.arange(identities.shape[1])
    return jnp.where(is_first, jnp.log((is_same * weights[:, None]).sum(-1)), -jnp.inf)
