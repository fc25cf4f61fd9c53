"""Agents: what chooses the moves, in training, in evaluation and in users' programs."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, Self

import jax
import numpy as np
from jax import Array

from muzero.algorithms import Algorithm, compose, find_recipe
from muzero.config import Config, make_config
from muzero.devices import SHARED, SPLIT, Devices
from muzero.learning.learner import Weights
from muzero.models.base import Params
from muzero.models.evaluators import RolloutPolicy
from muzero.models.learned import LearnedModel
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.player import Analysis, Player, as_batch
from muzero.search.noise import key_words
from muzero.search.planners import Plan
from muzero.search.views import TreeView, view
from muzero.thinking import Search
from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError


class Agent(Player):
    """An algorithm with its weights."""

    def __init__(
        self,
        config: Config,
        spec: EnvSpec,
        weights: Weights,
        simulator: Simulator | None = None,
        networks: OwnNetworks = BUILT_IN,
        rollout_policy: RolloutPolicy | None = None,
    ):
        self._rollout_policy = rollout_policy
        self.config, self.spec, self.weights, self.networks = config, spec, weights, networks
        self.simulations = config.search.simulations
        recipe = find_recipe(config.algorithm)
        self.simulator = simulator if recipe.knows_rules else None
        self.algorithm = compose(config, spec, self.simulator, networks, rollout_policy)
        self._without_noise = jax.device_put((np.zeros(2, np.uint32), np.float32(0)))
        # Rollouts need fresh randomness. Otherwise a move depends on the position alone.
        rolls_out = config.search.rollout_weight or not recipe.learns
        self._rng = np.random.default_rng([config.seed, 2]) if rolls_out else None

    @property
    def params(self) -> Params:
        """The networks' parameters, as a plain pytree."""
        return self.weights.params

    @property
    def learned_model(self) -> LearnedModel:
        if self.algorithm.learned.outcomes:
            raise InputError("stochastic_muzero imagines many futures, and no one line of play.")
        if self.algorithm.knows_rules:
            raise InputError(
                f"{self.config.algorithm} has no learned model, so it imagines nothing."
            )
        return self.algorithm.learned

    def choose(self, turn: Turn) -> np.ndarray:
        return np.asarray(self._call(self._choose, turn).action)

    def plan(self, turn: Turn, exploration: np.random.Generator | None = None) -> Plan:
        """Searches a batch of turns. Given a generator, it explores as it does in training."""
        return self._call(compiled_plan(self.algorithm, "targets", Devices()), turn, exploration)

    def analyse(self, turn: Turn) -> Analysis:
        plan = self._plan_with_tree(turn)
        line = plan.action.tolist()
        if self.algorithm.policy_shape == (self.algorithm.num_edges,):  # Every edge is a move.
            line = plan.tree.principal_variation(line[0], self.config.discount / 2)
        return Analysis(float(plan.value[0]), line)

    def tree(self, observation: Any, legal: Any = None, *, state: Any = None) -> TreeView:
        """The tree that `act` grows for these arguments. Its actions count from 0.

        A chance node's outcomes are numbered after the actions. Sampled MuZero's edges are numbered
        by draw, and `labels` has their actions.
        """
        return self._plan_with_tree(as_batch(self._read(observation, legal, state))).tree

    def search(
        self, observation: Any, legal: Any = None, *, state: Any = None, max_nodes: int = 50_000
    ) -> Search:
        """A search that has yet to `run`, from the arguments of `act`.

        Sequential Halving must know its budget, so a Gumbel agent uses PUCT here.
        """
        if self.algorithm.learned.networks.distribution:
            raise InputError("sampled_muzero's actions differ in each search. Use act or tree.")
        rule = self.algorithm.search.rule.replace("gumbel", "puct")
        agent = self.with_search(rule=rule, backend="native")
        turn = self._read(observation, legal, state)
        seed = self.config.seed if self._rng is None else int(self._rng.integers(2**31))
        return Search(agent.algorithm, self.weights, self.simulator, turn, max_nodes, seed)

    def with_search(self, *overrides: str, **settings: Any) -> Self:
        """Here `rollout_policy` may also be a function from a batch of turns to logits."""
        is_replaced = any("rollout_policy" in text.lower() for text in (*overrides, *settings))
        policy = None if is_replaced else self._rollout_policy
        if callable(settings.get("rollout_policy")):
            policy = settings.pop("rollout_policy")
        typed = [f"search.{text.strip().removeprefix('search.')}" for text in overrides]
        config = make_config(self.config, typed, {"search": settings})
        return type(self)(config, self.spec, self.weights, self.simulator, self.networks, policy)

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle`, which cannot send a compiled function to another process."""
        return {name: value for name, value in vars(self).items() if name != "_choose"}

    @functools.cached_property
    def _choose(self) -> Callable[..., Plan]:
        return compiled_plan(self.algorithm, "action", Devices())

    def _call(
        self,
        search: Callable[..., Plan],
        turn: Turn,
        exploration: np.random.Generator | None = None,
    ) -> Plan:
        """`search` is a `compiled_plan`."""
        key, explores = self._without_noise
        if rng := exploration or self._rng:
            key, explores = key_words(rng), np.float32(exploration is not None)
        state = turn.state if self.algorithm.knows_rules else None
        seen = Turn(turn.observation, turn.legal, None, state)
        return search(self.weights.for_search, key, seen, explores)

    def _plan_with_tree(self, turn: Turn) -> Plan:
        algorithm = self.with_search(backend="native").algorithm
        plan = jax.device_get(self._call(compiled_plan(algorithm, "tree", Devices()), turn))
        tree = view(plan.tree)
        if distribution := algorithm.learned.networks.distribution:
            draws = plan.tree.embeddings[0, tree.index[tree.parent[1:]], tree.action[1:]]
            actions = self.spec.own_action(distribution.action(draws))
            tree = dataclasses.replace(tree, labels=["", *map(str, actions)])
        return plan._replace(tree=tree)


@functools.lru_cache(maxsize=32)
def compiled_plan(
    algorithm: Algorithm, keeps: Literal["action", "targets", "tree"], devices: Devices
) -> Callable[..., Plan]:
    """Shared, so that each batch size compiles once. Each of `keeps` adds to the one before."""

    def plan(weights: Weights, words: Array, turn: Turn, exploration: Array) -> Plan:
        key = jax.random.wrap_key_data(words, impl="threefry2x32")
        result = algorithm.plan(weights, key, turn, exploration)
        if keeps == "action":
            return Plan._make((result.action, None, None, None))
        if keeps == "targets":
            return result._replace(tree=None)
        draws = getattr(result.tree.embeddings, "draws", None)
        return result._replace(tree=result.tree._replace(logits=None, embeddings=draws))

    return jax.jit(devices.each(plan, (SHARED, SPLIT, SPLIT, SHARED), SPLIT))
