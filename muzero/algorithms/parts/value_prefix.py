"""EfficientZero's value prefix: the model predicts how much reward has come, not exactly when."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array, lax
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.learning.batch import Batch
from muzero.learning.losses import Unroll, reward_loss
from muzero.models.learned import LearnedModel
from muzero.networks.heads import Prediction, as_vector, head
from muzero.networks.networks import Params
from muzero.networks.products import activation_type, dense

_LSTM = "reward_memory"  # The name of its parameters in checkpoints.


def with_value_prefix(algorithm: Algorithm, config: Config) -> Algorithm:
    """Replaces the reward head with an LSTM that predicts the sum of the rewards so far."""
    network = config.network
    lstm = ValuePrefixLstm(network.lstm_width, network.bins, jnp.dtype(network.dtype))
    learned = algorithm.learned.with_heads(reward=None).with_networks(**{_LSTM: lstm})
    algorithm = algorithm.with_learned(learned.as_subclass(ValuePrefixModel))
    return algorithm.with_losses(reward=(config.loss.reward, value_prefix_loss))


def value_prefix_loss(unrolled: Unroll, batch: Batch) -> Array:
    """The reward's cross-entropy, with the target r¹ + ... + rᵏ at step k."""
    return reward_loss(unrolled, batch._replace(rewards=batch.rewards.cumsum(-1)))


class ValuePrefixLstm(nn.Module):
    """An LSTM over latent states, which predicts logits `[B, bins]` of the rewards' sum so far."""

    width: int
    bins: int
    dtype: Any

    @nn.compact
    def __call__(self, memory: Array, latent: Array) -> tuple[Array, Array]:
        """`memory` `[B, 2, width]` holds the cell and the hidden state."""
        vector = as_vector(latent, self.dtype)
        cell = nn.OptimizedLSTMCell(self.width, dtype=activation_type(self.dtype))
        carry, hidden = cell((memory[:, 0], memory[:, 1]), vector)
        hidden = nn.relu(dense(self.width, self.dtype)(hidden))
        return jnp.stack(carry, 1).astype(memory.dtype), head(hidden, self.bins, self.dtype)

    @nn.nowrap
    def example_inputs(self, latent: Array) -> tuple[Array, Array]:
        """A blank memory, and `latent`."""
        return jnp.zeros((len(latent), 2, self.width), activation_type(self.dtype)), latent


class PrefixEmbedding(NamedTuple):
    latent: Array
    memory: Array  # [B, 2, width] the LSTM's.
    prefix: Array  # [B] the sum of the rewards since the memory was blank.
    depth: Array  # [B] the moves since then.


@dataclass(frozen=True)
class ValuePrefixModel(LearnedModel):
    """An LSTM predicts uᵏ = r¹ + ... + rᵏ, and the search's reward is uᵏ - uᵏ⁻¹.

    The sum starts again every K moves, as training unrolls no further.
    """

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        root, size = super().root(params, observation), len(observation)
        blank, latent = self.networks[_LSTM].example_inputs(root.embedding)
        zeros = jnp.zeros(size, jnp.float32), jnp.zeros(size, jnp.int32)
        return root.replace(embedding=PrefixEmbedding(latent, blank, *zeros))

    def step(
        self, params: Params, key: Array | None, action: Array, embedding: PrefixEmbedding
    ) -> tuple[RecurrentFnOutput, PrefixEmbedding]:
        latent = self.dynamics(params, embedding.latent, action)
        memory, logits = self.networks.apply(params, _LSTM, embedding.memory, latent)
        prefix = self.support(params).mean(logits)
        output = self.edge(params, self.prediction(params, latent), prefix - embedding.prefix)
        depth = (embedding.depth + 1) % self.unroll_steps
        goes_on = depth > 0
        memory, prefix = memory * goes_on[:, None, None], prefix * goes_on
        return output, PrefixEmbedding(latent, memory, prefix, depth)

    def predictions(self, params: Params, latents: Array) -> Prediction:
        def step(memory: Array, latent: Array) -> tuple[Array, Array]:
            return self.networks.apply(params, _LSTM, memory, latent)

        blank, _ = self.networks[_LSTM].example_inputs(latents[:, 0])
        _, logits = lax.scan(step, blank, latents[:, 1:].swapaxes(0, 1))
        logits = jnp.pad(logits.swapaxes(0, 1), ((0, 0), (1, 0), (0, 0)))
        return Prediction(super().predictions(params, latents), reward=logits)
