"""Players: what chooses moves from an environment's own observations, with or without learning."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from muzero.config import Config
from muzero_envs.base import EnvSpec, HostEnv, Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.history import push
from muzero_envs.masks import Masks, as_mask
from muzero_envs.places import IN_OBSERVATION
from muzero_envs.pure import PureBatch, random_moves
from muzero_envs.spaces import MASKED_OBSERVATION


class Analysis(NamedTuple):
    """What one search concluded. Actions count from 0."""

    value: float | None  # For the player to move; None if the player holds no opinion.
    line: list[int]  # The principal variation, whose first action is the move.


class Player(ABC):
    """Anything that chooses moves for one kind of environment."""

    config: Config
    spec: EnvSpec
    simulator: Simulator | None = None
    """Set if the player plans with the rules, and so needs each turn's state."""
    simulations: int = 0
    _history: np.ndarray | None = None

    @abstractmethod
    def choose(self, turn: Turn) -> np.ndarray:
        """Actions `[E]`, counted from 0, for a batch of environments."""

    @abstractmethod
    def with_search(self, *overrides: str, **settings: Any) -> Self:
        """The same player with other `search.*` settings, as in `rave=300` or `"rave=300"`."""

    def with_simulations(self, simulations: int) -> Self:
        return self.with_search(simulations=simulations)

    def analyse(self, turn: Turn) -> Analysis:
        """The move for a batch of one turn, and the reasons."""
        return Analysis(None, self.choose(turn).tolist())

    def act(self, observation: Any, legal: Any = None, *, state: Any = None) -> Any:
        """The action to pass to `env.step`, an int if it is Discrete, with no exploration noise.

        An agent trained with `history` remembers these calls. Call `reset` before each episode.

        Args:
            observation: as the environment gave it.
            legal: `[A]`, true where allowed, or a mask for each part of a MultiDiscrete action.
                By default it is the observation's or a pgx `state`'s, or else allows everything.
            state: the simulator's, such as a `pgx.State`. AlphaZero and UCT need it.
        """
        turn = self._read(observation, legal, state)
        self._history = turn.observation
        spec, action = self.spec, self.choose(as_batch(turn))
        return spec.own_action(action)[0] if spec.vectors else action.item() + spec.first_action

    def _read(self, observation: Any, legal: Any, state: Any) -> Turn:
        """One turn, from the arguments of `act`."""
        space = self.spec.observations
        keys = set(observation) if isinstance(observation, Mapping) else None
        if keys == MASKED_OBSERVATION and keys != set(space.keys):
            legal = observation["action_mask"] if legal is None else legal
            observation = observation["observation"]
        elif legal is None and keys:
            named = IN_OBSERVATION.keys() & keys & set(space.keys)
            facts = {IN_OBSERVATION[key]: observation[key] for key in named}
            legal = facts.get(Masks(self.spec).place_in(facts))  # type: ignore[arg-type]
        encoded = space.encode(observation)
        if not space.is_finite(encoded):
            raise InputError("The observation holds NaN or infinity.")
        if legal is None and self.simulator is None:
            legal = getattr(state, "legal_action_mask", None)
        mask = np.ones(self.spec.num_actions, bool) if legal is None else _as_mask(legal, self.spec)
        if self.config.history > 1:
            stack = (
                np.tile(encoded, self.config.history) if self._history is None else self._history
            )
            encoded = push(stack, encoded)
        turn = Turn(encoded, mask, 0)
        if self.simulator is not None:
            if state is None:
                raise InputError(
                    f"{self.config.algorithm} plans with the game's rules. Pass the game's state: "
                    "act(observation, state=state)."
                )
            state = self.simulator.adopt(state)
            allowed = turn.legal & np.asarray(_turn_of(self.simulator, state).legal)
            if not allowed.any():
                raise InputError("legal allows none of the moves that the state allows.")
            turn = turn._replace(legal=allowed, state=state)
        return turn

    def reset(self) -> None:
        """Starts an episode: `act` forgets the observations so far."""
        self._history = None

    def check_fits(self, envs: HostEnv | PureBatch) -> None:
        """Refuses environments with other spaces, or without the rules that the player plans in."""
        if envs.spec != self.spec:
            raise InputError(
                f"The agent was trained on {self.spec}, but the environment has {envs.spec}."
            )
        if self.simulator is not None and envs.simulator is None:
            raise InputError(
                f"{self.config.algorithm} plans with the game's rules, and this environment has "
                "no simulator."
            )


class RandomPlayer(Player):
    """Plays each legal move equally often."""

    def __init__(self, config: Config, spec: EnvSpec):
        self.config, self.spec = config, spec
        self._rng = np.random.default_rng([config.seed, 2])

    def choose(self, turn: Turn) -> np.ndarray:
        return random_moves(self.spec, turn.legal, self._rng)

    def with_search(self, *overrides: str, **settings: Any) -> Self:
        return self

    def check_fits(self, envs: HostEnv | PureBatch) -> None:
        """It never looks at an observation, so they may be read as another player needs them."""
        if envs.spec != replace(self.spec, observations=envs.spec.observations):
            super().check_fits(envs)


def _as_mask(legal: Any, spec: EnvSpec) -> np.ndarray:
    rule = f"legal must be a mask of {spec.num_actions} flags with one or more true."
    if spec.has_masked_parts:
        rule = "legal must be a mask with one or more true flags for each part of an action."
    try:
        mask = as_mask(legal, spec, "It")
    except InputError as error:
        raise InputError(f"{rule} {error}") from None
    if not spec.has_move(mask):
        raise InputError(rule)
    return mask


def as_batch(turn: Turn) -> Turn:
    state = turn.state
    if state is not None:
        state = jax.tree.map(lambda field: np.asarray(field)[None], state)
    return Turn(turn.observation[None], turn.legal[None], np.zeros(1, np.int32), state)


@functools.partial(jax.jit, static_argnums=0)
def _turn_of(simulator: Simulator, state: Any) -> Turn:
    return simulator.turn(state)
