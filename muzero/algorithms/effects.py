"""Tells the user of each setting that they typed and that would have no effect."""

import warnings
from collections.abc import Iterator

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.config.files import flatten
from muzero.config.schema import AtariConfig, OptimizerConfig, SearchConfig
from muzero.learning.optimizers import ConfiguredOptimizer
from muzero.learning.value_targets import NStep
from muzero.models.base import Model
from muzero.models.learned import LearnedModel
from muzero.networks.torsos import Representation
from muzero.planning import TreeSearch
from muzero_envs.catalogue import is_atari_id

_OWN = "the algorithm has its own {}. Ignore this if that reads the key"
Unused = Iterator[tuple[str, str, str]]
"""A section of the config, the names of unused keys in it, and the reason."""


def warn_of_unused_settings(config: Config, algorithm: Algorithm) -> None:
    if not (typed := config.origin.typed if config.origin else None):
        return
    values = flatten(config.model_dump())
    reasons = {key: f"it is not a setting of {config.algorithm}" for key in typed - values.keys()}
    unused = [*_in_training(config, algorithm), *_in_model(config.algorithm, algorithm.model)]
    if isinstance(algorithm.planner, TreeSearch):
        unused += _in_search(algorithm.planner, algorithm.model)
    else:
        keys = SearchConfig.model_fields.keys() - {"simulations", "play_temperature"}
        reason = _OWN.format("planner") if algorithm.planner else "search.simulations is 0"
        unused.append(("search", " ".join(keys), reason))
    for section, names, reason in unused:
        for key in typed & {f"{section}.{name}" for name in names.split()}:
            # In the other sections, 0 and false switch off what is off already.
            if values[key] or section in ("search", "atari", "replay", "optimizer"):
                reasons.setdefault(key, reason)
    for key, reason in sorted(reasons.items()):
        shown = f"{key}={values[key]}" if key in values else key
        warnings.warn(f"{shown} has no effect: {reason}.", stacklevel=2)


def _in_search(planner: TreeSearch, model: Model) -> Unused:
    search = planner.settings
    rule = search.rule if planner.rule is None else "your own"
    reason = f"the search's rule is {rule}"
    if rule == "gumbel":
        yield "search", "temperature temperature_schedule", f"{reason}. See search.gumbel_scale"
    else:
        yield "search", "considered_actions value_scale gumbel_scale halving", reason
    if rule in ("gumbel", "ucb1", "textbook_puct"):
        yield "search", "c_init c_base q_range", reason
    if rule in ("ucb1", "textbook_puct"):
        yield "search", "min_q_range", reason
    if rule in ("gumbel", "ucb1"):
        yield "search", "dirichlet_fraction dirichlet_alpha", reason
    if not search.dirichlet_fraction:
        yield "search", "dirichlet_alpha", "search.dirichlet_fraction is 0"
    if search.temperature_schedule and search.temperature_schedule[0][0] == 0:
        yield "search", "temperature", "search.temperature_schedule starts at 0"
    if not search.widening:
        yield "search", "widening_exponent", "search.widening is 0"
    if not search.solver or model.spec.num_players == 1:
        yield "search", "win", "it is for search.solver in a game for two"
    if search.backend == "mctx":
        yield "search", "form", "search.backend is mctx"


def _in_model(name: str, model: Model) -> Unused:
    if model.lists_actions:
        yield "search", "samples sample_temperature", f"{name} lists its actions"
    if not (model.outcomes and model.knows_rules):
        yield "search", "draws", "it is for planning in a simulator with chance"
    if model.learned is not None:
        yield from _in_networks(name, model.learned)


def _in_networks(name: str, model: LearnedModel) -> Unused:
    networks, space = model.networks, model.spec.observations
    if "chance" not in model.head_sizes:
        yield "network", "codes", f"{name} learns no chance codes"
    if "projector" not in networks:
        yield "network", "projection", "there is no consistency loss"
    if "reward_memory" not in networks:
        yield "network", "lstm_width", "there is no value prefix"
    if "dynamics" not in networks:
        yield "targets", "unroll value_prefix", f"{name} imagines nothing"
    if space.dtype != "float32" and not space.image_shapes:
        yield "network", "standardize_observations", "observations are flags or pixels"
    if networks["prediction"].body is not None:
        yield "network", "head_blocks", "the prediction network is your own"
    if not isinstance(encoder := networks["representation"], Representation):
        yield "network", "torso channels kernel patch pooling view_radius", "the torso is your own"
        return
    unused = {
        "mlp": "channels kernel patch pooling",
        "pixel": "kernel patch pooling",
        "residual": "pooling",
    }
    yield "network", unused.get(encoder.torso, ""), f"the torso is {encoder.torso}"


def _in_training(config: Config, algorithm: Algorithm) -> Unused:
    space, targets = algorithm.model.spec.observations, config.targets
    absent = type(config.loss).model_fields.keys() - {term.name for term in algorithm.losses}
    yield "loss", " ".join(absent), f"{config.algorithm} has no such loss term"
    if isinstance(algorithm.value_target, NStep) and targets.bootstrap == "search":
        yield "targets", "update_rate", "targets.bootstrap is search"
    if isinstance(algorithm.value_target, NStep) and targets.n == 1:
        yield "targets", "td_lambda off_policy_correction", "targets.n is 1"
    if not isinstance(algorithm.value_target, NStep):
        yield "targets", "td_lambda bootstrap off_policy_correction", _OWN.format("value target")
    if not isinstance(algorithm.optimizer, ConfiguredOptimizer):
        yield "optimizer", " ".join(OptimizerConfig.model_fields), _OWN.format("optimiser")
    if config.optimizer.final_rate_fraction == 1:
        yield "optimizer", "schedule", "optimizer.final_rate_fraction is 1"
    if not config.replay.priority_exponent:
        yield "replay", "importance_exponent", "replay is uniform"
    if space.dtype != "uint8" or len(space.encoded_shape) != 3:
        yield "augmentation", "shift intensity", "observations are not one image"
    if not is_atari_id(config.env or ""):
        yield "atari", " ".join(AtariConfig.model_fields), "the environment is not an ALE id"
    if config.max_episode_steps:
        yield "atari", "max_frames", "max_episode_steps replaces it"
