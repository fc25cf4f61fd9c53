"""Boards and moves of the pgx games as text. Each function takes one turn, with no batch axis."""

import string
from typing import NamedTuple

import numpy as np

from muzero_envs.base import PureEnv, Turn
from muzero_envs.pure import after_move

_EMPTY = "."
_NUMBERED = ("tic_tac_toe", "connect_four")
"""Small enough for a move to go by its action's number."""


class Pieces(NamedTuple):
    """Where a game's observation keeps each kind of piece, for the mover and for the opponent."""

    letters: tuple[str, ...]
    first_planes: tuple[int, int]
    seen_by_second: tuple[int, ...] = ()  # The axes that are reversed for the second player.
    in_hand: str = ""  # A letter for each plane that says "at least so many in hand".
    first_hand_plane: int = 0


_STONES = Pieces(("X",), (0, 1))
_CHESS = Pieces(tuple("PNBRQK"), (0, 6), (0,))
_PIECES = {
    "chess": _CHESS,
    "gardner_chess": _CHESS,
    "animal_shogi": Pieces(tuple("PBRKG"), (0, 5), (0, 1), "PPBBRR", 10),
    "shogi": Pieces(
        (*"PLNSBRGK", "+P", "+L", "+N", "+S", "+B", "+R"),
        (0, 31),
        (0, 1),
        "P" * 8 + "LLLLNNNNSSSSGGGGBBRR",
        62,
    ),
}


def draw_board(game: str, turn: Turn) -> str:
    """The first player has X, or the capital letters, and starts at the bottom."""
    cells = board_cells(game, turn)
    if game == "tic_tac_toe":
        cells = np.where(cells == _EMPTY, np.arange(9).reshape(3, 3).astype(str), cells)
    rows = ["".join(f"{cell:>3}" for cell in row) for row in cells]
    if game in _NUMBERED:
        footer = "".join(f"{column:>3}" for column in range(cells.shape[1]))
        return "\n".join(rows + [footer] * (game == "connect_four"))
    columns, ranks = _labels(game, cells.shape)
    slant = 1.5 * (game == "hex")
    lines = ["   " + "".join(f"{column:>3}" for column in columns)]
    lines += [f"{' ' * int(slant * i)}{ranks[i]:>3}{row}" for i, row in enumerate(rows)]
    if game == "hex":
        lines.append("X joins top and bottom, and O left and right.")
    if (pieces := _PIECES.get(game, _STONES)).in_hand:
        held = turn.observation[0, 0, pieces.first_hand_plane :][: 2 * len(pieces.in_hand)]
        sides = [pieces.in_hand, pieces.in_hand.lower()][:: -1 if turn.player else 1]
        hands = sorted(letter for letter, has in zip("".join(sides), held, strict=True) if has)
        lines.append(f"In hand: {' '.join(hands) or 'nothing'}")
    return "\n".join(lines)


def move_name(game: str, rules: PureEnv | None, turn: Turn, action: int) -> str:
    """A legal move in lower case: 3, d4, pass, e2e4, e7e8q, or p*e5 for a drop.

    Without the `rules`, a piece's move goes by its action's number.
    """
    if game in _NUMBERED:
        return str(action)
    before = board_cells(game, turn)
    columns, ranks = _labels(game, before.shape)
    squares = np.array([[column + rank for column in columns] for rank in ranks])
    if game not in _PIECES:
        last = "swap" if game == "hex" else "pass"
        return str(squares.flat[action]) if action < squares.size else last
    if rules is None:
        return str(action)

    # Each game numbers its moves differently, so the name is read off what the move changes.
    after = board_cells(game, after_move(rules, turn, action)[0])
    is_own = np.char.islower if turn.player else np.char.isupper
    left, entered = is_own(before) & (after == _EMPTY), is_own(after) & (after != before)
    if entered.sum() > 1:  # Castling goes by the king's move.
        left &= np.char.upper(before) == "K"
        entered &= np.char.upper(after) == "K"
    piece, to = after[entered][0].lower(), squares[entered][0]
    if not left.any():
        return f"{piece}*{to}"
    promotion = "" if before[left][0].lower() == piece else piece[0]
    return f"{squares[left][0]}{to}{promotion}"


def board_cells(game: str, turn: Turn) -> np.ndarray:
    """`[H, W]` each cell's letter, as the first player sees the board."""
    pieces = _PIECES.get(game, _STONES)
    planes = np.flip(turn.observation, pieces.seen_by_second if turn.player else ())
    cells = np.full(planes.shape[:2], _EMPTY, "U2")
    for seat, first in zip((turn.player, 1 - turn.player), pieces.first_planes, strict=True):
        for plane, letter in enumerate(pieces.letters, start=first):
            second = "O" if letter == "X" else letter.lower()
            cells[planes[..., plane] != 0] = second if seat else letter
    return cells


def _labels(game: str, shape: tuple[int, ...]) -> tuple[str, list[str]]:
    """The columns' letters from the left, and the rows' numbers from the top."""
    letters = string.ascii_lowercase.replace("i", "" if game.startswith("go_") else "i")
    ranks = [str(rank) for rank in range(1, shape[0] + 1)]
    return letters[: shape[1]], ranks if game in ("othello", "hex") else ranks[::-1]
