"""The defaults that follow from an environment: from its id, or from its spaces."""

import muzero_configs
from muzero.config.files import Settings, read_file
from muzero_envs.base import EnvSpec
from muzero_envs.catalogue import (
    BOARD_GAMES,
    CHANCE_GAMES,
    LONGEST_GAME,
    MINATAR_GAMES,
    board_game_of,
    is_atari_id,
    is_pettingzoo_id,
)

MOST_LISTED_ACTIONS = 5000
"""Beyond this the default is to sample them. Chess has 4,672."""


def family_of(env: str | None) -> str | None:
    """A name shared by environments whose rewards have one scale. A factory has none."""
    if env is None:
        return None
    if is_atari_id(env):
        return "atari"
    if env in MINATAR_GAMES:
        return "minatar"
    return "board" if board_game_of(env) or is_pettingzoo_id(env) else env


def defaults_for_id(env: str | None) -> Settings:
    family = family_of(env)
    if family in ("atari", "minatar"):
        return _read_defaults(family)
    if family != "board":
        return _read_defaults("chance") if env in CHANCE_GAMES else {}
    # Looking as far ahead as a game can last makes each value target the game's outcome.
    game = board_game_of(str(env))
    to_the_end = {"targets.n": LONGEST_GAME[game]} if game in BOARD_GAMES else {}
    return _read_defaults("two_players") | _read_defaults("board") | to_the_end


def defaults_for_spec(spec: EnvSpec) -> Settings:
    space, defaults = spec.observations, {}
    if spec.num_players == 2:
        defaults = _read_defaults("two_players")
    elif len(space.encoded_shape) == 3 or space.image_shapes:
        defaults = _read_defaults("images")
    if spec.vectors is not None or spec.num_actions > MOST_LISTED_ACTIONS:
        defaults |= _read_defaults("sampled")
    return defaults


def _read_defaults(name: str) -> Settings:
    return read_file(muzero_configs.FOLDER / "defaults" / f"{name}.yaml")
