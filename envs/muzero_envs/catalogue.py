"""The pgx ids, by kind. Listing them here saves importing pgx, and JAX with it, to read a name."""

BOARD_GAMES = (
    "animal_shogi",
    "chess",
    "connect_four",
    "gardner_chess",
    "go_9x9",
    "go_19x19",
    "hex",
    "othello",
    "shogi",
    "tic_tac_toe",
)
SOLO_GAMES = (
    "2048",
    "minatar-asterix",
    "minatar-breakout",
    "minatar-freeway",
    "minatar-seaquest",
    "minatar-space_invaders",
)
REFUSED_GAMES = {
    "backgammon": "its turns do not alternate",
    "bridge_bidding": "it has four players",
    "kuhn_poker": "it has hidden cards",
    "leduc_holdem": "it has hidden cards",
    "sparrow_mahjong": "it has three players",
}
