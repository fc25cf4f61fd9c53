"""Gradient steps on windows sampled from replay."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from muzero.config import Config
from muzero.devices import SHARED, SPLIT, Devices
from muzero.keys import subkey
from muzero.learning.augmentation import jittered, rearranged
from muzero.learning.batch import Batch, make_batch
from muzero.learning.losses import total_loss, unroll
from muzero.learning.priorities import Priorities
from muzero.learning.replay import Replay
from muzero.learning.value_targets import Window
from muzero.networks.networks import Params
from muzero.networks.products import keeping_forward_mode, training_precision
from muzero.search import noise
from muzero_envs.base import Symmetries
from muzero_envs.errors import InputError

if TYPE_CHECKING:
    from muzero.algorithms.base import Algorithm

_ROW_NAMES = (
    "env_steps",
    "updates",
    "seconds",
    "episodes",
    "episode_length",
    "train_return",
    "eval_return",
)
_SCALE_UPDATE_RATE = 0.01
_PRIORITY_FLOOR = 0.01  # Of the returns' scale, so that every row can still be drawn.


class Weights(NamedTuple):
    """All that an agent has learned."""

    params: Params
    target_params: Params
    return_scale: Array  # The running root mean square of the value targets.

    @property
    def for_search(self) -> "Weights":
        """Without the target network, as a compiled call pays for each array that it is given."""
        return Weights(self.params, {}, self.return_scale)


class LearnerState(NamedTuple):
    weights: Weights
    optimizer: optax.OptState
    key: Array


Sums = dict[str, Array]
Learned = tuple[LearnerState, Any, Sums]
"""The learner's state, replay's priorities, and the sums of the updates' metrics."""


class Sample(NamedTuple):
    batch: Batch
    rewards: Array  # [B, window] every reward in the windows, which sets the bins' unit.
    env: Array  # [B] the ring, among those of the device that drew it.
    slot: Array  # [B] the first row's; past the ring's end if the window is unusable.


@dataclass(frozen=True, eq=False)
class Learner:
    """Samples replay, computes targets and makes gradient steps, for one algorithm.

    Each device samples its own rings. An update is written for the whole batch, and XLA splits it,
    so every mean over the batch is the one that a single device would compute.
    """

    algorithm: "Algorithm"
    config: Config
    symmetries: Symmetries | None = None
    devices: Devices = Devices()

    def __post_init__(self) -> None:
        names = self.metric_names
        if repeated := [name for name in names if names.count(name) > 1 or name in _ROW_NAMES]:
            raise InputError(
                f"Two loss terms or metrics are named '{repeated[0].removeprefix('loss/')}'. "
                "Rename yours, or switch ours off with a weight of 0."
            )

    @property
    def window_length(self) -> int:
        """The rows in a sampled window, so that the last unroll step looks n steps ahead too."""
        return self.algorithm.learned.unroll_steps + self.config.targets.n + 1

    @property
    def metric_names(self) -> list[str]:
        losses = [f"loss/{term.name}" for term in self.algorithm.losses]
        return [*losses, "gradient_norm", "clipped_targets", *self.algorithm.metrics]

    def start(self, params: Params, key: Array) -> LearnerState:
        """The state before any update."""
        weights = Weights(params, jax.tree.map(jnp.copy, params), jnp.float32(0))
        return LearnerState(weights, self.algorithm.optimizer.init(params["params"]), key)

    def learn(
        self, state: LearnerState, replay: Replay, updates: Array, progress: Array
    ) -> Learned:
        """Makes `updates` gradient steps. Also returns replay's priorities, and the metrics' sums.

        `progress` runs from 0 to 1 over the run. Both are traced, so neither recompiles.
        """
        priorities, *totals = self.before_updates(state.weights, replay)

        def step(_: Array, learned: Learned) -> Learned:
            return self.sample_and_update(learned, replay, priorities, progress)

        return lax.fori_loop(0, updates, step, (state, *totals))

    def before_updates(
        self, weights: Weights, replay: Replay
    ) -> tuple[Priorities | None, Any, Sums]:
        """What `learn` samples by, and the priorities and sums that its first step is given."""
        each, priorities = self.devices.each, None
        if self.config.replay.priority_exponent:
            priorities = each(self._priorities, (SHARED, SPLIT), SPLIT)(weights, replay)
        return priorities, replay.rows.priority, dict.fromkeys(self.metric_names, jnp.float32(0))

    @training_precision()
    def sample_and_update(
        self, learned: Learned, replay: Replay, priorities: Priorities | None, progress: Array
    ) -> Learned:
        """One turn of `learn`: samples a batch, and updates the weights and the priorities."""
        (state, stored, sums), each, progress = learned, self.devices.each, jnp.float32(progress)
        draw = each(self.sample, (SHARED, SPLIT, SHARED, SPLIT, SHARED), SPLIT)
        sample = draw(state.weights, replay, subkey(state.key, 1), priorities, progress)
        state = state._replace(key=subkey(state.key, 0))
        state, errors, metrics = self.update(state, sample, progress)
        if priorities is not None:
            stored = each(_written, SPLIT, SPLIT)(stored, sample.env, sample.slot, errors)
        return state, stored, jax.tree.map(jnp.add, sums, metrics)

    def sample(
        self,
        weights: Weights,
        replay: Replay,
        key: Array,
        priorities: Priorities | None = None,
        progress: Array | float = 0.0,
    ) -> Sample:
        """One device's part of a batch."""
        config, size = self.config, self.config.replay.batch_size // self.devices.count
        model, key = self.algorithm.learned, self.devices.device_key(key)
        words = noise.random_words(key, (size, 2 + model.unroll_steps), stream=1)
        if priorities is None:
            windows, importance = replay.pick(words[:, :2], self.window_length, config.history)
        else:
            exponent = progress + (1 - progress) * config.replay.importance_exponent
            windows, importance = priorities.sample(replay, subkey(key, 1), size, exponent)
        random_actions = (words[:, 2:] % model.spec.num_actions).astype(jnp.int32)
        if vectors := model.spec.vectors:
            shape = *random_actions.shape, len(vectors.low)
            random_actions = vectors.uniform(noise.uniform(key, shape, stream=0))

        window = Window(windows, model, weights.params, weights.target_params, progress)
        batch = make_batch(window, self.algorithm.value_target(window), importance, random_actions)
        if self.symmetries is not None:
            which = (words[:, 0] >> 24) % len(self.symmetries.cells)  # The low bits chose the ring.
            batch = rearranged(batch, self.symmetries, which)
        if batch.observations.ndim == 5 and batch.observations.dtype == jnp.uint8:
            images = jittered(batch.observations, subkey(key, 2), config.augmentation)
            batch = batch._replace(observations=images)
        slot = jnp.where(batch.searched[:, 0], windows.start, replay.capacity)
        return Sample(batch, windows.read("reward"), windows.env, slot)

    def _priorities(self, weights: Weights, replay: Replay) -> Priorities:
        config, floor = self.config, _PRIORITY_FLOOR * weights.return_scale
        return Priorities.of(
            replay, config.replay.priority_exponent, floor, self.window_length, config.history
        ).among(self.devices)

    def update(
        self, state: LearnerState, sample: Sample, progress: Array
    ) -> tuple[LearnerState, Array, dict[str, Array]]:
        """The next state, the first step's value errors `[B]`, and the metrics."""
        (params, target_params, scale), batch = state.weights, sample.batch
        algorithm, model = self.algorithm, self.algorithm.learned
        params = model.with_statistics_of(params, batch.observations[:, 0], sample.rewards)
        support = model.support(params)

        def loss(trained: Params) -> tuple[Array, tuple[dict[str, Array], Array]]:
            unrolled = unroll(model, params | {"params": trained}, batch)
            with keeping_forward_mode():
                total, losses = total_loss(algorithm.losses, unrolled, batch)
                metrics = {f"loss/{name}": value for name, value in losses.items()}
                for name, metric in algorithm.metrics.items():
                    metrics[name] = jnp.mean(metric(unrolled, batch), dtype=jnp.float32)
            return total, (metrics, unrolled.prediction.value[:, 0])

        def value_fn(trained: Params, progress: Any = None) -> Array:
            with keeping_forward_mode():
                return loss(trained)[0]

        trained = params["params"]
        (total, (metrics, value_logits)), gradients = jax.value_and_grad(loss, has_aux=True)(
            trained
        )
        updates, optimizer = optax.with_extra_args_support(algorithm.optimizer).update(
            gradients,
            state.optimizer,
            trained,
            progress=progress,
            # For optax's line searches, and its rates that follow the loss.
            value=total,
            grad=gradients,
            value_fn=value_fn,
        )
        params |= {"params": optax.apply_updates(trained, updates)}
        target_params = optax.incremental_update(
            params, target_params, self.config.targets.update_rate
        )

        values = jnp.where(batch.known, batch.values, 0.0)
        batch_scale = jnp.sqrt(jnp.square(values).sum() / jnp.maximum(batch.searched.sum(), 1))
        scale = jnp.where(
            scale > 0, scale + _SCALE_UPDATE_RATE * (batch_scale - scale), batch_scale
        )

        largest = jnp.abs(jnp.hstack([values, batch.rewards])).max(-1)
        metrics["gradient_norm"] = jnp.linalg.norm(ravel_pytree(gradients)[0])
        metrics["clipped_targets"] = (largest > 1.001 * support.reach).mean(dtype=jnp.float32)
        errors = jnp.abs(support.mean(value_logits) - batch.values[:, 0])
        state = LearnerState(Weights(params, target_params, scale), optimizer, state.key)
        return state, errors, metrics


def _written(priorities: Array, env: Array, slot: Array, errors: Array) -> Array:
    return priorities.at[env, slot].set(errors, mode="drop")
