"""The optimiser that the `optimizer.*` settings describe, and schedules over a run's progress."""

from collections.abc import Callable
from typing import Any

import optax
from jax import Array

from muzero.config.schema import OptimizerConfig


class ConfiguredOptimizer(optax.GradientTransformationExtraArgs):
    """An optimiser that follows the `optimizer.*` settings."""


def make_optimizer(settings: OptimizerConfig) -> optax.GradientTransformation:
    """Clipping by the global norm, then AdamW or SGD, at a rate that falls over the run."""
    rate, decay, final = settings.learning_rate, settings.weight_decay, settings.final_rate_fraction
    limit = settings.max_gradient_norm
    steps = [optax.identity() if limit is None else optax.clip_by_global_norm(limit)]
    if settings.name == "adamw":
        steps += [optax.adamw(rate, b1=settings.momentum, weight_decay=decay)]
    else:
        steps += [optax.add_decayed_weights(decay), optax.sgd(rate, settings.momentum)]
    if updates := settings.warmup_updates:
        steps += [
            optax.scale_by_schedule(optax.linear_schedule(1 / updates, 1.0, updates - 1 or 1))
        ]
    if settings.schedule == "cosine":
        steps += [scale_by_progress(optax.cosine_decay_schedule(1.0, 1, final))]
    else:
        steps += [scale_by_progress(lambda progress: final**progress)]
    # On one long vector this is a few kernels, where it would be several for each layer.
    return ConfiguredOptimizer(*optax.flatten(optax.chain(*steps)))


def scale_by_progress(schedule: Callable[[Array], Any]) -> optax.GradientTransformationExtraArgs:
    """Multiplies updates by `schedule(progress)`, where progress runs from 0 to 1 over the run.

    Unlike a schedule over a count of updates, it follows a run that `resume` extends.
    """

    def update(updates: Any, state: Any, params: Any = None, *, progress: Array, **_: Any) -> Any:
        return optax.tree.scale(schedule(progress), updates), state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)  # type: ignore[arg-type]
