"""MuZero's model: three networks, and nothing of the environment's rules."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.config.schema import Config, NetworkConfig
from muzero.models.base import Model
from muzero.networks.heads import Heads, Prediction
from muzero.networks.inputs import STATISTICS, Mixed, Standardize, as_real, unpack
from muzero.networks.networks import Networks, Params
from muzero.networks.products import activation_type
from muzero.networks.suitability import choose_torso
from muzero.networks.support import Support, automatic_limit, fitted_unit
from muzero.networks.torsos import Dynamics, Representation, normalise
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError

REWARD_UNIT = "reward_unit"
Kind = TypeVar("Kind", bound="LearnedModel")


@dataclass(frozen=True)
class LearnedModel(Model):
    """s⁰ = representation(o); sᵏ = dynamics(sᵏ⁻¹, aᵏ); (pᵏ, vᵏ, rᵏ) = prediction(sᵏ)."""

    spec: EnvSpec
    networks: Networks
    settings: NetworkConfig
    history: int
    discount: float
    unroll_steps: int  # K. It is 0 for a model without dynamics.

    @classmethod
    def from_config(cls, config: Config, spec: EnvSpec) -> Self:
        """The networks that `config.network` describes, with a policy, a value and a reward."""
        network, space = config.network, spec.observations
        dtype = jnp.dtype(network.dtype)
        sizes = ("policy", spec.num_actions), ("value", network.bins), ("reward", network.bins)
        representation = Representation(
            choose_torso(network, space),
            network.width,
            network.channels,
            network.kernel,
            network.patch,
            network.blocks,
            network.pooling,
            network.view_radius,
            space.dtype == "float32",
            dtype,
        )
        networks = Networks(
            standardize=Standardize(by_pixel=network.remove_background),
            representation=representation,
            dynamics=Dynamics(spec.num_actions, network.blocks, dtype),
            prediction=Heads(sizes, network.width, network.head_blocks, dtype),
        )
        return cls(spec, networks, network, config.history, config.discount, config.targets.unroll)

    def with_networks(self, **modules: nn.Module | None) -> Self:
        """Adds modules or replaces them by name, and removes those that are None.

        A further module takes latent states, unless it has a method `example_inputs(latent)`.
        """
        return replace(self, networks=Networks(**{**self.networks, **modules}))

    def with_heads(self, **sizes: int | None) -> Self:
        """Adds or resizes linear heads of the prediction network. A size of None removes one."""
        heads = self.networks["prediction"]
        kept = tuple((name, size) for name, size in (self.head_sizes | sizes).items() if size)
        return self.with_networks(prediction=heads.clone(sizes=kept))

    def as_subclass(self, kind: type[Kind], **fields: Any) -> Kind:
        """The same networks in a subclass, which overrides methods and may add `fields`."""
        shared = {
            field.name: getattr(self, field.name) for field in dataclasses.fields(LearnedModel)
        }
        return kind(**shared, **fields)

    @property
    def learned(self) -> Self:
        return self

    @property
    def head_sizes(self) -> dict[str, int]:
        return dict(self.networks["prediction"].sizes)

    @property
    def input_shape(self) -> tuple[int, ...]:
        """The shape of one observation with its history."""
        return self.spec.observations.stacked_shape(self.history)

    @property
    def assumes_alternation(self) -> bool:
        """Whether it imagines that two players always take turns, having no head to tell."""
        imagines_two = self.spec.num_players == 2 and "dynamics" in self.networks
        return imagines_two and "turn" not in self.head_sizes

    def init(self, seed: Array | int) -> Params:
        """New parameters, and statistics that have seen nothing."""
        observation = jnp.zeros((1, *self.input_shape), self.spec.observations.dtype)

        def use_all(call: Callable[..., Any]) -> None:
            latent = call("representation", self._scaled(observation, call))
            for name, module in self.networks.items():
                if name == "dynamics":
                    call(
                        name, latent, self.encode_action(jnp.asarray(self.spec.blank_action[None]))
                    )
                elif name not in ("standardize", "representation"):
                    call(name, *getattr(module, "example_inputs", lambda x: (x,))(latent))

        # XLA's own generator compiles in a fraction of the time of JAX's default.
        params = self.networks.init(jax.random.key(seed, impl="unsafe_rbg"), use_all)
        if others := params.keys() - {"params", STATISTICS}:
            raise InputError(
                f"Your networks may hold only parameters, but have '{min(others)}'. "
                "In place of BatchNorm, use LayerNorm or GroupNorm."
            )
        # With JAX's 64-bit mode on, an initialiser that names no type gives float64.
        params = jax.tree.map(
            lambda x: x.astype(jnp.float32) if x.dtype == "float64" else x, params
        )
        if self.settings.max_return is None:
            params.setdefault(STATISTICS, {})[REWARD_UNIT] = jnp.zeros((), jnp.float32)
        return params

    def representation(self, params: Params, observation: Array) -> Array:
        """The latent states of observations `[B, ...]`, as replay stores them."""
        inputs = self._scaled(observation, lambda *call: self.networks.apply(params, *call))
        latent = self.networks.apply(params, "representation", inputs)
        return normalise(latent, self.settings.latent_norm)

    def dynamics(self, params: Params, latent: Array, action: Array) -> Array:
        """The latent states that follow actions `[B, ...]`."""
        following = self.networks.apply(params, "dynamics", latent, self.encode_action(action))
        if following.shape != latent.shape:
            raise InputError(
                f"The dynamics must keep a latent state's shape {latent.shape[1:]}, "
                f"but gave {following.shape[1:]}."
            )
        return normalise(following.astype(latent.dtype), self.settings.latent_norm)

    def prediction(self, params: Params, latent: Array) -> Prediction:
        return self.networks.apply(params, "prediction", latent)

    def encode_action(self, action: Array) -> Array:
        """What the dynamics network is given: a number, or features for an action with parts."""
        vectors = self.spec.vectors
        if vectors is None or vectors.kind == "real":
            return action
        one_hot = jax.nn.one_hot(action, max(vectors.sizes), dtype=jnp.float32)
        return one_hot.reshape(len(action), -1) / len(vectors.sizes) ** 0.5

    def support(self, params: Params) -> Support:
        """The bins of the value and reward heads."""
        bins, limit, unit = self.settings.bins, self.settings.max_return, 1.0
        if limit is None:
            limit, unit = automatic_limit(self.discount), abs(params[STATISTICS][REWARD_UNIT])
        return Support(bins, limit, unit, self.settings.value_mean == "transformed")

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        latent = self.representation(params, observation)
        prediction = self.prediction(params, latent)
        value = self.support(params).mean(prediction.value)
        return RootFnOutput(prior_logits=prediction.policy, value=value, embedding=latent)

    def step(
        self, params: Params, key: Array | None, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        latent = self.dynamics(params, embedding, action)
        prediction = self.prediction(params, latent)
        reward = self.support(params).mean(prediction.reward)
        return self.edge(params, prediction, reward), latent

    def edge(self, params: Params, prediction: Prediction, reward: Array) -> RecurrentFnOutput:
        """The result of `step`, from the prediction of the state that the edge leads to.

        With a `turn` head the discount is its mean, γ·(P(the mover moves again) - P(it passes)).
        """
        sign = jnp.full(reward.shape, 1 if self.spec.num_players == 1 else -1, jnp.float32)
        if "turn" in prediction:
            passes, _, stays = jax.nn.softmax(prediction.turn).T
            sign = stays - passes
        return RecurrentFnOutput(
            reward=reward,
            discount=self.discount * sign,
            prior_logits=prediction.policy,
            value=self.support(params).mean(prediction.value),
        )

    def unroll(self, params: Params, first: Array, batch: Any) -> tuple[Array, Any]:
        """The latent states `[B, K, ...]` that a `Batch`'s actions lead to from `first`.

        The second result becomes `Unroll.extras`, for a subclass's own losses.
        """

        def step(latent: Array, action: Array) -> tuple[Array, Array]:
            latent = self.dynamics(params, latent, action)
            # Halving the gradient at each step keeps its total constant in K (MuZero, appendix G).
            return optax.scale_gradient(latent, 0.5), latent

        return lax.scan(step, first, batch.actions.swapaxes(0, 1))[1].swapaxes(0, 1), None

    def observed_latents(self, params: Params, batch: Any) -> Array:
        """`[B, K, ...]` the latent states of a `Batch`'s later observations, with no gradient."""
        fixed = lax.stop_gradient(params)
        return on_all_steps(lambda x: self.representation(fixed, x), batch.observations[:, 1:])

    def predictions(self, params: Params, latents: Array) -> Prediction:
        """The predictions `[B, S, ...]` for the latent states along an unroll."""
        return on_all_steps(lambda latent: self.prediction(params, latent), latents)

    def with_statistics_of(self, params: Params, observation: Array, rewards: Array) -> Params:
        """Moves the running statistics towards observations `[B, ...]` and `rewards`."""
        moved = dict(params.get(STATISTICS, {}))

        def standardize(name: str, x: Array) -> Array:
            x, variables = self.networks.apply(params, name, x, mutable=STATISTICS)
            moved[name] = variables[STATISTICS]
            return x

        self._scaled(observation, standardize)
        if self.settings.max_return is None:
            limit = self.support(params).limit
            moved[REWARD_UNIT] = fitted_unit(moved[REWARD_UNIT], rewards, limit)
        return params | {STATISTICS: moved} if moved else params

    def _scaled(self, observation: Array, call: Callable[..., Array]) -> Array | Mixed:
        """Standardises real numbers by `call`. Flags and pixels have a known scale."""
        settings, space = self.settings, self.spec.observations
        dtype = activation_type(settings.dtype)

        def scaled(x: Array) -> Array:
            if settings.remove_background:
                return call("standardize", as_real(x, jnp.float32)).astype(dtype)
            if x.dtype == jnp.float32 and x.size and settings.standardize_observations:
                x = call("standardize", x)
            return as_real(x, dtype)

        return jax.tree.map(
            scaled, unpack(observation, space) if space.image_shapes else observation
        )


def on_all_steps(function: Callable[[Array], Any], x: Array) -> Any:
    """Applies a function of `[B, ...]` to `[B, K, ...]` in one call."""
    result = function(lax.collapse(x, 0, 2))
    return jax.tree.map(lambda y: y.reshape(*x.shape[:2], *y.shape[1:]), result)
