"""PettingZoo's turn-based (AEC) games, as Gymnasium environments that name the player to move."""

import math
from typing import Any

import gymnasium as gym

from muzero_envs.errors import InputError, nearest
from muzero_envs.places import LEGAL_NAMES
from muzero_envs.spaces import MASKED_OBSERVATION
from muzero_envs.stepping import one_number

_HIDDEN_INFORMATION = ("holdem", "hanabi", "rps")


def make_pettingzoo(env_id: str) -> Any:
    if any(word in env_id for word in _HIDDEN_INFORMATION):
        raise InputError(f"'{env_id}' is not supported, because it hides cards or moves.")
    try:
        import pettingzoo
        from pettingzoo.env_registry import exceptions
    except ImportError as error:
        raise InputError(f"'{env_id}' needs PettingZoo: install muzero[pettingzoo].") from error
    try:
        return pettingzoo.make("aec", env_id)
    except exceptions.FailedToImport as error:
        raise InputError(f"Cannot make the environment '{env_id}': {error}") from error
    except (exceptions.PettingZooRegistryError, ValueError) as error:
        hint = nearest(env_id, pettingzoo.aec_registry)
        raise InputError(f"Unknown environment '{env_id}'. {hint}") from error


def is_pettingzoo(env: Any) -> bool:
    return hasattr(env, "possible_agents")


class FromAec(gym.Env):
    """One step is one player's move, and its reward is that player's."""

    metadata = {"players": 2}

    def __init__(self, game: Any):
        if not hasattr(game, "last"):
            raise InputError("A PettingZoo environment must be turn-based (AEC), not parallel.")
        agents = game.possible_agents
        if len(agents) != 2:
            raise InputError(f"A PettingZoo game must have two players, not {len(agents)}.")
        first, second = ((game.observation_space(a), game.action_space(a)) for a in agents)
        if first != second:
            raise InputError("Both players of a PettingZoo game must have the same spaces.")
        self._game, self._agents, self._shows_rewards = game, list(agents), False
        space, self.action_space = first
        self._has_mask = isinstance(space, gym.spaces.Dict) and set(space) == MASKED_OBSERVATION
        space = space["observation"] if self._has_mask else space
        is_whole = isinstance(space, gym.spaces.Box) and space.dtype.kind in "biu"  # type: ignore[union-attr]
        is_binary = is_whole and space.low.min() == 0 and space.high.max() == 1
        self.observation_space = gym.spaces.MultiBinary(space.shape) if is_binary else space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._game.reset(seed=seed)
        return self._turn()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game, mover, owed = self._game, self._game.agent_selection, self._owed
        game.step(int(action))
        observation, info = self._turn()
        ends = any(game.terminations.values()), any(game.truncations.values())
        return observation, self._reward(mover, owed), *ends, info

    def close(self) -> None:
        if hasattr(self._game, "close"):
            self._game.close()

    def _reward(self, mover: Any, owed_before: dict[Any, float]) -> float:
        """The mover's gain, from `rewards`, or from `last()` in a game that clears `rewards`."""
        other = self._agents[1 - self._agents.index(mover)]
        paid = self._by_agent(getattr(self._game, "rewards", {}))
        ours, theirs = paid[mover], paid[other]
        if ours or theirs:
            self._shows_rewards = True
        elif any(self._owed.values()) or not self._shows_rewards:
            ours, theirs = self._owed[mover], self._owed[other] - owed_before[other]
            # A move should clear what its player was owed, but some games keep a running total.
            if not _cancel(ours, theirs) and _cancel(ours - owed_before[mover], theirs):
                ours -= owed_before[mover]
        if math.isfinite(ours) and not _cancel(ours, theirs):
            raise InputError(
                f"The game must be zero-sum, but one move paid {mover} {ours:g} "
                f"and the opponent {theirs:g}."
            )
        return ours

    def _turn(self) -> tuple[Any, dict[str, Any]]:
        game, agent = self._game, self._game.agent_selection
        seen, owed, _, _, own_info = game.last()
        # `last()` tells only of the player to move, from this dictionary.
        self._owed = self._by_agent({**getattr(game, "_cumulative_rewards", {}), agent: owed})
        info = {name: own_info[name] for name in own_info or () if name in LEGAL_NAMES}
        info["current_player"] = self._agents.index(agent)
        if self._has_mask and seen is not None:
            info["action_mask"], seen = seen.get("action_mask"), seen["observation"]
        return seen, info

    def _by_agent(self, rewards: Any) -> dict[Any, float]:
        return {name: float(one_number(rewards.get(name, 0), "A reward")) for name in self._agents}


def _cancel(ours: float, theirs: float) -> bool:
    return math.isclose(ours, -theirs, rel_tol=1e-6, abs_tol=1e-6)
