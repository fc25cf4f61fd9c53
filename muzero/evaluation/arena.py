"""Matches between players: each opening is played twice, with the seats swapped."""

import contextlib
import itertools
import math
from collections.abc import Iterable, Mapping

import jax
import numpy as np

from muzero.acting.player import Player, RandomPlayer
from muzero.evaluation.episodes import report_cut, was_cut
from muzero.evaluation.standings import Standings
from muzero_envs.base import HostEnv, Turn
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource, make_host_envs
from muzero_envs.pure import random_action
from muzero_envs.settings import UNDECLARED, Reading

MOST_GAMES = 10**6
_MOST_OPENING_MOVES = 1000
_MOST_REDRAWS = 50
_MOST_ENVS = 256
_CPU_BATCH = 64


def arena(
    players: Mapping[str, Player],
    env: EnvSource,
    games: int = 100,
    *,
    opening_moves: int | None = None,
    seed: int = 0,
) -> Standings:
    """Every pair of players meets, over the same random openings.

    Args:
        players: by name. Elo is measured from the last.
        env: a two-player game's id or factory.
        games: for each pair.
        opening_moves: random moves before each game. By default 2 to 4: the fewest that give
            about as many different openings as are needed.
        seed: for the openings.
    """
    are_players = isinstance(players, Mapping) and all(
        isinstance(player, Player) for player in players.values()
    )
    if not are_players or len(players) < 2:
        raise InputError("players must map two or more names to agents from muzero.load.")
    if not 0 <= (opening_moves or 0) <= _MOST_OPENING_MOVES:
        raise InputError(f"opening_moves must be from 0 to {_MOST_OPENING_MOVES:,}.")
    # The game is read as it was in training, and a random player has had none.
    trained = min(players.values(), key=lambda player: isinstance(player, RandomPlayer))
    reading = trained.config.reading(trained.spec)
    with contextlib.closing(make_tables(env, games, reading=reading)) as envs:
        for player in players.values():
            player.check_fits(envs)
        prepare_players(players.values(), envs)
        results = np.zeros((len(players), len(players), games), np.int8)
        for (i, first), (j, second) in itertools.combinations(enumerate(players.values()), 2):
            results[i, j] = play_match(first, second, envs, games, opening_moves, seed)
            results[j, i] = -results[i, j]
    return Standings(tuple(players), results)


def make_tables(
    env: EnvSource, games: int, episode_limit: int | None = None, reading: Reading = UNDECLARED
) -> HostEnv:
    """As many environments as a match of `games` games plays at once."""
    if not 1 <= games <= MOST_GAMES:
        raise InputError(f"A match has from 1 to {MOST_GAMES:,} games, not {games}.")
    envs = make_host_envs(env, min(math.ceil(games / 2), _MOST_ENVS), episode_limit, reading)
    if envs.spec.num_players != 2:
        envs.close()
        raise InputError("A match needs a game for two players. Use 'muzero eval' for one.")
    return envs


def prepare_players(players: Iterable[Player], envs: HostEnv) -> None:
    """Has the players' searches compiled side by side, for matches in `envs`."""
    turn = jax.tree.map(lambda field: field[: _batch_size(envs.num_envs)], envs.reset(0))
    for player in players:
        player.prepare(turn)


def play_match(
    first: Player,
    second: Player,
    envs: HostEnv,
    games: int,
    opening_moves: int | None = None,
    seed: int = 0,
) -> np.ndarray:
    """`[games]` 1, 0 or -1 for `first`, who has seat g % 2 of opening g // 2 in game g."""
    openings = math.ceil(games / 2)
    if opening_moves is not None:
        lengths = [opening_moves]
    else:
        choices = max(envs.reset(seed).legal[0].sum(), 2)
        wanted = int(np.clip(math.ceil(math.log(openings, choices)), 2, 4))
        lengths = list(range(wanted, -1, -1))  # A very short game gets what it has room for.
    rng, waves = np.random.default_rng(seed), []
    for _ in range(math.ceil(openings / envs.num_envs)):
        start = _draw_openings(envs, rng, lengths)
        opening_seat = _play_games((first, second), envs, *start)
        waves.append(np.stack([opening_seat, -_play_games((second, first), envs, *start)], 1))
    return np.ravel(waves)[:games]


def _draw_openings(
    envs: HostEnv, rng: np.random.Generator, lengths: list[int]
) -> tuple[int, np.ndarray]:
    """A seed and draws `[moves, E]` that end no game, for the first of `lengths` that has them."""
    seed = int(rng.integers(2**31))
    for length in lengths:
        draws = rng.random((length, envs.num_envs))
        for _ in range(_MOST_REDRAWS):
            turn, ended = envs.reset(seed), np.zeros(envs.num_envs, bool)
            for draw in draws:
                outcome, turn = envs.step(random_action(turn.legal, draw))
                ended |= outcome.terminated | outcome.truncated
            if not ended.any():
                return seed, draws
            draws[:, ended] = rng.random((length, ended.sum()))
    raise InputError(f"Most games are over after {length} random moves. Use fewer opening moves.")


def _play_games(
    seats: tuple[Player, Player], envs: HostEnv, seed: int, draws: np.ndarray
) -> np.ndarray:
    """`[E]` seat 0's result in one game each. `draws` `[moves, E]` choose the opening moves."""
    turn = envs.reset(seed)
    playing, returns = np.ones(envs.num_envs, bool), np.zeros(envs.num_envs)
    for move in itertools.count():
        action = random_action(turn.legal, draws[move] if move < len(draws) else np.zeros(1))
        for seat, player in enumerate(seats if move >= len(draws) else ()):
            to_move = np.flatnonzero(playing & (turn.player == seat))
            action[to_move] = _choose_at(player, turn, to_move)
        sign = 1 - 2 * turn.player
        outcome, turn = envs.step(action)
        returns += np.where(playing, sign * outcome.reward, 0)
        report_cut(envs, (playing & was_cut(envs, outcome, move + 1)).sum(), envs.num_envs)
        playing &= ~(outcome.terminated | outcome.truncated)
        if not playing.any():
            break
    if not np.isfinite(returns).all():
        raise InputError("The game gave a reward that is NaN or infinite.")
    return np.sign(returns).astype(np.int8)


def _batch_size(num_envs: int) -> int:
    return min(num_envs, _CPU_BATCH) if jax.default_backend() == "cpu" else num_envs


def _choose_at(player: Player, turn: Turn, rows: np.ndarray) -> np.ndarray:
    """The actions for `rows`, in batches of one size, so that finished games cost no search."""
    size, actions = _batch_size(len(turn.legal)), [np.zeros(0, int)]
    for start in range(0, len(rows), size):
        batch = np.resize(rows[start : start + size], size)
        actions.append(player.choose(jax.tree.map(lambda field, at=batch: field[at], turn)))
    return np.concatenate(actions)[: len(rows)]
