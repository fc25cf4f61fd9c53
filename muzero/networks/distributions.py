"""Policies over actions that are too many to list.

Each reads the policy head's `outputs` numbers. A draw is a float vector `[D]`, and K draws from
each of a batch of policies are `[..., K, D]`.
"""

from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.search import noise
from muzero_envs.base import EnvSpec

_REACH = 1.5  # Of the mean. Beyond the bounds, most draws are clipped to full power.
_LEAST_DEVIATION, _MOST_DEVIATION = 0.03, 1.5


@dataclass(frozen=True)
class Gaussian:
    """Independent normal parts. An action is a draw clipped to [-1, 1]."""

    parts: int

    @property
    def outputs(self) -> int:
        return 2 * self.parts

    @property
    def features(self) -> int:
        return self.parts

    def draw(self, outputs: Array, key: Array, count: int, temperature: Array | float) -> Array:
        """From β ∝ π^(1/T), in pairs on either side of the mean, which so stays where it is."""
        mean, deviation = self._moments(outputs)
        uniform = noise.uniform(key, (len(outputs), -(-count // 2), self.parts), stream=0)
        normal = 2**0.5 * lax.erf_inv(2 * uniform - 1)
        return mean + deviation * temperature**0.5 * jnp.hstack([normal, -normal])[:, :count]

    def log_probability(self, outputs: Array, draws: Array) -> Array:
        return jax.scipy.stats.norm.logpdf(draws, *self._moments(outputs)).sum(-1)

    def entropy(self, outputs: Array) -> Array:
        return jnp.log(self._moments(outputs)[1] * (2 * np.pi * np.e) ** 0.5).sum((-2, -1))

    def action(self, draws: Array) -> Array:
        return draws.clip(-1, 1)

    def _moments(self, outputs: Array) -> tuple[Array, Array]:
        mean, width = jnp.split(outputs[..., None, :], 2, -1)
        deviation = _LEAST_DEVIATION + (_MOST_DEVIATION - _LEAST_DEVIATION) * jax.nn.sigmoid(width)
        return _REACH * jnp.tanh(mean / _REACH), deviation


@dataclass(frozen=True)
class Categorical:
    """Independent choices, one for each of `sizes`."""

    sizes: tuple[int, ...]
    is_scalar: bool  # A Discrete action has no axis of parts.

    @property
    def parts(self) -> int:
        return len(self.sizes)

    @property
    def outputs(self) -> int:
        return self.parts * max(self.sizes)

    features = outputs

    def draw(self, outputs: Array, key: Array, count: int, temperature: Array | float) -> Array:
        """From β ∝ π^(1/T)."""
        odds = jax.nn.softmax(self._logs(outputs) / temperature)
        # A compiled sum may rise over zeros, so a choice without odds repeats the total before it.
        totals = lax.cummax(jnp.where(odds > 0, odds.cumsum(-1), 0.0), 2)
        levels = noise.uniform(key, (*totals.shape[:2], count), stream=0) * totals[..., -1:]
        return jax.vmap(jax.vmap(jnp.searchsorted))(totals, levels).mT.astype(jnp.float32)

    def log_probability(self, outputs: Array, draws: Array) -> Array:
        return jnp.take_along_axis(self._logs(outputs), draws.mT.astype(jnp.int32), -1).sum(-2)

    def entropy(self, outputs: Array) -> Array:
        logs = self._logs(outputs)
        return -(jnp.exp(logs) * logs).sum((-2, -1))

    def action(self, draws: Array) -> Array:
        return (draws[..., 0] if self.is_scalar else draws).astype(jnp.int32)

    def _logs(self, outputs: Array) -> Array:
        """`[..., D, largest size]`"""
        exists = np.arange(max(self.sizes)) < np.array(self.sizes)[:, None]
        by_part = outputs.reshape(*outputs.shape[:-1], self.parts, -1)
        return jax.nn.log_softmax(jnp.where(exists, by_part, -1e30))


Distribution = Gaussian | Categorical


def distribution_for(spec: EnvSpec) -> Distribution:
    if spec.vectors is None:
        return Categorical((spec.num_actions,), is_scalar=True)
    if spec.vectors.kind == "real":
        return Gaussian(len(spec.vectors.low))
    return Categorical(spec.vectors.sizes, is_scalar=False)
