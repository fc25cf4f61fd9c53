"""Tells the user of each setting that they typed and that would have no effect."""

import warnings
from collections.abc import Iterator

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.config.files import flatten
from muzero.config.schema import AtariConfig
from muzero.learning.value_targets import NStep
from muzero.models.base import Model
from muzero.networks.torsos import PLANAR_TORSOS, Representation
from muzero.planning import TreeSearch
from muzero_envs.catalogue import is_atari_id

Case = tuple[object, str, str]
"""Whether some keys are unused, those keys with spaces between them, and the reason."""


def warn_of_unused_settings(config: Config, algorithm: Algorithm) -> None:
    """It knows only the built-in parts, so a key that a user's own part may read is left alone."""
    typed = config.origin.typed if config.origin else frozenset()
    if not typed:
        return
    values = flatten(config.model_dump())
    reasons = {key: f"it is not a setting of {config.algorithm}" for key in typed - values.keys()}
    cases = [*_of_training(config, algorithm), *_of_model(config, algorithm.model)]
    if isinstance(algorithm.planner, TreeSearch):
        cases += _of_search(algorithm.planner, algorithm.model)
    for is_unused, keys, reason in cases:
        if is_unused:
            # Switching off what is already off asks for nothing.
            reasons |= {key: reason for key in typed & set(keys.split()) if _asks(key, values[key])}
    for key, reason in sorted(reasons.items()):
        shown = f"{key}={values[key]}" if key in values else key
        warnings.warn(f"{shown} has no effect: {reason}.", stacklevel=2)


def _asks(key: str, value: object) -> bool:
    return bool(value) or key.startswith(("search.", "atari.", "replay.importance"))


def _of_search(planner: TreeSearch, model: Model) -> Iterator[Case]:
    search = planner.settings
    rule = search.rule if planner.rule is None else "your own"
    reason = f"the search's rule is {rule}"
    gumbel = "search.considered_actions search.value_scale search.gumbel_scale search.halving"
    yield rule != "gumbel", gumbel, f"{reason}, and not gumbel"
    if planner.rule is None:
        yield (
            rule != "puct",
            "search.c_init search.c_base search.q_range",
            f"{reason}, and not puct",
        )
        yield rule not in ("puct", "gumbel"), "search.min_q_range", f"{reason}, which scales no Q"
    temperatures = "search.temperature search.temperature_schedule"
    yield rule == "gumbel", temperatures, f"{reason}, which explores by search.gumbel_scale"
    noise = "search.dirichlet_fraction search.dirichlet_alpha"
    yield rule in ("gumbel", "ucb1"), noise, f"{reason}, which has no Dirichlet noise"
    yield not search.dirichlet_fraction, "search.dirichlet_alpha", "search.dirichlet_fraction is 0"
    yield not search.widening, "search.widening_exponent", "search.widening is 0"
    yield not search.solver, "search.win", "search.solver is off"
    yield model.spec.num_players == 1, "search.win", "there is one player"
    yield search.backend == "mctx", "search.form", "search.backend is mctx"


def _of_model(config: Config, model: Model) -> Iterator[Case]:
    name, learned = config.algorithm, model.learned
    yield (
        model.lists_actions,
        "search.samples search.sample_temperature",
        f"{name} lists its actions",
    )
    yield (
        not (model.outcomes and model.knows_rules),
        "search.draws",
        "no simulator's chance is drawn",
    )
    if learned is None:
        return
    networks, space = learned.networks, model.spec.observations
    yield "chance" not in learned.head_sizes, "network.codes", f"{name} learns no chance codes"
    yield "projector" not in networks, "network.projection", "there is no consistency loss"
    yield "reward_memory" not in networks, "network.lstm_width", "there is no value prefix"
    yield (
        "dynamics" not in networks,
        "targets.unroll targets.value_prefix",
        f"{name} imagines nothing",
    )
    has_reals = space.dtype == "float32" or space.image_shapes
    yield not has_reals, "network.standardize_observations", "observations are flags or pixels"
    yield networks["prediction"].body, "network.head_blocks", "the prediction network is your own"

    encoder = networks["representation"]
    if not isinstance(encoder, Representation):
        keys = "network.torso network.channels network.kernel network.patch network.pooling"
        yield True, f"{keys} network.view_radius", "the representation is your own"
        return
    torso = f"the torso is {encoder.torso}"
    yield encoder.torso == "mlp", "network.channels", torso
    yield encoder.torso in ("mlp", "pixel"), "network.kernel network.patch", torso
    yield encoder.torso in ("mlp", *PLANAR_TORSOS), "network.pooling", torso


def _of_training(config: Config, algorithm: Algorithm) -> Iterator[Case]:
    terms, space = {term.name for term in algorithm.losses}, algorithm.model.spec.observations
    for name in type(config.loss).model_fields.keys() - terms:
        yield True, f"loss.{name}", f"{config.algorithm} has no such loss term"
    if isinstance(algorithm.value_target, NStep):
        yield (
            config.targets.bootstrap == "search",
            "targets.update_rate",
            "targets.bootstrap is search",
        )
        yield (
            config.targets.n == 1,
            "targets.td_lambda targets.off_policy_correction",
            "targets.n is 1",
        )
    yield not config.replay.priority_exponent, "replay.importance_exponent", "replay is uniform"
    is_image = space.dtype == "uint8" and len(space.encoded_shape) == 3
    yield (
        not is_image,
        "augmentation.shift augmentation.intensity",
        "observations are not one image",
    )
    atari = " ".join(f"atari.{name}" for name in AtariConfig.model_fields)
    yield not is_atari_id(config.env or ""), atari, "the environment is not an ALE id"
    yield config.max_episode_steps, "atari.max_frames", "max_episode_steps replaces it"
