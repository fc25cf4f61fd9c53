"""The turns and reflections that leave a board game's rules unchanged."""

import numpy as np

from muzero_envs.base import Symmetries, Turn
from muzero_envs.errors import InputError
from muzero_envs.pure import PureBatch, SteppedFromHost, random_action

_CHECKED_GAMES, _CHECKED_STEPS = 32, 200


def board_symmetries(game: str, shape: tuple[int, ...], num_actions: int) -> Symmetries | None:
    """For a board of `shape`, or None where the game has none that keep pgx's encoding."""
    cells = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    if game == "connect_four":
        boards = np.stack([cells, cells[:, ::-1]])
        return Symmetries(boards.reshape(2, -1), boards[:, 0])
    if game == "hex":
        views = [cells, np.rot90(cells, 2)]
    elif game in ("tic_tac_toe", "othello", "go_9x9", "go_19x19", "2048"):
        views = [np.rot90(side, turns) for side in (cells, cells.T) for turns in range(4)]
    else:
        return None
    flat = np.reshape(views, (len(views), -1))
    if game == "2048":
        neighbours = [4, 1, 6, 9]  # Of cell 5: left, up, right and down, as the actions go.
        offsets = flat[:, neighbours] - flat[:, [5]]
        return Symmetries(flat, (offsets[..., None] == offsets[0]).argmax(-1).astype(np.int32))
    # An action after the last cell is a pass or a swap, which no view moves.
    others = np.tile(np.arange(cells.size, num_actions, dtype=np.int32), (len(flat), 1))
    return Symmetries(flat, np.hstack([flat, others]))


def check_symmetries(batch: PureBatch, symmetries: Symmetries) -> None:
    """Refuses symmetries under which random games take another course.

    It is for games without chance, whose rearranged moves must give the rearranged game.
    """
    cells, actions = (np.repeat(table, _CHECKED_GAMES, 0) for table in symmetries)
    plain, turned = (SteppedFromHost(PureBatch(batch.env, len(cells), None)) for _ in range(2))
    rng, rows = np.random.default_rng(0), np.arange(len(cells))

    def by_cell(observation: np.ndarray) -> np.ndarray:
        return observation.reshape(*cells.shape, -1)

    def is_rearranged(ours: Turn, theirs: Turn) -> np.ndarray:
        seen = by_cell(ours.observation)[rows[:, None], cells] == by_cell(theirs.observation)
        return seen.all((1, 2)) & (ours.legal[rows[:, None], actions] == theirs.legal).all(1)

    turn = plain.reset(0)
    # A view that changes the first position, as some do in Othello, has no game to compare with.
    compared = is_rearranged(turn, turned.reset(0))
    for _ in range(_CHECKED_STEPS):
        action = random_action(turn.legal, rng.random(len(rows)))
        outcome, turn = plain.step(action)
        other, other_turn = turned.step(actions.argsort()[rows, action])
        agrees = (outcome.reward == other.reward) & (outcome.terminated == other.terminated)
        if not (agrees & (outcome.game_over | is_rearranged(turn, other_turn)))[compared].all():
            raise InputError(
                "The simulator's rules change under its symmetries, which it may have inherited. "
                "Set replay.symmetries=false."
            )
        compared &= ~outcome.game_over
        if not compared.any():
            break
