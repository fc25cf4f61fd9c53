"""From a user's arguments to a trainer, with every setting checked and nothing compiled."""

import contextlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax

from muzero.config.loading import Overrides, Target, for_spec, make_config
from muzero.environments import training_envs
from muzero.learning.losses import LossTerm
from muzero.locations import Place
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.runs.loading import folder_of
from muzero.runs.run_folder import read_settings
from muzero.runs.stored_agents import read_weights
from muzero.training.trainer import Trainer
from muzero.training.warm_start import warm_start, with_architecture_of
from muzero_envs.base import EnvSpec, HostEnv
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource, never_repeating
from muzero_envs.openings import with_openings


@contextlib.contextmanager
def prepare(
    target: Target | Callable[[], Any],
    overrides: Overrides,
    env: EnvSource | None,
    seed: int | None,
    networks: OwnNetworks = BUILT_IN,
    loss_terms: Sequence[LossTerm] = (),
    stored: EnvSpec | None = None,
    init: Place | None = None,
) -> Iterator[tuple[Trainer, EnvSource]]:
    """Takes `train`'s arguments and a resumed run's spec. The environments close afterwards."""
    if callable(target):
        env, target = target, dict[str, Any]()
    extra: dict[str, Any] = {} if seed is None else {"seed": seed}
    if env is not None:
        extra["env"] = env if isinstance(env, str) else None
    config = make_config(target, overrides, extra)
    origin = None if init is None else folder_of(init)
    source = env or config.env
    if source is None:
        raise InputError("No environment is set. Add env=ID, such as env=CartPole-v1.")
    if not isinstance(source, str):  # One wrapper sees the evaluation's environments too.
        source = never_repeating(source)
    processes = jax.process_count()
    if config.num_envs % processes:
        raise InputError(f"num_envs={config.num_envs} must be a multiple of {processes} processes.")

    envs = training_envs(
        config.model_copy(update={"num_envs": config.num_envs // processes}), source, stored
    )
    with contextlib.closing(envs) if isinstance(envs, HostEnv) else contextlib.nullcontext():
        is_typed = config.origin is not None and "num_envs" in config.origin.typed
        if is_typed and envs.num_envs * processes != config.num_envs:
            warnings.warn(
                f"num_envs={config.num_envs} has no effect: the environment comes as "
                f"{envs.num_envs} in each process.",
                stacklevel=2,
            )
        config = config.model_copy(update={"num_envs": envs.num_envs * processes})
        config = for_spec(config, envs.spec)
        if origin is not None:
            origin_config, origin_spec = read_settings(origin)
            config = with_architecture_of(config, envs.spec, origin_config, origin_spec)
        trainer = Trainer(config, with_openings(envs, config.opening_moves), networks, loss_terms)
        if origin is not None:
            weights = read_weights(origin, "latest")
            trainer.warm_start = warm_start(
                str(init), weights, origin_config, trainer.algorithm.learned
            )
        yield trainer, source
