"""The turns and reflections that leave a pgx board game's rules unchanged."""

import numpy as np

from muzero_envs.base import Symmetries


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
