"""What the page may ask. The server keeps no state, so a question describes the whole search."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_SIMULATIONS = 1000
GAMES = ("tic_tac_toe", "connect_four")
Moves = Annotated[tuple[int, ...], Field(max_length=MOST_SIMULATIONS)]


class Question(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, strict=True)

    game: str
    moves: Moves = ()
    rule: Literal["uct", "puct", "gumbel"] = "uct"
    evaluator: Literal["rollouts", "network"] = "rollouts"
    model: Literal["rules", "learned"] = "rules"
    c: float = Field(2**0.5, ge=0, le=1000)  # For Gumbel it is c_scale.
    flips_sign: bool = True
    seed: int = Field(0, ge=0, lt=2**31)
    budget: int = Field(100, ge=1, le=MOST_SIMULATIONS)
    done: int = Field(0, ge=0, le=MOST_SIMULATIONS)
    inspect: int = Field(0, ge=0, le=MOST_SIMULATIONS)  # The node whose edges are listed.
