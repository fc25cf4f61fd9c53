"""The pgx ids, by kind. Listing them here saves importing pgx, and JAX with it, to read a name."""

LONGEST_GAME = {
    "animal_shogi": 256,
    "chess": 512,
    "connect_four": 42,
    "gardner_chess": 256,
    "go_9x9": 162,
    "go_19x19": 722,
    "hex": 122,
    "othello": 122,  # 60 discs, a pass before each, and two passes at the end.
    "shogi": 512,
    "tic_tac_toe": 9,
}
"""The most moves in each deterministic two-player game of perfect information."""
BOARD_GAMES = tuple(LONGEST_GAME)
GYMNASIUM_BOARDS = {f"muzero/{game}-v0": game for game in BOARD_GAMES}
_PETTINGZOO_BOARDS = {
    f"classic/{name}{mark}v3": game
    for name, game in (("tictactoe", "tic_tac_toe"), ("connect_four", "connect_four"))
    for mark in "_-"
}
"""PettingZoo's games whose observations and actions are laid out as pgx's."""
CHANCE_GAMES = ("2048", "backgammon")
"""They hide nothing, so they can be planned in, but their steps are random."""
MINATAR_GAMES = (
    "minatar-asterix",
    "minatar-breakout",
    "minatar-freeway",
    "minatar-seaquest",
    "minatar-space_invaders",
)
PGX_GAMES = BOARD_GAMES + CHANCE_GAMES + MINATAR_GAMES
REFUSED_GAMES = {
    "bridge_bidding": "it has four players",
    "kuhn_poker": "it has hidden cards",
    "leduc_holdem": "it has hidden cards",
    "sparrow_mahjong": "it has three players",
}


def is_pettingzoo_id(env_id: str) -> bool:
    """PettingZoo's turn-based games have ids such as classic/tictactoe_v3."""
    return env_id.startswith("classic/")


def is_atari_id(env_id: str) -> bool:
    """Such as ALE/Pong-v5, or PongNoFrameskip-v4, whose actions are not sticky."""
    return env_id.removeprefix("ale_py:").startswith("ALE/") or "NoFrameskip-v" in env_id


def board_game_of(env_id: str) -> str | None:
    """pgx's id for the board game that an environment plays, if it is one that we know."""
    name = env_id.removeprefix("muzero_envs.boards:")
    return name if name in BOARD_GAMES else (GYMNASIUM_BOARDS | _PETTINGZOO_BOARDS).get(name)
