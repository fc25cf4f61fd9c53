"""Sampled MuZero (Hubert et al., 2021): a node's edges are K draws from its policy."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.algorithms.base import Algorithm
from muzero.algorithms.muzero import muzero
from muzero.config import Config
from muzero.config.registry import register
from muzero.learning.batch import Batch
from muzero.learning.losses import Unroll
from muzero.models.base import Model, merged_logits
from muzero.models.learned import LearnedModel
from muzero.networks.distributions import Distribution, Gaussian, distribution_for
from muzero.networks.networks import Params
from muzero.planning import tree_search
from muzero.search.planners import Plan
from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError


def sampled_muzero(config: Config, spec: EnvSpec, simulator: Simulator | None = None) -> Algorithm:
    """MuZero over a few actions drawn at each node, for actions that are too many to list."""
    if spec.vectors is not None and spec.num_players == 2:
        raise InputError("A game for two needs Discrete actions.")
    if config.replay.symmetries:
        raise InputError(
            f"Symmetries rearrange a list of all actions, which {config.algorithm} does not keep. "
            "Set replay.symmetries=false."
        )
    algorithm, distribution = muzero(config, spec), distribution_for(spec)
    learned = algorithm.learned.with_heads(policy=distribution.outputs)
    dynamics = learned.networks["dynamics"].clone(num_actions=distribution.features)
    learned, search = learned.with_networks(dynamics=dynamics), config.search
    model = SampledModel(learned, distribution, search.samples, search.sample_temperature)
    return replace(algorithm, model=model).with_losses(
        policy=(config.loss.policy, sampled_policy_loss),
        entropy=(config.loss.entropy, sampled_entropy_loss),
    )


def gumbel_sampled_muzero(
    config: Config, spec: EnvSpec, simulator: Simulator | None = None
) -> Algorithm:
    """Sampled MuZero with Gumbel MuZero's search over the draws."""
    return replace(sampled_muzero(config, spec), planner=tree_search(config, "gumbel"))


def sampled_policy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Minus the log probability of the root's draws, weighted by the search's policy."""
    draws, weights = batch.policies[..., :-1], batch.policies[..., -1]
    logs = distribution_for(unrolled.model.spec).log_probability(unrolled.prediction.policy, draws)
    return jnp.where(batch.searched, -(weights * logs).sum(-1), 0.0)


def sampled_entropy_loss(unrolled: Unroll, batch: Batch) -> Array:
    """Minus the policy's entropy."""
    entropy = distribution_for(unrolled.model.spec).entropy(unrolled.prediction.policy)
    return jnp.where(batch.searched, -entropy, 0.0)


class SampledEmbedding(NamedTuple):
    inner: Any  # The learned model's embedding.
    draws: Array  # [B, K, D]


@dataclass(frozen=True)
class SampledModel(Model):
    """Draws come from β ∝ π^(1/T), and the search's prior is (β̂ / β)·π, with β̂ their frequencies.

    A plan's policy is `[B, K, D + 1]`: each draw, and then its weight.
    """

    learned: LearnedModel
    distribution: Distribution
    samples: int
    temperature: float
    lists_actions = False

    @property
    def spec(self) -> EnvSpec:
        return self.learned.spec

    @property
    def discount(self) -> float:
        return self.learned.discount

    @property
    def num_choices(self) -> int:
        return self.samples

    @property
    def policy_shape(self) -> tuple[int, ...]:
        return self.samples, self.distribution.parts + 1

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        return self.learned.root(params, observation)

    def enter(self, params: Params, key: Array, turn: Turn) -> tuple[RootFnOutput, Array]:
        root = self._masked_root(params, turn)
        logits, draws = self._draw(root.prior_logits, key)
        root = root.replace(prior_logits=logits, embedding=SampledEmbedding(root.embedding, draws))
        return root, logits > -jnp.inf

    def step(
        self, params: Params, key: Array, action: Array, embedding: SampledEmbedding
    ) -> tuple[RecurrentFnOutput, SampledEmbedding]:
        action = self._action(embedding, action)
        output, inner = self.learned.step(params, key, action, embedding.inner)
        logits, draws = self._draw(output.prior_logits, key)
        return output.replace(prior_logits=logits), SampledEmbedding(inner, draws)

    def leave(self, plan: Plan, root: RootFnOutput) -> Plan:
        policy = jnp.concatenate([root.embedding.draws, plan.policy[..., None]], -1)
        return plan._replace(action=self._action(root.embedding, plan.action), policy=policy)

    def edge_actions(self, embedding: SampledEmbedding) -> Array:
        return self.distribution.action(embedding.draws)

    def follow_prior(self, params: Params, key: Array, turn: Turn, temperature: Array) -> Plan:
        """The plan's policy is its one draw, which at temperature 0 is the prior's mode."""
        root = self._masked_root(params, turn)
        draws = self.distribution.draw(root.prior_logits, key, 1, jnp.maximum(temperature, 1e-7))
        size = len(draws)
        plan = Plan(jnp.zeros(size, jnp.int32), jnp.ones((size, 1), jnp.float32), root.value)
        return self.leave(plan, root.replace(embedding=SampledEmbedding(None, draws)))

    def _masked_root(self, params: Params, turn: Turn) -> RootFnOutput:
        root = self.root(params, turn.observation)
        return root.replace(prior_logits=jnp.where(turn.legal, root.prior_logits, -1e30))

    def _draw(self, outputs: Array, key: Array) -> tuple[Array, Array]:
        draws = self.distribution.draw(outputs, key, self.samples, self.temperature)
        # log π - log β, up to a constant.
        correction = jnp.zeros(draws.shape[:2], jnp.float32)
        if self.temperature != 1:
            logs = self.distribution.log_probability(outputs, draws)
            correction = (1 - 1 / self.temperature) * logs
        if isinstance(self.distribution, Gaussian):  # Its draws never repeat.
            return correction, draws
        return merged_logits(draws, jax.nn.softmax(correction)), draws

    def _action(self, embedding: SampledEmbedding, edge: Array) -> Array:
        return self.distribution.action(embedding.draws[jnp.arange(len(edge)), edge])


register("sampled_muzero", sampled_muzero)
register("gumbel_sampled_muzero", gumbel_sampled_muzero)
