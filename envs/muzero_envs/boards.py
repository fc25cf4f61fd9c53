"""The board games as Gymnasium environments. Importing this registers muzero/GAME-v0."""

from typing import Any

import gymnasium as gym
import numpy as np

from muzero_envs.catalogue import GYMNASIUM_BOARDS


class BoardGame(gym.Env):
    """One step is one player's move, and its reward is that player's. An illegal move loses.

    `info` holds the `action_mask` and the `player` to move, where 0 opens the game.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1, "players": 2, "channel_axis": "last"}

    def __init__(self, game: str, render_mode: str | None = None):
        from muzero_envs.pgx_env import make_pgx  # Not above, so that registering needs no JAX.

        self._name, self._rules, self.render_mode = game, make_pgx(game), render_mode
        space = self._rules.spec.observations
        self.action_space = gym.spaces.Discrete(self._rules.spec.num_actions)
        self.observation_space = (
            gym.spaces.MultiBinary(space.shape)
            if space.dtype == "bool"
            else gym.spaces.Box(0, 1, space.shape)
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        from muzero_envs.pure import first_turn

        super().reset(seed=seed)
        self._turn = first_turn(self._rules)
        return self._shown()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        from muzero_envs.pure import after_move

        if not 0 <= action < self._rules.spec.num_actions:
            raise ValueError(f"The action {action} is not in {self.action_space}.")
        self._turn, reward, terminated = after_move(self._rules, self._turn, action)
        observation, info = self._shown()
        return observation, reward, terminated, False, info

    def render(self) -> Any:
        from muzero_envs.notation import draw_board

        return draw_board(self._name, self._turn) if self.render_mode else None

    def _shown(self) -> tuple[Any, dict[str, Any]]:
        turn = self._turn
        info = {"action_mask": turn.legal.astype(np.int8), "player": int(turn.player)}
        return turn.observation.astype(self.observation_space.dtype), info


for _id, _game in GYMNASIUM_BOARDS.items():
    gym.register(_id, f"{__name__}:BoardGame", kwargs={"game": _game})
