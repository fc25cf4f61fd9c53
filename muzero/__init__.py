"""MuZero in JAX. Names load on first use, so `muzero.search` and the command line start quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muzero.agent import Agent
    from muzero.comparison.compare import compare
    from muzero.comparison.curves import plot
    from muzero.comparison.seeds import resume_seeds, train_seeds
    from muzero.config import Config, make_config
    from muzero.evaluation.arena import arena
    from muzero.evaluation.diagnosis import diagnose
    from muzero.evaluation.episodes import evaluate
    from muzero.evaluation.positions import evaluate_positions
    from muzero.evaluation.video import record
    from muzero.learning.losses import LossTerm
    from muzero.learning.targets import n_step_targets
    from muzero.networks.own import OwnNetworks
    from muzero.search.python_states.state_search import StateSearch
    from muzero.search.python_states.voting import vote
    from muzero.training.journal import Run
    from muzero.training.loading import load
    from muzero.training.resume import resume
    from muzero.training.train import train
    from muzero_envs.check import check_env
    from muzero_envs.errors import InputError, TrainingError

_HOMES = {
    "Agent": "muzero.agent",
    "Config": "muzero.config",
    "InputError": "muzero_envs.errors",
    "LossTerm": "muzero.learning.losses",
    "OwnNetworks": "muzero.networks.own",
    "Run": "muzero.training.journal",
    "StateSearch": "muzero.search.python_states.state_search",
    "TrainingError": "muzero_envs.errors",
    "arena": "muzero.evaluation.arena",
    "check_env": "muzero_envs.check",
    "compare": "muzero.comparison.compare",
    "diagnose": "muzero.evaluation.diagnosis",
    "evaluate": "muzero.evaluation.episodes",
    "evaluate_positions": "muzero.evaluation.positions",
    "load": "muzero.training.loading",
    "make_config": "muzero.config",
    "n_step_targets": "muzero.learning.targets",
    "plot": "muzero.comparison.curves",
    "record": "muzero.evaluation.video",
    "resume": "muzero.training.resume",
    "resume_seeds": "muzero.comparison.seeds",
    "train": "muzero.training.train",
    "train_seeds": "muzero.comparison.seeds",
    "vote": "muzero.search.python_states.voting",
}
__all__ = [
    "Agent",
    "Config",
    "InputError",
    "LossTerm",
    "OwnNetworks",
    "Run",
    "StateSearch",
    "TrainingError",
    "arena",
    "check_env",
    "compare",
    "diagnose",
    "evaluate",
    "evaluate_positions",
    "load",
    "make_config",
    "n_step_targets",
    "plot",
    "record",
    "resume",
    "resume_seeds",
    "train",
    "train_seeds",
    "vote",
]


def __getattr__(name: str) -> Any:
    if name == "search":
        return importlib.import_module("muzero.search")
    if name not in _HOMES:
        raise AttributeError(f"module 'muzero' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "search"]
