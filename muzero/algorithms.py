"""Each algorithm as a composition of a model, a planner and loss terms."""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
from jax import Array

from muzero.combinations import Recipe, check_combination
from muzero.config.schema import Config, SearchConfig, TargetConfig
from muzero.learning import losses
from muzero.learning.learner import Weights
from muzero.models.base import Model, Params
from muzero.models.dice import DiceModel
from muzero.models.evaluators import RolloutPolicy
from muzero.models.learned import LearnedModel
from muzero.models.prefix import PrefixModel
from muzero.models.sampled import SampledModel
from muzero.models.simulated import SimulatedModel
from muzero.models.stochastic import StochasticModel
from muzero.networks.distributions import distribution_for
from muzero.networks.inputs import STATISTICS
from muzero.networks.networks import Networks
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.networks.suitability import choose_torso
from muzero.networks.torsos import PLANAR_TORSOS
from muzero.planning import make_evaluator, make_planner
from muzero.search.engine import Engine
from muzero.search.engine.forms import choose_form
from muzero.search.mctx_compat.backend import OnMctx
from muzero.search.planners import GumbelPlanner, Plan, VisitPlanner
from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError, nearest

RECIPES = {
    "muzero": Recipe("puct"),
    "gumbel_muzero": Recipe("gumbel"),
    # These two differ from MuZero only in their settings: configs/defaults/efficientzero.yaml.
    "efficientzero": Recipe("puct"),
    "gumbel_efficientzero": Recipe("gumbel"),
    "stochastic_muzero": Recipe("puct", learns_chance=True),
    "sampled_muzero": Recipe("puct", samples=True),
    "alphazero": Recipe("puct", knows_rules=True),
    "gumbel_alphazero": Recipe("gumbel", knows_rules=True),
    "uct": Recipe("ucb1", knows_rules=True, learns=False),
}


@dataclass(frozen=True)
class Algorithm:
    model: Model
    num_players: int
    search: SearchConfig
    learned: LearnedModel  # What training fits. For MuZero it is `model` too.
    targets: TargetConfig
    loss_terms: tuple[losses.LossTerm, ...]
    input_shape: tuple[int, ...]  # Of one observation with its history.

    def plan(self, weights: Weights, key: Array, turn: Turn, exploration: Array) -> Plan:
        """Searches from a batch of turns."""
        planner = self.planner(weights, exploration)
        engine = self.engine(weights, self.search.simulations)
        search = OnMctx(planner) if self.search.backend == "mctx" else planner
        root, legal = self.model.enter(weights.params, key, turn)
        return self.model.leave(search(engine, key, root, legal), root)

    @property
    def knows_rules(self) -> bool:
        return isinstance(self.model, SimulatedModel)

    @property
    def num_edges(self) -> int:
        """Of a node in the search."""
        networks = self.learned.networks
        listed = networks.num_actions + self.model.outcomes
        return self.search.samples if networks.distribution else listed

    @property
    def policy_shape(self) -> tuple[int, ...]:
        """Of one `Plan.policy`."""
        networks = self.learned.networks
        if networks.distribution is None:
            return (networks.num_actions,)
        return self.search.samples, networks.distribution.parts + 1

    def planner(self, weights: Weights, exploration: Array) -> VisitPlanner | GumbelPlanner:
        # Gaps in Q that are tiny beside the task's returns are noise, and must not be stretched.
        min_range = jnp.maximum(self.search.min_q_range * weights.return_scale, 1e-8)
        return make_planner(self.search, self.num_players, exploration, min_range)

    def engine(self, weights: Weights, room: int) -> Engine:
        """For trees with `room` for so many simulations."""
        search = self.search
        return Engine(
            lambda *inputs: self.model.step(weights.params, *inputs),
            choose_form(search.form, room, self.num_edges, sweeps=search.leaves == 1),
            knows_endings=self.model.knows_endings,
            first_outcome=self.learned.networks.num_actions if self.model.outcomes else None,
        )

    def stored_value(self, weights: Weights, plan: Plan) -> Array:
        """A search adds imagined rewards to values, so its own can leave the returns' range."""
        reach = self.learned.support(weights.params).reach
        return jnp.clip(plan.value, -reach, reach)


def find_recipe(name: str) -> Recipe:
    if name not in RECIPES:
        raise InputError(f"Unknown algorithm '{name}'. {nearest(name, RECIPES)}")
    return RECIPES[name]


def compose(
    config: Config,
    spec: EnvSpec,
    simulator: Simulator | None = None,
    own: OwnNetworks = BUILT_IN,
    rollout_policy: RolloutPolicy | None = None,
) -> Algorithm:
    """The algorithm that `config` names, sized for an environment."""
    recipe = find_recipe(config.algorithm)
    search = config.search
    if search.rule == "auto":
        search = search.model_copy(update={"rule": recipe.rule})
    check_combination(config, search, recipe, spec, simulator, own, rollout_policy is not None)
    imagines = not recipe.knows_rules
    learned = _learned_model(config, spec, recipe, own)
    networks = learned.networks

    model: Model = learned
    targets = config.targets
    if recipe.knows_rules:
        assert simulator is not None
        network = learned if recipe.learns else None
        evaluate = make_evaluator(search, simulator, config.discount, network, rollout_policy)
        model = SimulatedModel(simulator, evaluate, config.discount)
        if simulator.is_stochastic:
            model = DiceModel(simulator, evaluate, config.discount, search.draws)
        targets = targets.model_copy(update={"unroll": 0})
    elif networks.distribution is not None:
        model = SampledModel(
            learned, networks.distribution, search.samples, search.sample_temperature
        )

    predicts_turn, decodes = networks.predicts_turn, networks.decoded_shape is not None
    has_codes = recipe.learns_chance
    terms = (
        losses.LossTerm("policy", config.loss.policy, losses.policy_loss),
        losses.LossTerm("value", config.loss.value, losses.value_loss),
        losses.LossTerm("reward", config.loss.reward * imagines, losses.reward_loss),
        losses.LossTerm("turn", config.loss.turn * predicts_turn, losses.turn_loss),
        losses.LossTerm("consistency", config.loss.consistency * imagines, losses.consistency_loss),
        losses.LossTerm("observation", config.loss.observation * decodes, losses.observation_loss),
        losses.LossTerm("afterstate", config.loss.value * has_codes, losses.afterstate_loss),
        losses.LossTerm("chance", config.loss.chance * has_codes, losses.chance_loss),
        losses.LossTerm("commitment", config.loss.commitment * has_codes, losses.commitment_loss),
        losses.LossTerm("entropy", config.loss.entropy, losses.entropy_loss),
    )
    active = tuple(term for term in terms if term.weight)
    if search.halving == "auto":
        # On a CPU, fewer and wider model calls pay only for convolutions or for many actions.
        is_cheap = networks.config.torso not in PLANAR_TORSOS and spec.num_actions < 16
        halving = "sequential" if jax.default_backend() == "cpu" and is_cheap else "rounds"
        search = search.model_copy(update={"halving": halving})
    shape = spec.observations.stacked_shape(config.history)
    return Algorithm(model, spec.num_players, search, learned, targets, active, shape)


def _learned_model(config: Config, spec: EnvSpec, recipe: Recipe, own: OwnNetworks) -> LearnedModel:
    imagines = not recipe.knows_rules
    space, is_duel = spec.observations, spec.num_players == 2
    decodes = imagines and config.loss.observation > 0
    if decodes and space.dtype != "bool":
        raise InputError("loss.observation needs observations that are flags. Set it to 0.")
    torso = choose_torso(config.network, space)
    settings = {
        "torso": torso,
        "projection": config.network.projection * (imagines and config.loss.consistency > 0),
    }
    networks = Networks(
        config.network.model_copy(update=settings),
        spec.num_actions,
        has_dynamics=imagines,
        predicts_turn=imagines and config.loss.turn > 0,
        decoded_shape=space.stacked_shape(config.history) if decodes else None,
        remembers_rewards=imagines and config.targets.value_prefix,
        packed=space if space.image_shapes else None,
        own=own,
        codes=config.network.codes * recipe.learns_chance,
        distribution=distribution_for(spec) if recipe.samples else None,
    )
    discount = -config.discount if is_duel else config.discount
    if networks.remembers_rewards:
        return PrefixModel(networks, discount, config.targets.unroll)
    return (StochasticModel if networks.codes else LearnedModel)(networks, discount)


def initial_params(algorithm: Algorithm, spec: EnvSpec, seed: Array | int) -> Params:
    observation = jnp.zeros((1, *algorithm.input_shape), spec.observations.dtype)
    # XLA's own generator compiles in a fraction of the time of JAX's default, once for each layer.
    key = jax.random.key(seed, impl="unsafe_rbg")
    params = algorithm.learned.networks.init(key, observation, spec.blank_action[None])
    if others := params.keys() - {"params", STATISTICS}:
        raise InputError(
            f"Your networks may hold only parameters, but have '{min(others)}'. "
            "In place of BatchNorm, use LayerNorm or GroupNorm."
        )
    return params
