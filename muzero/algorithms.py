"""Each algorithm as a composition of a model, a planner and loss terms."""

from collections.abc import Callable
from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from muzero.config.schema import Config, SearchConfig
from muzero.learning import losses
from muzero.learning.learner import Weights
from muzero.models.learned import LearnedModel, Params
from muzero.networks.networks import Networks, choose_torso
from muzero.search.engine import Engine
from muzero.search.forms import choose_form
from muzero.search.mctx_backend import OnMctx
from muzero.search.planners import GumbelPlanner, Plan, PuctPlanner
from muzero.search.qtransforms import CompletedQ, SiblingRange, TreeRange
from muzero.search.rules import Puct
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError, nearest

PlannerFactory = Callable[[SearchConfig, Array, Array], PuctPlanner | GumbelPlanner]
"""(settings, exploration: 1 in training and 0 in evaluation, the smallest range of Q)."""


def puct(search: SearchConfig, exploration: Array, min_range: Array) -> PuctPlanner:
    qtransform = (TreeRange if search.q_range == "tree" else SiblingRange)(min_range)
    return PuctPlanner(
        search.simulations,
        Puct(qtransform, search.c_init, search.c_base),
        dirichlet_fraction=exploration * search.dirichlet_fraction,
        dirichlet_alpha=search.dirichlet_alpha,
        temperature=exploration * search.temperature,
    )


def gumbel(search: SearchConfig, exploration: Array, min_range: Array) -> GumbelPlanner:
    return GumbelPlanner(
        search.simulations,
        CompletedQ(search.value_scale, min_range=min_range),
        search.considered_actions,
        gumbel_scale=exploration * search.gumbel_scale,
        round_at_a_time=search.halving == "rounds",
    )


PLANNERS: dict[str, PlannerFactory] = {"muzero": puct, "gumbel_muzero": gumbel}


@dataclass(frozen=True)
class Algorithm:
    model: LearnedModel
    planner: PlannerFactory
    search: SearchConfig
    loss_terms: tuple[losses.LossTerm, ...]

    def plan(
        self, weights: Weights, key: Array, observation: Array, legal: Array, exploration: Array
    ) -> Plan:
        """Searches from observations `[B, ...]` with masks `[B, A]`. The tree is left out."""
        # Gaps in Q that are tiny beside the task's returns are noise, and must not be stretched.
        min_range = jnp.maximum(self.search.min_q_range * weights.return_scale, 1e-8)
        planner = self.planner(self.search, exploration, min_range)
        form = choose_form(self.search.form, self.search.simulations, legal.shape[-1])
        engine = Engine(lambda *inputs: self.model.step(weights.params, *inputs), form)
        search = OnMctx(planner) if self.search.backend == "mctx" else planner
        root = self.model.root(weights.params, observation)
        return search(engine, key, root, legal)._replace(tree=None)


def compose(config: Config, spec: EnvSpec) -> Algorithm:
    """The algorithm that `config` names, sized for an environment."""
    if config.algorithm not in PLANNERS:
        raise InputError(
            f"Unknown algorithm '{config.algorithm}'. {nearest(config.algorithm, PLANNERS)}"
        )
    shape = spec.observations.encoded_shape
    network = config.network.model_copy(update={"torso": choose_torso(config.network.torso, shape)})
    sign = 1 if spec.num_players == 1 else -1
    model = LearnedModel(Networks(network, spec.num_actions), sign * config.discount)
    terms = (
        losses.LossTerm("policy", config.loss.policy, losses.policy_loss),
        losses.LossTerm("value", config.loss.value, losses.value_loss),
        losses.LossTerm("reward", config.loss.reward, losses.reward_loss),
        losses.LossTerm("consistency", config.loss.consistency, losses.consistency_loss),
        losses.LossTerm("entropy", config.loss.entropy, losses.entropy_loss),
    )
    active = tuple(term for term in terms if term.weight)
    search = config.search
    if search.halving == "auto":
        # On a CPU, fewer and wider model calls pay only for convolutions or for many actions.
        is_cheap = network.torso != "residual" and spec.num_actions < 16
        halving = "sequential" if jax.default_backend() == "cpu" and is_cheap else "rounds"
        search = search.model_copy(update={"halving": halving})
    return Algorithm(model, PLANNERS[config.algorithm], search, active)


def initial_params(algorithm: Algorithm, spec: EnvSpec, seed: Array | int) -> Params:
    observation = jnp.zeros((1, *spec.observations.encoded_shape), spec.observations.dtype)
    # XLA's own generator compiles in a fraction of the time of JAX's default, once for each layer.
    key = jax.random.key(seed, impl="unsafe_rbg")
    return algorithm.model.networks.init(key, observation, jnp.zeros(1, jnp.int32))
