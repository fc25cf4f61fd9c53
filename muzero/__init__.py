"""MuZero in JAX. Names load on first use, so `muzero.search` and the command line start quickly."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muzero import algorithms as algorithms
    from muzero import search as search
    from muzero.agent import Agent as Agent
    from muzero.algorithms.base import Algorithm as Algorithm
    from muzero.algorithms.base import MissingSimulator as MissingSimulator
    from muzero.algorithms.building import build_algorithm as build_algorithm
    from muzero.comparison.compare import compare as compare
    from muzero.comparison.curves import plot as plot
    from muzero.comparison.seeds import resume_seeds as resume_seeds
    from muzero.comparison.seeds import train_seeds as train_seeds
    from muzero.config import Config as Config
    from muzero.config import make_config as make_config
    from muzero.config.registry import register as register
    from muzero.environments import env_spec as env_spec
    from muzero.evaluation.arena import arena as arena
    from muzero.evaluation.diagnosis import diagnose as diagnose
    from muzero.evaluation.episodes import evaluate as evaluate
    from muzero.evaluation.positions import evaluate_positions as evaluate_positions
    from muzero.evaluation.video import record as record
    from muzero.learning.batch import Batch as Batch
    from muzero.learning.learner import Learner as Learner
    from muzero.learning.losses import LossTerm as LossTerm
    from muzero.learning.losses import Unroll as Unroll
    from muzero.learning.optimizers import scale_by_progress as scale_by_progress
    from muzero.learning.replay import Replay as Replay
    from muzero.learning.replay import Row as Row
    from muzero.learning.targets import n_step_targets as n_step_targets
    from muzero.learning.value_targets import Window as Window
    from muzero.models.base import Model as Model
    from muzero.models.learned import LearnedModel as LearnedModel
    from muzero.networks.own import OwnNetworks as OwnNetworks
    from muzero.planning import Context as Context
    from muzero.planning import Planner as Planner
    from muzero.planning import tree_search as tree_search
    from muzero.runs.loading import load as load
    from muzero.search.planners import Plan as Plan
    from muzero.search.python_states.state_search import StateSearch as StateSearch
    from muzero.search.python_states.voting import vote as vote
    from muzero.search.rules import Rule as Rule
    from muzero.training.resume import resume as resume
    from muzero.training.run_state import Run as Run
    from muzero.training.train import train as train
    from muzero_envs.base import EnvSpec as EnvSpec
    from muzero_envs.base import Turn as Turn
    from muzero_envs.check import check_env as check_env
    from muzero_envs.errors import InputError as InputError
    from muzero_envs.errors import TrainingError as TrainingError

_HOMES = {
    "Agent": "muzero.agent",
    "Algorithm": "muzero.algorithms.base",
    "Batch": "muzero.learning.batch",
    "Config": "muzero.config",
    "Context": "muzero.planning",
    "EnvSpec": "muzero_envs.base",
    "InputError": "muzero_envs.errors",
    "LearnedModel": "muzero.models.learned",
    "Learner": "muzero.learning.learner",
    "LossTerm": "muzero.learning.losses",
    "MissingSimulator": "muzero.algorithms.base",
    "Model": "muzero.models.base",
    "OwnNetworks": "muzero.networks.own",
    "Plan": "muzero.search.planners",
    "Planner": "muzero.planning",
    "Replay": "muzero.learning.replay",
    "Row": "muzero.learning.replay",
    "Rule": "muzero.search.rules",
    "Run": "muzero.training.run_state",
    "StateSearch": "muzero.search.python_states.state_search",
    "TrainingError": "muzero_envs.errors",
    "Turn": "muzero_envs.base",
    "Unroll": "muzero.learning.losses",
    "Window": "muzero.learning.value_targets",
    "arena": "muzero.evaluation.arena",
    "build_algorithm": "muzero.algorithms.building",
    "check_env": "muzero_envs.check",
    "compare": "muzero.comparison.compare",
    "diagnose": "muzero.evaluation.diagnosis",
    "env_spec": "muzero.environments",
    "evaluate": "muzero.evaluation.episodes",
    "evaluate_positions": "muzero.evaluation.positions",
    "load": "muzero.runs.loading",
    "make_config": "muzero.config",
    "n_step_targets": "muzero.learning.targets",
    "plot": "muzero.comparison.curves",
    "record": "muzero.evaluation.video",
    "register": "muzero.config.registry",
    "resume": "muzero.training.resume",
    "resume_seeds": "muzero.comparison.seeds",
    "scale_by_progress": "muzero.learning.optimizers",
    "train": "muzero.training.train",
    "train_seeds": "muzero.comparison.seeds",
    "tree_search": "muzero.planning",
    "vote": "muzero.search.python_states.voting",
}
_PACKAGES = ("algorithms", "search")
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _PACKAGES:
        return importlib.import_module(f"muzero.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'muzero' has no attribute '{name}'")
    return getattr(importlib.import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_PACKAGES]
