"""A trained agent: an algorithm, its weights, and the spaces that it was trained on."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from muzero.algorithms import Algorithm, compose
from muzero.config import Config, make_config
from muzero.learning.learner import Weights
from muzero.models.learned import Params
from muzero.search.planners import Plan
from muzero_envs.base import EnvSpec, Turn
from muzero_envs.errors import InputError

_FIXED_KEY = np.zeros(2, np.uint32)


class Agent:
    def __init__(self, config: Config, spec: EnvSpec, weights: Weights):
        self.config, self.spec, self.weights = config, spec, weights
        self.algorithm = compose(config, spec)
        self._plan = _compiled_plan(self.algorithm)

    @property
    def params(self) -> Params:
        """The networks' parameters, as a plain pytree."""
        return self.weights.params

    def act(self, observation: Any, legal: Any = None) -> int:
        """The action to pass to `env.step`, with no exploration noise.

        Args:
            observation: as the environment gave it.
            legal: `[A]`, true where allowed. By default every action is.
        """
        encoded = self.spec.observations.encode(observation)
        if not np.isfinite(encoded).all():
            raise InputError("The observation holds NaN or infinity.")
        num_actions = self.spec.num_actions
        mask = np.ones(num_actions, bool) if legal is None else np.asarray(legal)
        if mask.shape != (num_actions,) or not ((mask == 0) | (mask == 1)).all() or not mask.any():
            raise InputError(f"legal must be a mask of {num_actions} flags with one or more true.")
        action = self.plan(encoded[None], mask[None] != 0).action
        return int(np.asarray(action)[0]) + self.spec.first_action

    def choose(self, turn: Turn) -> np.ndarray:
        """Actions `[E]`, counted from 0, for a batch of environments."""
        return np.asarray(self.plan(turn.observation, turn.legal).action)

    def plan(
        self, observations: Any, legal: Any, exploration: np.random.Generator | None = None
    ) -> Plan:
        """Searches a batch of encoded observations `[B, ...]` with masks `[B, A]`.

        Actions count from 0. Given a generator, the search explores as it does in training.
        """
        if exploration is None:
            return self._plan(self.weights, _FIXED_KEY, observations, legal, np.float32(0))
        key = exploration.integers(2**32, size=2, dtype=np.uint32)
        return self._plan(self.weights, key, observations, legal, np.float32(1))

    def reset(self) -> None:
        """Starts an episode. An agent that sees one observation at a time has nothing to forget."""

    def with_simulations(self, simulations: int) -> "Agent":
        """The same agent with another search budget."""
        config = make_config(self.config, {"search.simulations": simulations})
        return Agent(config, self.spec, self.weights)

    def check_fits(self, spec: EnvSpec) -> None:
        """Refuses an environment whose spaces are not the ones that the agent was trained on."""
        if spec != self.spec:
            raise InputError(
                f"The agent was trained on {self.spec}, but the environment has {spec}."
            )


@functools.lru_cache(maxsize=32)
def _compiled_plan(algorithm: Algorithm) -> Callable[..., Plan]:
    """Shared by acting and evaluation, so that each batch size compiles once."""

    @jax.jit
    def plan(weights: Weights, key_words: Array, *inputs: Array) -> Plan:
        key = jax.random.wrap_key_data(key_words, impl="threefry2x32")
        return algorithm.plan(weights, key, *inputs)

    return plan
