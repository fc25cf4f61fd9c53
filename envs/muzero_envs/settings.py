"""The base of every section of a config, and the settings that the adapters read."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from muzero_envs.base import EnvSpec


def _not_a_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _lower_case(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Int = Annotated[int, BeforeValidator(_not_a_flag)]
Float = Annotated[float, BeforeValidator(_not_a_flag)]
AnyCase = BeforeValidator(_lower_case)


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True
    )


class AtariConfig(Section):
    screen_size: Int = Field(84, ge=8, le=210)
    grayscale: bool = True
    frame_skip: Int = Field(4, ge=1, le=64)
    sticky_actions: Float | None = Field(None, ge=0, le=1)
    noop_max: Int = Field(30, ge=0, le=1000)
    max_frames: Int = Field(108_000, ge=1, le=10**9)
    full_action_space: bool = False
    fire_reset: bool = False
    life_loss_terminal: bool = False


class EnvSettings(Section):
    """The top-level keys that say which environment it is, and how to read it."""

    env: str | None = None  # None where a factory supplies the environment.
    max_episode_steps: Int | None = Field(None, ge=1, le=10**9)
    players: Int | None = Field(None, ge=1, le=2)
    channel_axis: Annotated[Literal["auto", "first", "last"], AnyCase] = "auto"
    pixels: bool | None = None

    def reading(self, stored: EnvSpec | None = None, centres: bool = True) -> "Reading":
        return Reading(self.players, self.channel_axis, self.pixels, centres, stored)


@dataclass(frozen=True)
class Reading:
    """What is known of an environment's meaning before it is looked at."""

    players: int | None = None
    channel_axis: str = "auto"
    pixels: bool | None = None
    centres: bool = True
    """Whether a large offset is taken off real observations before they become float32."""
    stored: EnvSpec | None = None
    """A trained agent's spec. The environment is then read as it was in training."""


UNDECLARED = Reading()
