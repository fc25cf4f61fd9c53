"""Mistakes on positions whose best moves are known.

A line holds the moves played from the start, a space, then every move that keeps the best outcome.
Each move is one digit.
"""

import os
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from muzero.acting.player import Player
from muzero.environments import env_source
from muzero.evaluation.episodes import Policy
from muzero.locations import locate
from muzero_envs.base import PureEnv, Turn
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource, make_envs
from muzero_envs.pure import PureBatch

MOST_FILE_BYTES = 64 * 2**20
_BATCH = 256


class Position(NamedTuple):
    where: str  # The file and line, for messages.
    moves: list[int]
    best: list[int]


def evaluate_positions(
    agent: Player, file: str | os.PathLike[str], env: EnvSource | None = None
) -> np.ndarray:
    """`[positions]` whether each of a file's is a mistake. The game is by default the agent's."""
    envs = make_envs(env_source(agent.config, env), 1)
    if not isinstance(envs, PureBatch) or envs.spec.num_players != 2:
        raise InputError("A position file needs a board game for two. Use episodes for others.")
    agent.check_fits(envs)
    positions = read_positions(locate(file), envs.spec.num_actions)
    return find_mistakes(agent.choose, envs.env, positions)


def read_positions(path: Path, num_actions: int) -> list[Position]:
    """Blank lines, and anything after a #, are skipped."""
    try:
        if path.stat().st_size > MOST_FILE_BYTES:
            raise InputError(f"{path} is larger than 64 MiB, the limit for a position file.")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text: {error}") from error
    if num_actions > 10:
        raise InputError(
            f"A position file has one digit for each move, but this game has {num_actions} actions."
        )

    positions = []
    digits = set("0123456789"[:num_actions])
    for number, line in enumerate(lines, start=1):
        if not (fields := line.partition("#")[0].split()):
            continue
        where = f"{path}, line {number}"
        if len(fields) != 2 or not set("".join(fields)) <= digits:
            raise InputError(
                f"{where}: expected the moves played, a space and the best moves, "
                f"as digits from 0 to {num_actions - 1}; got '{line.strip()[:80]}'."
            )
        positions.append(Position(where, *([int(move) for move in field] for field in fields)))
    if not positions:
        raise InputError(f"{path} holds no positions.")
    return positions


def find_mistakes(policy: Policy, env: PureEnv, positions: list[Position]) -> np.ndarray:
    """`[positions]` whether the policy's move is not among the best."""
    size = min(_BATCH, len(positions))
    padded = positions + positions[: -len(positions) % size]  # One batch size compiles once.
    batches = [padded[start : start + size] for start in range(0, len(padded), size)]
    reset, step = jax.jit(jax.vmap(env.reset)), jax.jit(jax.vmap(env.step))
    keys = jax.random.split(jax.random.key(0), size)

    def set_up(batch: list[Position]) -> Turn:
        state, turn = reset(keys)
        reached = jax.tree.map(np.array, turn._replace(state=state))
        lengths = np.array([len(position.moves) for position in batch])
        for ply in range(lengths.max()):
            plays = ply < lengths
            action = np.array([p.moves[ply] if ply < len(p.moves) else 0 for p in batch], np.int32)
            _refuse(
                batch, plays & ~reached.legal[np.arange(size), action], f"move {ply + 1} is illegal"
            )
            state, turn, _, ended = step(state, action, keys)
            _refuse(batch, plays & np.asarray(ended), f"the game is over after move {ply + 1}")
            fields = jax.tree.leaves(reached), jax.tree.leaves(turn._replace(state=state))
            for kept, new in zip(*fields, strict=True):
                kept[plays] = np.asarray(new)[plays]
        illegal = [not legal[p.best].all() for p, legal in zip(batch, reached.legal, strict=True)]
        _refuse(batch, np.array(illegal), "one of the best moves is illegal")
        return reached

    turns = [set_up(batch) for batch in batches]  # Checks every line before the first search.
    actions = np.concatenate([policy(turn) for turn in turns])
    return np.array([action not in p.best for p, action in zip(positions, actions, strict=False)])


def _refuse(batch: list[Position], is_wrong: np.ndarray, reason: str) -> None:
    if is_wrong.any():
        raise InputError(f"{batch[is_wrong.argmax()].where}: {reason}.")
