"""Replay for one environment, filled with typed rows."""

import jax
import jax.numpy as jnp
import numpy as np

from muzero.learning.replay import Replay, Row


def row(value=0.0, reward=0.0, *, terminated=False, truncated=False, final=False, player=0):
    """The observation is the state's value, so the identity serves as a target network."""
    fields = (
        [value],
        player,
        1,
        float(reward),
        terminated,
        truncated,
        final,
        [0.25, 0.75],
        float(value),
    )
    return Row(*map(jnp.asarray, fields))._replace(observation=jnp.array([value], jnp.float32))


def filled(rows, capacity):
    replay = Replay.empty(row(), 1, capacity)
    for one in rows:
        replay = _append(replay, one)
    return replay


@jax.jit
def _append(replay, one):
    return replay.append(jax.tree.map(lambda x: x[None, None], one), np.ones((1, 1), bool))
