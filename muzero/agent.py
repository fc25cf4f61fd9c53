"""An agent: an algorithm with its weights, for evaluation and for users' programs."""

import copy
import dataclasses
import functools
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax import Array

from muzero.acting.anytime import Search
from muzero.acting.compiled import compiled_plan
from muzero.acting.inference import (
    InitialInference,
    RecurrentInference,
    initial_inference,
    recurrent_inference,
)
from muzero.acting.inputs import read_observations, read_turns
from muzero.acting.player import Analysis, Player
from muzero.algorithms.base import Algorithm
from muzero.algorithms.building import build_algorithm
from muzero.compilation import Program
from muzero.config import Config, make_config
from muzero.config.files import flatten, read_overrides
from muzero.config.registry import find_registration
from muzero.devices import Devices
from muzero.learning.learner import Weights
from muzero.models.base import replace_within
from muzero.models.evaluators import ByRollout, RolloutPolicy
from muzero.models.learned import LearnedModel
from muzero.networks.networks import Params
from muzero.networks.own import BUILT_IN, OwnNetworks
from muzero.planning import UNSOUND_PLAN, TreeSearch
from muzero.search.noise import key_words
from muzero.search.planners import Plan
from muzero.search.views import TreeView, view
from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError

_ONLY_FOR_EXPLORING = {
    f"search.{name}"
    for name in ("temperature", "dirichlet_fraction", "dirichlet_alpha", "gumbel_scale")
}
_PLAYING, _EXPLORING = np.array([[0, 1], [1, 1]], np.float32)  # Exploration, and progress.


class Decision(NamedTuple):
    """What `Agent.policy` gives for B observations."""

    action: Array  # [B, ...] as the environment takes it.
    policy: Array  # [B, A] the planner's.
    value: Array  # [B] for the player to move.


class Agent(Player):
    """An algorithm with its weights. `muzero.train` and `muzero.load` make one."""

    def __init__(
        self,
        config: Config,
        spec: EnvSpec,
        weights: Weights,
        simulator: Simulator | None = None,
        networks: OwnNetworks = BUILT_IN,
        rollout_policy: RolloutPolicy | None = None,
        algorithm: Algorithm | None = None,
    ):
        """`algorithm` is the one that the other arguments describe, if it is built already."""
        self.config, self.spec, self.weights, self.networks = config, spec, weights, networks
        self.simulations, self._rollout_policy = config.search.simulations, rollout_policy
        self.simulator = simulator
        self.algorithm = algorithm or self._build()
        self.config = config.as_reported()
        model = self.algorithm.model
        self.simulator = simulator if model.knows_rules else None
        self._without_noise = jax.device_put((np.zeros(2, np.uint32), _PLAYING))
        # Unless it samples or rolls out, an agent's move depends on the position alone.
        draws = self.algorithm.play_temperature or config.search.rollout_weight or not model.learned
        self._rng = np.random.default_rng([config.seed, 2]) if draws else None

    @property
    def params(self) -> Params:
        """The networks' parameters, as a plain pytree."""
        return self.weights.params

    @property
    def learned_model(self) -> LearnedModel:
        """The model, if it imagines one line of play for each sequence of actions."""
        model, name = self.algorithm.model, self.config.algorithm
        if model.knows_rules:
            raise InputError(f"{name} has no learned model, so it imagines nothing.")
        if model.outcomes:
            raise InputError(f"{name} imagines many futures, and no one line of play.")
        return self.algorithm.learned

    def policy(
        self, key: Array, observations: Any, legal: Any = None, *, state: Any = None
    ) -> Decision:
        """`act_batch` as a pure function, for `jax.jit`, `jax.vmap` and `jax.lax.scan`.

        Args:
            key: for whatever the planner draws. It adds no exploration noise.
            observations: `[B, ...]` as the environment gives them. With `history` they are
                `[B, history, ...]`, the oldest first.
            legal: `[B, A]`, true where allowed. By default every action is.
            state: the simulator's states, for AlphaZero and UCT.
        """
        turn = read_turns(
            self.spec, observations, legal, state, self.simulator, self.config.history
        )
        plan = compiled_plan(self.algorithm, "targets", Devices())(
            self.weights.for_search, jax.random.key_data(key)[:2], turn, _PLAYING
        )
        vectors = self.spec.vectors
        action = vectors.decode(plan.action) if vectors else plan.action + self.spec.first_action
        return Decision(action, plan.policy, plan.value)

    def initial_inference(self, observations: Any) -> InitialInference:
        """The latent states, policy logits and values of observations, given as for `policy`."""
        encoded = read_observations(self.spec, observations, self.config.history)
        return initial_inference(self.algorithm.learned, self.params, encoded)

    def recurrent_inference(
        self, latent: Any, actions: Any, key: Array | None = None
    ) -> RecurrentInference:
        """Imagines one move from each latent state, with no search.

        Args:
            latent: from `initial_inference` or from this method.
            actions: `[B, ...]` as the environment takes them.
            key: where the model has chance, draws the outcome. By default the likeliest follows.
        """
        if self.algorithm.model.knows_rules:
            raise InputError(
                f"{self.config.algorithm} has no learned model, so it imagines nothing."
            )
        return recurrent_inference(self.algorithm.learned, self.params, latent, actions, key)

    def choose(self, turn: Turn) -> np.ndarray:
        return np.asarray(self._call(self._choose, turn).action)

    def prepare(self, turn: Turn) -> None:
        self._choose.compile_ahead(*self._arguments(turn))

    def plan(self, turn: Turn, exploration: np.random.Generator | None = None) -> Plan:
        """Searches a batch of turns. Given a generator, it explores as it does in training."""
        return self._call(compiled_plan(self.algorithm, "targets", Devices()), turn, exploration)

    def analyse(self, turn: Turn) -> Analysis:
        plan, model = self._plan_with_tree(turn), self.algorithm.model
        line = plan.action.tolist()
        if plan.tree is not None and model.lists_actions and not model.outcomes:
            line = plan.tree.principal_variation(line[0], self.config.discount / 2)
        return Analysis(float(plan.value[0]), line)

    def tree(self, observation: Any, legal: Any = None, *, state: Any = None) -> TreeView:
        """The tree that `act` grows for these arguments. Its actions count from 0.

        A chance node's outcomes are numbered after the actions. Sampled MuZero's edges are numbered
        by draw, and `labels` has their actions.
        """
        tree = self._plan_with_tree(self._with_history(self._read(observation, legal, state))).tree
        if tree is None:
            raise InputError("This agent's planner gives no tree.")
        return tree

    def search(
        self, observation: Any, legal: Any = None, *, state: Any = None, max_nodes: int = 50_000
    ) -> Search:
        """A search that has yet to `run`, from the arguments of `act`.

        Sequential Halving must know its budget, so a Gumbel agent uses PUCT here.
        """
        if not self.algorithm.model.lists_actions:
            raise InputError(
                f"{self.config.algorithm}'s actions differ in each search. Use act or tree."
            )
        if not isinstance(planner := self.algorithm.planner, TreeSearch):
            raise InputError("Only our tree search can be continued. Use act.")
        rule = planner.settings.rule.replace("gumbel", "puct")
        turns = self._with_history(self._read(observation, legal, state))
        turn = jax.tree.map(lambda field: field[0], turns)
        seed = self.config.seed if self._rng is None else int(self._rng.integers(2**31))
        return Search(
            self._on_our_engine(rule=rule), self.weights, self.simulator, turn, max_nodes, seed
        )

    def with_search(self, *overrides: str, **settings: Any) -> Self:
        """Also takes the algorithm's own keys, and a function of turns as `rollout_policy`."""
        is_replaced = any("rollout_policy" in text.lower() for text in (*overrides, *settings))
        policy = None if is_replaced else self._rollout_policy
        if callable(settings.get("rollout_policy")):
            policy = settings.pop("rollout_policy")
        name = self.config.algorithm
        own_keys = set(find_registration(name).setting_names)
        given = read_overrides(overrides) | flatten(settings)
        sections = {key: name if key in own_keys else "search" for key in given}
        changes = {k if "." in k else f"{sections[k]}.{k}": value for k, value in given.items()}
        for key in changes.keys() & _ONLY_FOR_EXPLORING:
            warnings.warn(
                f"{key} has no effect on play, which never explores. See search.play_temperature.",
                stacklevel=2,
            )
        if others := [key for key in changes if key.partition(".")[0] not in ("search", name)]:
            raise InputError(f"Only the search's keys can change in an agent, and not {others[0]}.")
        config = make_config(self.config, changes)
        return type(self)(config, self.spec, self.weights, self.simulator, self.networks, policy)

    def with_room(self, simulations: int) -> Self:
        """The same player, whose trees have room for so many simulations if that changes no move.

        Players that differ only in their numbers of simulations then share one compiled search.
        """
        planner = self.algorithm.planner
        if type(planner) is not TreeSearch or not planner.can_stop_early:
            return self
        budget, twin = planner.settings.simulations, copy.copy(self)
        twin.algorithm = self._on_our_engine(simulations=max(budget, simulations))
        stage = np.array([*_PLAYING, budget], np.float32)
        twin._without_noise = jax.device_put((np.zeros(2, np.uint32), stage))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """For `pickle`, which cannot store an optimiser or a compiled function."""
        return {k: value for k, value in vars(self).items() if k not in ("_choose", "algorithm")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.algorithm = self._build()

    def _build(self) -> Algorithm:
        algorithm = build_algorithm(self.config, self.spec, self.simulator, self.networks)
        if self._rollout_policy is None:
            return algorithm
        follow = functools.partial(dataclasses.replace, policy=self._rollout_policy)
        model = replace_within(algorithm.model, ByRollout, follow)
        if model is algorithm.model:
            raise InputError("A rollout policy needs the true rules and search.rollout_weight.")
        return dataclasses.replace(algorithm, model=model)

    @functools.cached_property
    def _choose(self) -> Program:
        return compiled_plan(self.algorithm, "action", Devices())

    def _call(
        self,
        search: Callable[..., Plan],
        turn: Turn,
        exploration: np.random.Generator | None = None,
    ) -> Plan:
        """`search` is a `compiled_plan`."""
        weights, key, seen, stage = self._arguments(turn)
        if rng := exploration or self._rng:
            key, stage = key_words(rng), stage if exploration is None else _EXPLORING
        plan = search(weights, key, seen, stage)
        is_checked = plan.probability is not None and not isinstance(
            self.algorithm.planner, TreeSearch
        )
        if is_checked and np.isnan(plan.probability).any():
            raise InputError(f"{UNSOUND_PLAN}.")
        return plan

    def _arguments(self, turn: Turn) -> tuple[Weights, Any, Turn, Any]:
        """Those of a `compiled_plan` that plays with no noise."""
        key, stage = self._without_noise
        seen = Turn(turn.observation, turn.legal, None, turn.state if self.simulator else None)
        return self.weights.for_search, key, seen, stage

    def _on_our_engine(self, **settings: Any) -> Algorithm:
        planner = self.algorithm.planner
        if not isinstance(planner, TreeSearch):
            return self.algorithm
        changed = planner.settings.model_copy(update=settings | {"backend": "native"})
        if changed == planner.settings:
            return self.algorithm
        return dataclasses.replace(
            self.algorithm, planner=dataclasses.replace(planner, settings=changed)
        )

    def _plan_with_tree(self, turn: Turn) -> Plan:
        plan = jax.device_get(
            self._call(compiled_plan(self._on_our_engine(), "tree", Devices()), turn)
        )
        if plan.tree is None:
            return plan
        tree = view(plan.tree)
        if (actions := plan.tree.embeddings) is not None:
            taken = actions[0, tree.index[tree.parent[1:]], tree.action[1:]]
            tree = dataclasses.replace(tree, labels=["", *map(str, self.spec.env_action(taken))])
        return plan._replace(tree=tree)
