"""MuZero's three functions as one Flax module."""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from muzero.config.schema import NetworkConfig
from muzero.networks.distributions import Distribution
from muzero.networks.inputs import STATISTICS, Mixed, Standardize, as_real, unpack
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.networks.torsos import (
    ChanceEncoder,
    Decoder,
    Dynamics,
    Heads,
    Projector,
    Representation,
    RewardMemory,
    normalise,
)
from muzero_envs.errors import InputError
from muzero_envs.spaces import Space

REWARD_UNIT = "reward_unit"


class Prediction(NamedTuple):
    """What a latent state predicts, as float32 logits."""

    policy: Array  # [B, A]
    value: Array  # [B, bins], for the player to move.
    # Of the move that led here, so meaningless at the root:
    reward: Array | None = None  # [B, bins]
    turn: Array | None = None  # [B, 3] the turn passed, the game ended, the mover moves again.
    chance: Array | None = None  # [B, codes] what follows, if this is an afterstate.


class Networks(nn.Module):
    """s⁰ = represent(o); sᵏ = advance(sᵏ⁻¹, aᵏ); (pᵏ, vᵏ, rᵏ) = predict(sᵏ)."""

    config: NetworkConfig  # With its torso chosen.
    num_actions: int
    has_dynamics: bool = True
    """False leaves AlphaZero's network: the representation, a policy and a value."""
    predicts_turn: bool = False
    decoded_shape: tuple[int, ...] | None = None
    """The shape of an observation, if latent states are also trained to reproduce it."""
    remembers_rewards: bool = False
    """Whether `remember` predicts sums of rewards, and `predict` none."""
    packed: Space | None = None
    """The observations' space, if it packs images with other parts."""
    own: OwnNetworks = BUILT_IN
    codes: int = 0
    """Above 0, an action leads to an afterstate, and then one of so many codes to a state."""
    distribution: Distribution | None = None
    """Set if the policy is one to draw actions from, and not a logit for each."""

    def setup(self) -> None:
        config, own, dtype = self.config, self.own, jnp.dtype(self.config.dtype)
        self.representation = own.representation or Representation(
            config.torso,
            config.width,
            config.channels,
            config.kernel,
            config.patch,
            config.blocks,
            config.pooling,
            config.view_radius,
            dtype,
        )
        self.standardize = Standardize(by_pixel=config.remove_background)
        inputs = self.distribution.features if self.distribution else self.num_actions + self.codes
        self.dynamics = own.dynamics or Dynamics(inputs, config.blocks, dtype)
        self.chance_encoder = ChanceEncoder(self.codes, config.width, dtype)
        sizes = tuple(self._head_sizes.values())
        self.prediction = Heads(sizes, config.width, config.head_blocks, dtype, own.prediction)
        self.decoder = Decoder(self.decoded_shape or (), dtype)
        self.reward_memory = RewardMemory(config.lstm_width, config.bins, dtype)
        size = config.projection
        self.projector = Projector((size, size), size, dtype)
        self.predictor = Projector((max(size // 2, 1),), size, dtype)
        self.auxiliary = own.auxiliary
        if config.max_return is None:
            self.variable(STATISTICS, REWARD_UNIT, jnp.zeros, (), jnp.float32)

    def observe(self, observation: Array) -> Array | Mixed:
        """Real-valued observations are standardised. Flags and pixels have a known scale."""

        def scaled(x: Array) -> Array:
            if self.config.remove_background:
                return self.standardize(as_real(x, jnp.float32)).astype(self.config.dtype)
            is_real = x.dtype == jnp.float32 and self.config.standardize_observations
            return as_real(self.standardize(x) if is_real and x.size else x, self.config.dtype)

        return jax.tree.map(
            scaled, unpack(observation, self.packed) if self.packed else observation
        )

    def represent(self, observation: Array) -> Array:
        has_magnitude = () if self.own.representation else (observation.dtype == jnp.float32,)
        latent = self.representation(self.observe(observation), *has_magnitude)
        return normalise(latent, self.config.latent_norm)

    def advance(self, latent: Array, action: Array) -> Array:
        action = self.distribution.encode(action) if self.distribution else action
        following = self.dynamics(latent, action)
        if following.shape != latent.shape:
            raise InputError(
                f"The dynamics must keep a latent state's shape {latent.shape[1:]}, "
                f"but gave {following.shape[1:]}."
            )
        return normalise(following.astype(latent.dtype), self.config.latent_norm)

    def predict(self, latent: Array) -> Prediction:
        return Prediction(**dict(zip(self._head_sizes, self.prediction(latent), strict=True)))

    def encode_chance(self, afterstate: Array, observed: Array, facts: Array) -> Array:
        return self.chance_encoder(afterstate, observed, facts)

    def decode(self, latent: Array) -> Array:
        return self.decoder(latent)

    def remember(self, memory: Array, latent: Array) -> tuple[Array, Array]:
        return self.reward_memory(memory, latent)

    def project(self, latent: Array) -> Array:
        """`[B, projection]`, standardised over the batch, which keeps it from collapsing."""
        return jax.nn.standardize(self.projector(latent), 0)

    def anticipate(self, latent: Array) -> Array:
        """An imagined latent state's guess at the projection of the real one."""
        return self.predictor(self.project(latent))

    def run_auxiliary(self, latent: Array) -> Any:
        if self.auxiliary is None:
            raise InputError("A loss term uses the auxiliary network, and OwnNetworks has none.")
        return self.auxiliary(latent)

    def blank_memory(self, batch_size: int) -> Array:
        return jnp.zeros((batch_size, 2, self.config.lstm_width), self.config.dtype)

    def __call__(self, observation: Array, action: Array) -> Prediction:
        """Uses every parameter, for `init`."""
        latent = self.represent(observation)
        if self.decoded_shape:
            self.decode(latent)
        if self.remembers_rewards:
            self.remember(self.blank_memory(len(latent)), latent)
        if self.config.projection:
            self.anticipate(latent)
        if self.codes:
            self.encode_chance(latent, latent, jnp.zeros((len(latent), 2)))
        if self.own.auxiliary:
            self.run_auxiliary(latent)
        return self.predict(self.advance(latent, action) if self.has_dynamics else latent)

    @property
    def _head_sizes(self) -> dict[str, int]:
        sizes = {
            "policy": self.distribution.outputs if self.distribution else self.num_actions,
            "value": self.config.bins,
            "reward": self.config.bins * (self.has_dynamics and not self.remembers_rewards),
            "turn": 3 * self.predicts_turn,
            "chance": self.codes,
        }
        return {name: size for name, size in sizes.items() if size}
