"""The places where environments name the player to move and the legal moves."""

from typing import Any, Literal, NamedTuple

CLEAR_MOVER_NAMES = ("current_player", "to_play")
"""A value that changes under one of these makes a game for two."""
LIKELY_MOVER_NAMES = (
    "player",
    "turn",
    "active_player",
    "agent_id",
    "agent_selection",
    "cur_player",
    "current_agent",
    "current_player_id",
    "current_turn",
    "mover",
    "next_player",
    "player_id",
    "player_index",
    "player_to_move",
    "player_turn",
    "side_to_move",
    "to_move",
    "whose_turn",
)
"""Two values that take turns under one of these raise the question."""
VAGUE_MOVER_NAMES = ("agent", "color", "colour", "mark", "seat", "side")
"""These raise it only if the value changes on every step."""
MOVER_NAMES = CLEAR_MOVER_NAMES + LIKELY_MOVER_NAMES + VAGUE_MOVER_NAMES

MASK_NAMES = (
    "action_mask",
    "action_masks",
    "get_action_mask",
    "legal_action_mask",
    "legal_actions_mask",
    "legal_mask",
    "valid_action_mask",
    "valid_actions_mask",
)
"""These must hold a mask."""
LIST_NAMES = (
    "legal_actions",
    "legal_moves",
    "valid_actions",
    "valid_moves",
    "available_actions",
    "avail_actions",
    "get_legal_actions",
    "get_valid_actions",
)
"""These may hold a mask, or a list of the legal actions, or something that is neither."""
LEGAL_NAMES = MASK_NAMES + LIST_NAMES


class Place(NamedTuple):
    """A key of `info` or of a Dict observation, or an attribute of the environment."""

    holder: Literal["info", "observation", "env"]
    name: str

    def __str__(self) -> str:
        return f"env.{self.name}" if self.holder == "env" else f"{self.holder}['{self.name}']"

    @property
    def may_be_called(self) -> bool:
        """A method with another name, such as `turn`, might change the environment."""
        return self.name in CLEAR_MOVER_NAMES + LEGAL_NAMES

    @property
    def may_be_data(self) -> bool:
        """A plain attribute such as `valid_actions` is usually a fixed table."""
        return self.name not in LIST_NAMES


Facts = dict[Place, Any]
"""What one environment holds in these places. None counts as absent."""

IN_INFO = {name: Place("info", name) for name in MOVER_NAMES + LEGAL_NAMES}
IN_OBSERVATION = {name: Place("observation", name) for name in MOVER_NAMES + LEGAL_NAMES}


def places_for(names: tuple[str, ...]) -> list[Place]:
    """Every place with one of these names, in the order in which they are trusted."""
    holders: Any = ("info", "observation", "env")
    return [Place(holder, name) for holder in holders for name in names]
