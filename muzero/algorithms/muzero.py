"""MuZero (Schrittwieser et al., 2020) and Gumbel MuZero (Danihelka et al., 2022)."""

from dataclasses import replace

from muzero.algorithms.base import Algorithm
from muzero.algorithms.parts.consistency import with_consistency
from muzero.algorithms.parts.observation import with_observation_loss
from muzero.algorithms.parts.value_prefix import with_value_prefix
from muzero.config import Config
from muzero.config.registry import register
from muzero.learning import losses
from muzero.learning.optimizers import make_optimizer
from muzero.learning.value_targets import NStep
from muzero.models.learned import LearnedModel
from muzero.planning import tree_search
from muzero_envs.base import EnvSpec, Simulator


def muzero(config: Config, spec: EnvSpec, simulator: Simulator | None = None) -> Algorithm:
    """PUCT in a learned model, trained on the search's visits and on n-step returns."""
    model = LearnedModel.from_config(config, spec)
    if config.loss.turn:
        model = model.with_heads(turn=3)
    algorithm = Algorithm(
        model=model,
        planner=tree_search(config, "puct"),
        value_target=NStep.from_config(config),
        losses=(),
        optimizer=make_optimizer(config.optimizer),
    ).with_losses(
        policy=(config.loss.policy, losses.policy_loss),
        value=(config.loss.value, losses.value_loss),
        reward=(config.loss.reward, losses.reward_loss),
        turn=(config.loss.turn, losses.turn_loss),
    )
    if config.targets.value_prefix:
        algorithm = with_value_prefix(algorithm, config)
    if config.loss.consistency:
        algorithm = with_consistency(algorithm, config)
    if config.loss.observation:
        algorithm = with_observation_loss(algorithm, config)
    return algorithm.with_losses(entropy=(config.loss.entropy, losses.entropy_loss))


def gumbel_muzero(config: Config, spec: EnvSpec, simulator: Simulator | None = None) -> Algorithm:
    """MuZero with Sequential Halving, trained on the improved policy softmax(logits + σ(Q̂))."""
    return replace(muzero(config, spec), planner=tree_search(config, "gumbel"))


register("muzero", muzero)
register("gumbel_muzero", gumbel_muzero)
