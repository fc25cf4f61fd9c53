"""Planning in the true rules: AlphaZero (Silver et al., 2018) and UCT (Kocsis and Szepesvári)."""

from dataclasses import replace

import optax

from muzero.algorithms.base import Algorithm, MissingSimulator
from muzero.config import Config
from muzero.config.registry import register
from muzero.learning import losses
from muzero.learning.optimizers import make_optimizer
from muzero.learning.value_targets import NStep
from muzero.models.evaluators import ByNetwork, ByRollout, Mixed
from muzero.models.learned import LearnedModel
from muzero.models.simulated import Evaluator, SimulatedModel
from muzero.models.stochastic_simulator import StochasticSimulatedModel
from muzero.planning import tree_search
from muzero_envs.base import EnvSpec, Simulator


def alphazero(config: Config, spec: EnvSpec, simulator: Simulator | None = None) -> Algorithm:
    """PUCT in the simulator, with MuZero's network but for its dynamics and its reward."""
    simulator, search = _needed(simulator, config), config.search
    learned = LearnedModel.from_config(config, spec).with_networks(dynamics=None)
    learned = replace(learned.with_heads(reward=None), unroll_steps=0)
    network = ByNetwork(learned)
    evaluate: Evaluator = network
    if search.rollout_weight:
        policy = network if search.rollout_policy == "network" else None
        evaluate = Mixed(network, _rollouts(config, simulator, policy), search.rollout_weight)
    return Algorithm(
        model=_simulated(config, simulator, evaluate, learned),
        planner=tree_search(config, "puct"),
        value_target=NStep.from_config(config),
        losses=(),
        optimizer=make_optimizer(config.optimizer),
    ).with_losses(
        policy=(config.loss.policy, losses.policy_loss),
        value=(config.loss.value, losses.value_loss),
        entropy=(config.loss.entropy, losses.entropy_loss),
    )


def gumbel_alphazero(
    config: Config, spec: EnvSpec, simulator: Simulator | None = None
) -> Algorithm:
    """AlphaZero with Gumbel MuZero's search."""
    return replace(alphazero(config, spec, simulator), planner=tree_search(config, "gumbel"))


def uct(config: Config, spec: EnvSpec, simulator: Simulator | None = None) -> Algorithm:
    """UCB1 in the simulator, with random rollouts. It has nothing to train."""
    simulator = _needed(simulator, config)
    return Algorithm(
        model=_simulated(config, simulator, _rollouts(config, simulator), None),
        planner=tree_search(config, "ucb1"),
        value_target=NStep.from_config(config),
        losses=(),
        optimizer=optax.identity(),
    )


def _needed(simulator: Simulator | None, config: Config) -> Simulator:
    if simulator is None:
        raise MissingSimulator(
            f"{config.algorithm} plans with the game's rules, and this environment has no "
            "simulator: it can only be stepped. Use a pgx board game or a "
            "muzero_envs.base.Simulator, or algorithm=gumbel_muzero, which needs no rules."
        )
    return simulator


def _rollouts(config: Config, simulator: Simulator, policy: ByNetwork | None = None) -> ByRollout:
    search = config.search
    return ByRollout(simulator, config.discount, policy, search.rollouts, search.rave > 0)


def _simulated(
    config: Config, simulator: Simulator, evaluate: Evaluator, learned: LearnedModel | None
) -> SimulatedModel:
    parts = simulator, evaluate, config.discount, learned
    if simulator.is_stochastic:
        return StochasticSimulatedModel(*parts, draws=config.search.draws)
    return SimulatedModel(*parts)


register("alphazero", alphazero)
register("gumbel_alphazero", gumbel_alphazero)
register("uct", uct)
