"""Random games of Connect Four on bitboards, many times faster than pgx's general step.

A board is two uint32: a byte for each column, with its bottom cell in the lowest bit.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from muzero.models.simulated import Evaluation
from muzero.search import noise
from muzero.search.engine.kernel import as_one_kernel
from muzero.search.engine.varying import varying

Board = tuple[Array, Array]
_BOTTOM = np.uint32(0x01010101), np.uint32(0x010101)
_CELLS = np.uint32(0x3F3F3F3F), np.uint32(0x3F3F3F)
_PLACES = (8 * np.arange(7) + np.arange(5, -1, -1)[:, None]).astype(np.uint32)  # [6, 7]


class _Games(NamedTuple):
    ours: Board  # Of the player who moves first here.
    taken: Board
    won_after: Array  # The moves that it took; 0 while nobody has won.


def connect_four_rollouts(
    key: Array, observation: Array, over: Array, discount: float
) -> Evaluation:
    """One game of uniformly random moves from each of pgx's observations `[B, 6, 7, 2]`."""
    seeds = noise.random_words(key, over.shape, stream=0)
    taken = _pack(observation.any(-1))
    start = _Games(_pack(observation[..., 0]), taken, -over.astype(jnp.int32))
    play_out = as_one_kernel(_play_out) if jax.default_backend() == "cpu" else _play_out
    end = play_out(start, seeds)
    sign = jnp.where(end.won_after % 2 == 1, 1.0, -1.0)
    value = jnp.where(end.won_after > 0, sign * discount ** (end.won_after - 1.0), 0.0)
    next_cells = _next_cells(taken)
    in_columns = lambda board: _unpack(_both(board, next_cells)).astype(jnp.int8)  # noqa: E731
    moves = 2 * in_columns(end.ours) - in_columns(end.taken)
    return Evaluation(jnp.zeros(moves.shape, jnp.float32), value.astype(jnp.float32), moves)


def _play_out(games: _Games, seeds: Array) -> _Games:
    def is_on(games: _Games) -> Array:
        is_full = (games.taken[0] == _CELLS[0]) & (games.taken[1] == _CELLS[1])
        return (games.won_after == 0) & ~is_full

    def move(state: tuple[Array, _Games]) -> tuple[Array, _Games]:
        number, games = state
        draws = noise.scramble(seeds + number.astype(jnp.uint32) * np.uint32(0x9E3779B9))
        stone = _random_bit(_next_cells(games.taken), draws)
        stone = lax.optimization_barrier(_where(games.won_after == 0, stone))
        is_ours = number % 2 == 1
        taken, ours = _either(games.taken, stone), _either(games.ours, _where(is_ours, stone))
        movers = tuple(jnp.where(is_ours, a, a ^ b) for a, b in zip(ours, taken, strict=True))
        wins = (games.won_after == 0) & _has_four(movers)
        return number + 1, _Games(ours, taken, jnp.where(wins, number, games.won_after))

    start = varying((jnp.int32(1), games), like=(games, seeds))
    return lax.while_loop(lambda state: is_on(state[1]).any(), move, start)[1]


def _random_bit(board: Board, draws: Array) -> Board:
    """One of the board's bits, of which each word has at most four."""
    in_low, in_high = map(lax.population_count, board)
    rank = ((draws >> 8) * (in_low + in_high)) >> 24
    is_low = rank < in_low
    word, rank = jnp.where(is_low, board[0], board[1]), jnp.where(is_low, rank, rank - in_low)
    for skipped in range(3):
        word = jnp.where(rank > skipped, word & (word - 1), word)
    bit = word & ~(word - 1)
    return jnp.where(is_low, bit, 0), jnp.where(is_low, 0, bit)


def _has_four(board: tuple[Array, ...]) -> Array:
    def shifted(board: tuple[Array, ...], by: int) -> Board:
        return (board[0] >> by) | (board[1] << (32 - by)), board[1] >> by

    found = jnp.uint32(0)
    for step in (1, 7, 8, 9):  # Upwards, and three ways to the right.
        pairs = _both(board, shifted(board, step))
        low, high = _both(pairs, shifted(pairs, 2 * step))
        found |= low | high
    return found != 0


def _next_cells(taken: Board) -> Board:
    return _both((taken[0] + _BOTTOM[0], taken[1] + _BOTTOM[1]), _CELLS)


def _both(a: tuple, b: tuple) -> Board:
    return a[0] & b[0], a[1] & b[1]


def _either(a: Board, b: Board) -> Board:
    return a[0] | b[0], a[1] | b[1]


def _where(condition: Array, board: Board) -> Board:
    return jnp.where(condition, board[0], 0), jnp.where(condition, board[1], 0)


def _pack(cells: Array) -> Board:
    bits = cells.astype(jnp.uint32) << (_PLACES % 32)
    return bits[..., :4].sum((1, 2), jnp.uint32), bits[..., 4:].sum((1, 2), jnp.uint32)


def _unpack(board: Board) -> Array:
    """`[B, 7]` whether each column has a bit."""
    words = jnp.where(np.arange(7) < 4, board[0][:, None], board[1][:, None])
    return (words >> (_PLACES[-1] % 32)) & 0xFF != 0
