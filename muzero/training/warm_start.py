"""`init=`: a new run that starts from another agent's weights, on any task."""

import warnings
from typing import NamedTuple

import jax
import numpy as np
from flax import traverse_util

from muzero.config import Config
from muzero.config.files import flatten
from muzero.config.schema import Origin
from muzero.config.validation import validate
from muzero.learning.learner import Weights
from muzero.models.learned import REWARD_UNIT, LearnedModel
from muzero.networks.inputs import STATISTICS
from muzero.runs.archives import Arrays
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError

_SIZES = ("width", "blocks", "head_blocks", "latent_norm", "projection", "codes", "lstm_width")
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
_FOR_REWARDS = ("bins", "max_return")


def with_architecture_of(
    config: Config, spec: EnvSpec, source: Config, source_spec: EnvSpec
) -> Config:
    """Takes the source's `network.*` keys, where the user typed none, so that its weights fit."""
    ours, theirs = spec.observations, source_spec.observations
    sees_alike = (ours.dtype, len(ours.encoded_shape)) == (theirs.dtype, len(theirs.encoded_shape))
    is_same_task = config.env is not None and (config.env, spec) == (source.env, source_spec)
    # Fixed bins suit one task's rewards, while bins that follow the rewards suit any.
    pays_alike = is_same_task or not (source.network.max_return or config.network.max_return)
    names = [
        *_SIZES,
        *(_FOR_OBSERVATIONS if sees_alike else ()),
        *(_FOR_REWARDS if pays_alike else ()),
    ]
    origin = config.origin or Origin()
    taken = {f"network.{name}": getattr(source.network, name) for name in names}
    taken = {key: value for key, value in taken.items() if key not in origin.typed}
    return validate(flatten(config.model_dump()) | taken).with_origin(origin)


class WarmStart(NamedTuple):
    source: str  # As the user named it.
    arrays: Arrays  # Those of its parameters that fit, by path, and its `return_scale`.


def warm_start(source: str, stored: Weights, model: LearnedModel) -> WarmStart:
    """Picks out the `stored` layers that fit `model`, and warns of those that do not.

    A layer is taken whole or not at all, so that no bias outlives the weights that it belongs to.
    """
    wanted = traverse_util.flatten_dict(jax.eval_shape(model.init, 0), sep="/")
    found = traverse_util.flatten_dict(jax.device_get(stored.params), sep="/")
    layers = {path: _layer_of(path) for path in wanted}
    new = {layers[p] for p in wanted if p not in found or found[p].shape != wanted[p].shape}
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
    return jax.tree.map(np.array, Weights._make((params, params, arrays["return_scale"])))


def _layer_of(path: str) -> str:
    parent, _, name = path.rpartition("/")
    return parent if name in ("kernel", "bias", "scale", "mean", "variance", "count") else path
