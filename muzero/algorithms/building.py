"""From a config to its finished `Algorithm`, with every refusal made."""

import inspect
from collections.abc import Sequence
from dataclasses import replace

from muzero.algorithms.base import Algorithm
from muzero.algorithms.effects import warn_of_unused_settings
from muzero.config import Config
from muzero.config.registry import find_registration
from muzero.learning.losses import LossTerm
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.planning import TreeSearch
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.errors import InputError


def build_algorithm(
    config: Config,
    spec: EnvSpec,
    simulator: Simulator | None = None,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
) -> Algorithm:
    """Calls the builder that `config.algorithm` names, and checks what it gives.

    Args:
        config: the settings.
        spec: the environment's spaces.
        simulator: its rules, if it has any.
        networks: the user's own modules, in place of the algorithm's.
        loss_terms: added to the algorithm's.
    """
    name, build = config.algorithm, find_registration(config.algorithm).build
    try:
        inspect.signature(build).bind(config, spec, simulator)
    except TypeError:
        raise InputError(f"{name}'s builder must take (config, spec, simulator).") from None
    algorithm = build(config, spec, simulator)
    if not isinstance(algorithm, Algorithm):
        raise InputError(f"{name}'s builder must return a muzero.Algorithm, not {algorithm!r:.80}.")
    if not all(hasattr(algorithm.optimizer, method) for method in ("init", "update")):
        raise InputError(f"{name}'s optimizer must be an optax optimiser, as optax.adam(1e-3) is.")
    for terms in (algorithm.losses, loss_terms):
        if isinstance(terms, LossTerm) or not all(isinstance(term, LossTerm) for term in terms):
            raise InputError(
                "Loss terms must be a list of muzero.LossTerm(name, weight, function)."
            )

    if networks.names:
        algorithm = algorithm.with_networks(networks)
    algorithm = replace(
        algorithm,
        planner=algorithm.planner if config.search.simulations else None,
        losses=(*algorithm.losses, *loss_terms),
        play_temperature=config.search.play_temperature or algorithm.play_temperature,
    )
    algorithm.model.check(config)
    if isinstance(algorithm.planner, TreeSearch):
        algorithm.planner.check(algorithm.model)
    warn_of_unused_settings(config, algorithm)
    return algorithm
