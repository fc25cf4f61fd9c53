"""Players: what chooses moves from an environment's own observations, with or without learning."""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np

from muzero.acting.inputs import read_turn, read_turns
from muzero.config import Config
from muzero_envs.base import EnvSpec, HostEnv, Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.history import push
from muzero_envs.pure import PureBatch, random_moves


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
    _restarts: Any = False

    @abstractmethod
    def choose(self, turn: Turn) -> np.ndarray:
        """Actions `[E]`, counted from 0, for a batch of environments."""

    @abstractmethod
    def with_search(self, *overrides: str, **settings: Any) -> Self:
        """The same player with other `search.*` settings, as in `rave=300` or `"rave=300"`."""

    def with_simulations(self, simulations: int) -> Self:
        return self.with_search(simulations=simulations)

    def prepare(self, turn: Turn) -> None:  # noqa: B027
        """Begins to compile `choose` for turns of these shapes, on another core."""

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
        turn = self._with_history(self._read(observation, legal, state))
        self._history, self._restarts = turn.observation, False
        spec, action = self.spec, self.choose(turn)
        return spec.env_action(action)[0] if spec.vectors else action.item() + spec.first_action

    def act_batch(self, observations: Any, legal: Any = None, *, state: Any = None) -> Any:
        """As `act`, for B environments in one search. It gives what a vector environment takes.

        With `history`, pass the environments in the same order each time, and call `reset(mask)`
        before the first observation of each new episode.

        Args:
            observations: `[B, ...]`, or a dict or tuple of such arrays.
            legal: `[B, A]`, true where allowed.
            state: the simulator's B states.
        """
        turn = self._with_history(read_turns(self.spec, observations, legal, state, self.simulator))
        self._history, self._restarts = turn.observation, False
        spec, action = self.spec, self.choose(turn)
        return spec.vectors.decode(action) if spec.vectors else spec.env_action(action)

    def reset(self, mask: Any = None) -> None:
        """Forgets the observations of all environments, or of those where `mask` is true."""
        if mask is None or self._history is None:
            self._history, self._restarts = None, False
        else:
            self._restarts = self._restarts | np.asarray(mask, bool)

    def _read(self, observation: Any, legal: Any, state: Any) -> Turn:
        return read_turn(self.spec, observation, legal, state, self.simulator)

    def _with_history(self, turn: Turn) -> Turn:
        """Stacks the remembered observations before `turn`'s. An episode's first is repeated."""
        if self.config.history == 1:
            return turn
        fresh = np.tile(turn.observation, self.config.history)
        if self._history is None:
            return turn._replace(observation=fresh)
        if len(self._history) != len(fresh):
            raise InputError(
                f"The agent remembers {len(self._history)} environments, not {len(fresh)}. "
                "Call reset() first."
            )
        stack = push(self._history, turn.observation)
        restarts = np.broadcast_to(self._restarts, len(stack))
        stack[restarts] = fresh[restarts]
        return turn._replace(observation=stack)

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
