"""`init=`: a new run that starts from another agent's weights, on any task."""

import warnings
from typing import NamedTuple

import jax
import numpy as np
from flax import traverse_util

from muzero.config import Config
from muzero.config.files import flatten
from muzero.config.registry import defaults_of
from muzero.config.schema import Origin
from muzero.config.validation import validate
from muzero.learning.learner import Weights
from muzero.models.learned import REWARD_UNIT, LearnedModel
from muzero.networks.inputs import STATISTICS
from muzero.runs.archives import Arrays
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError

_SIZES = ("width", "blocks", "head_blocks", "latent_norm", "codes", "lstm_width")
_FOR_OBSERVATIONS = (
    "torso",
    "channels",
    "kernel",
    "patch",
    "pooling",
    "view_radius",
    "standardize_observations",
    "remove_background",
)
_BINS = ("bins", "max_return", "value_mean")


def with_architecture_of(
    config: Config, spec: EnvSpec, source: Config, source_spec: EnvSpec
) -> Config:
    """Takes the source's `network.*` keys, where the user typed none, so that its weights fit."""
    ours, theirs = spec.observations, source_spec.observations
    sees_alike = (ours.dtype, len(ours.encoded_shape)) == (theirs.dtype, len(theirs.encoded_shape))
    task, source_task = ((c.env, c.discount, c.reward_clip) for c in (config, source))
    is_same_task = config.env is not None and (task, spec) == (source_task, source_spec)
    names = list(_SIZES)
    if sees_alike:
        names += _FOR_OBSERVATIONS
    # Fixed bins suit one task's rewards, while bins that follow the rewards suit any.
    if is_same_task or not (source.network.max_return or config.network.max_return):
        names += _BINS
    if config.network.projection and source.network.projection:
        names.append("projection")
    origin = config.origin or Origin()
    taken = {f"network.{name}": getattr(source.network, name) for name in names}
    chosen = origin.written | defaults_of(config.algorithm).keys()
    taken = {key: value for key, value in taken.items() if key not in chosen}
    if taken.get("network.value_mean", config.network.value_mean) != config.network.value_mean:
        warnings.warn(
            f"The run takes network.value_mean={source.network.value_mean} with its first weights. "
            "Set that key to start the value and reward heads anew instead.",
            stacklevel=2,
        )
    return validate(flatten(config.model_dump()) | taken).with_origin(origin)


class WarmStart(NamedTuple):
    source: str  # As the user named it.
    arrays: Arrays  # Those of its parameters that fit, by path, and its `return_scale`.


def warm_start(source: str, stored: Weights, trained_as: Config, model: LearnedModel) -> WarmStart:
    """Picks out the `stored` layers that fit `model`, and warns of those that do not.

    A layer is taken whole or not at all, so that no bias outlives the weights that it belongs to.
    """
    wanted = traverse_util.flatten_dict(jax.eval_shape(model.init, 0), sep="/")
    found = traverse_util.flatten_dict(jax.device_get(stored.params), sep="/")
    layers = {path: _layer_of(path) for path in wanted}
    new = {layers[p] for p in wanted if p not in found or found[p].shape != wanted[p].shape}
    if any(getattr(trained_as.network, name) != getattr(model.settings, name) for name in _BINS):
        new |= {layers[p] for p in wanted if wanted[p].shape[-1:] == (model.settings.bins,)}
    arrays = {p: found[p].astype(wanted[p].dtype) for p in wanted if layers[p] not in new}
    if not any(path.startswith(("params/representation", "params/dynamics")) for path in arrays):
        raise InputError(
            f"No layer of {source}'s representation or dynamics fits this run's networks. Leave "
            "the network.* keys unset, so that they are taken from it."
        )
    if trained := sorted(
        name.removeprefix("params/") for name in new if name.startswith("params/")
    ):
        warnings.warn(
            f"These layers have other shapes in {source} or are not in it, so they start anew: "
            f"{', '.join(trained)}.",
            stacklevel=2,
        )
    if (unit := f"{STATISTICS}/{REWARD_UNIT}") in arrays:
        arrays[unit] = -abs(arrays[unit])  # Marks it as another run's, as `fitted_unit` explains.
    return WarmStart(source, arrays | {"return_scale": np.asarray(stored.return_scale, np.float32)})


def started_from(weights: Weights, arrays: Arrays) -> Weights:
    """Puts a `WarmStart`'s arrays in their places, in both the trained and the target network."""
    flat = traverse_util.flatten_dict(jax.device_get(weights.params), sep="/")
    params = traverse_util.unflatten_dict(
        {p: arrays.get(p, new) for p, new in flat.items()}, sep="/"
    )
    # Copies, as a CPU's arrays may share NumPy's memory, and training updates them in place.
    weights = jax.tree.map(np.array, Weights._make((params, params, arrays["return_scale"])))
    if REWARD_UNIT in (statistics := weights.target_params.get(STATISTICS, {})):
        statistics[REWARD_UNIT] = abs(statistics[REWARD_UNIT])  # It is averaged, and never fitted.
    return weights


def _layer_of(path: str) -> str:
    parent, _, name = path.rpartition("/")
    return parent if name in ("kernel", "bias", "scale", "mean", "variance", "count") else path
