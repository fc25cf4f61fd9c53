"""The places where environments name the player to move and the legal moves."""

import re
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple


def _spelled(*names: str) -> dict[str, None]:
    """An ordered set of each name and its getters, in snake case and both camel cases."""
    snake = [form.format(name) for form in ("{}", "get_{}", "{}_fn") for name in names]
    camel = [name.title().replace("_", "") for name in snake]
    return dict.fromkeys([*snake, *(name[0].lower() + name[1:] for name in camel), *camel])


CLEAR_MOVER_NAMES = ("current_player", "to_play")
"""A value that changes under one of these makes a game for two."""
LIKELY_MOVER_NAMES = _spelled(
    *CLEAR_MOVER_NAMES,
    "player",
    "turn",
    "active_player",
    "agent_id",
    "agent_selection",
    "black_to_move",
    "cur_player",
    "current_agent",
    "current_player_id",
    "current_turn",
    "mover",
    "next_player",
    "player_id",
    "player_index",
    "player_to_move",
    "player_to_play",
    "player_turn",
    "side_to_move",
    "to_move",
    "white_to_move",
    "whose_move",
    "whose_turn",
)
"""Values that take turns under one of these raise the question."""
VAGUE_MOVER_NAMES = ("agent", "color", "colour", "mark", "seat", "side")
"""These raise it only if the value changes on every step."""
MOVER_NAMES = LIKELY_MOVER_NAMES | dict.fromkeys(VAGUE_MOVER_NAMES)
COUNT_NAMES = _spelled("num_players", "n_players", "number_of_players", "player_count")
"""An attribute that counts the players may count opponents that the environment plays itself."""

ALLOWING = ("legal", "valid", "available", "avail", "allowed", "possible")
_MASKED = ("action", "legal_action", "legal_actions", "legal", "valid_action", "valid_actions")
MASK_NAMES = _spelled(*(f"{what}_{mask}" for what in _MASKED for mask in ("mask", "masks")))
"""These must hold a mask."""
LIST_NAMES = _spelled(*(f"{how}_{what}" for how in ALLOWING for what in ("actions", "moves")))
"""These may hold a mask, or a list of the legal actions, or something that is neither."""
LAST_RESORT_NAMES = {name: None for name in LIST_NAMES if re.search("(?i)allowed|possible", name)}
"""These often list every action, so they must not hide legal moves that are given elsewhere."""
LEGAL_NAMES = MASK_NAMES | LIST_NAMES
_SAFE_TO_CALL = _spelled(*CLEAR_MOVER_NAMES) | COUNT_NAMES | LEGAL_NAMES


class Place(NamedTuple):
    """A key of `info` or of a Dict observation, or an attribute of the environment."""

    holder: Literal["info", "observation", "env"]
    name: str

    def __str__(self) -> str:
        return f"env.{self.name}" if self.holder == "env" else f"{self.holder}['{self.name}']"

    @property
    def may_be_called(self) -> bool:
        """A method with another name, such as `turn`, might change the environment."""
        return self.name in _SAFE_TO_CALL

    @property
    def may_be_data(self) -> bool:
        """A plain attribute such as `valid_actions` is usually a fixed table."""
        return self.name not in LIST_NAMES


Facts = dict[Place, Any]
"""What one environment holds in these places. None counts as absent."""

IN_INFO = {name: Place("info", name) for name in MOVER_NAMES | LEGAL_NAMES}
IN_OBSERVATION = {name: Place("observation", name) for name in MOVER_NAMES | LEGAL_NAMES}


def places_for(names: Iterable[str]) -> list[Place]:
    """Every place with one of these names, in the order in which they are trusted."""
    holders: Any = ("info", "observation", "env")
    return [Place(holder, name) for holder in holders for name in names]
