"""What training needs from an environment: batched `reset` and `step`, and nothing of its rules."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from muzero_envs.actions import VectorActions
from muzero_envs.spaces import Space

DEFAULT_EPISODE_LIMIT = 10_000
"""Steps after which an episode is truncated, where the environment sets no limit."""

Batch = Any
"""A NumPy or JAX array whose first axis runs over environments."""


@dataclass(frozen=True)
class EnvSpec:
    """All that an agent knows about its environment. It is stored with the checkpoints."""

    observations: Space
    num_actions: int
    first_action: int = 0  # What the environment calls action 0.
    num_players: int = 1  # Two players make a zero-sum game.
    vectors: VectorActions | None = None
    """Set where an action has several parts. `num_actions` is then the width of a mask: 1 if the
    environment gives none, and otherwise that of `vectors.choices`."""

    @property
    def has_masked_parts(self) -> bool:
        return self.vectors is not None and self.num_actions > 1

    def by_part(self, legal: Batch) -> Batch:
        """Masks `[..., A]` as `[..., parts, choices]`. Without masked parts there is one part."""
        parts = len(self.vectors.low) if self.vectors and self.has_masked_parts else 1
        return legal.reshape(*legal.shape[:-1], parts, self.num_actions // parts)

    def has_move(self, legal: Batch) -> Batch:
        """`[...]` whether masks `[..., A]` leave a choice for every part of an action."""
        return self.by_part(legal).any(-1).all(-1)

    @property
    def blank_action(self) -> np.ndarray:
        """One action in the agent's form, for its shape and dtype."""
        if self.vectors is None:
            return np.zeros((), np.int32)
        return self.vectors.uniform(np.full(len(self.vectors.low), 0.5))

    def env_action(self, action: Batch) -> Batch:
        """NumPy actions `[E, ...]` in the environment's form. Tuples and dicts are objects."""
        if self.vectors is None:
            return np.asarray(action, np.int64) + self.first_action
        if self.vectors.parts:
            return np.fromiter(map(self.vectors.decode, np.asarray(action)), object, len(action))
        return self.vectors.decode(np.asarray(action))


class Turn(NamedTuple):
    """What the player to move is shown."""

    observation: Batch  # [E, ...], encoded.
    legal: Batch  # [E, A], true where allowed.
    player: Batch  # [E]; player 0 opens the game.
    state: Any = None  # [E, ...] a `Simulator`'s. Only agents that are given the rules read it.


class Outcome(NamedTuple):
    """What followed an action, before any reset."""

    reward: Batch  # [E], for the player who moved.
    terminated: Batch  # [E]
    truncated: Batch  # [E]
    observation: Batch  # [E, ...] the true next observation, also where the episode has ended.
    player: Batch  # [E] who would move next.
    happened: Batch  # [E] false where the environment ignored the action in order to reset.
    lost_life: Batch = None  # [E] true where `terminated` only costs a life, and the game goes on.

    @property
    def game_over(self) -> Batch:
        """`[E]` true where a reported episode ends."""
        ended = self.terminated | self.truncated
        return ended if self.lost_life is None else ended & ~self.lost_life


class HostEnv(ABC):
    """E environments that keep their own state. Finished episodes restart by themselves."""

    spec: EnvSpec
    num_envs: int
    simulator: "Simulator | None" = None
    steps_in_background = False
    """Whether `begin_step` does anything."""
    default_limit: int | None = None
    """The time limit, where neither the environment nor the user set one."""
    shortage: str | None = None
    """The error that further instances raised, if there is only one for that reason."""

    @property
    def is_interrupted(self) -> bool:
        """Whether others have played in these environments since, so the next step only resets."""
        return False

    @abstractmethod
    def reset(self, seed: int) -> Turn: ...

    def begin_step(self, action: Batch) -> None:  # noqa: B027
        """Sets the work going for the `step` that must follow, with the same actions."""

    def render(self) -> np.ndarray | None:
        """`[height, width, 3]` the first environment's own picture, if it was made to draw one."""
        return None

    @abstractmethod
    def step(self, action: Batch) -> tuple[Outcome, Turn]:
        """Takes actions `[E]`, counted from 0."""

    @abstractmethod
    def close(self) -> None: ...


class HostWrapper(HostEnv):
    """Passes on everything but `reset` and `step`."""

    def __init__(self, envs: HostEnv):
        self._envs = envs
        self.spec, self.num_envs = envs.spec, envs.num_envs
        self.default_limit, self.shortage = envs.default_limit, envs.shortage

    @property
    def is_interrupted(self) -> bool:
        return self._envs.is_interrupted

    def render(self) -> np.ndarray | None:
        return self._envs.render()

    def close(self) -> None:
        self._envs.close()


class PureEnv(ABC):
    """One environment as pure JAX functions, without the batch axis or automatic resets."""

    spec: EnvSpec

    @abstractmethod
    def reset(self, key: Any) -> tuple[Any, Turn]:
        """A new episode's state and first turn."""

    @abstractmethod
    def step(self, state: Any, action: Any, key: Any) -> tuple[Any, Turn, Any, Any]:
        """The next state and turn, the mover's reward, and whether the episode has terminated."""

    def has_timed_out(self, state: Any) -> Any:
        """Whether a time limit of the environment's own ends the episode in this state.

        That is a truncation, whatever `step` reported.
        """
        return False


class Symmetries(NamedTuple):
    """S rearrangements under which the rules look the same, the identity among them."""

    cells: np.ndarray  # [S, H·W] which cell of the observation each cell is taken from.
    actions: np.ndarray  # [S, A] likewise for actions.


class Simulator(PureEnv):
    """A `PureEnv` that agents may plan in: its state hides nothing, future draws included."""

    is_stochastic = False
    """Whether `step` uses its key. A search then plans with keys of its own."""
    symmetries: Symmetries | None = None

    @abstractmethod
    def turn(self, state: Any) -> Turn:
        """The turn that `reset` or `step` returned with `state`."""

    def adopt(self, state: Any) -> Any:
        """Our state, from the one that a user passes to `agent.act`."""
        return state


def faults_of(spec: EnvSpec, turn: Turn, outcome: Outcome) -> dict[str, Batch]:
    """By description, where a step gave something that cannot be learned from. NumPy or JAX."""
    is_finite = spec.observations.is_finite
    # A terminal observation is never used, so it may be anything.
    is_sound = is_finite(turn.observation) & (outcome.terminated | is_finite(outcome.observation))
    faults = {
        "an observation that is NaN or infinite": ~is_sound,
        "a reward that is NaN or infinite": ~(abs(outcome.reward) < np.inf),
        "an action mask with no legal action": ~spec.has_move(turn.legal),
        f"a player to move that num_players={spec.num_players} does not count from 0": (
            (turn.player < 0) | (turn.player >= spec.num_players)
        ),
    }
    return {what: where & outcome.happened for what, where in faults.items()}
