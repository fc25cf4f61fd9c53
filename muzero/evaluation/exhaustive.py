"""A player against every sequence of replies, in a game small enough to walk."""

import jax
import numpy as np

from muzero.acting.player import Player
from muzero_envs.base import Simulator
from muzero_envs.pure import first_turn


def results_against_all_replies(player: Player, game: Simulator, seat: int) -> np.ndarray:
    """`[games]` the player's return in every game that an opponent can bring about.

    Moves come from `player.act`, one position at a time, as a user's program would get them.
    """
    step = jax.jit(game.step)
    key, results, stack = jax.random.key(0), [], [(first_turn(game), 0.0)]
    while stack:
        turn, total = stack.pop()
        is_ours = turn.player == seat
        actions = np.flatnonzero(turn.legal)
        if is_ours:
            actions = np.array([player.act(turn.observation, turn.legal, state=turn.state)])
        for action in actions.astype(np.int32):
            state, after, reward, is_over = jax.device_get(step(turn.state, action, key))
            gained = total + (reward if is_ours else -reward)
            if is_over:
                results.append(gained)
            else:
                stack.append((after._replace(state=state), gained))
    return np.array(results)
