"""Decides how an environment is read: as declared, as a stored run read it, or as a trial shows."""

import warnings
from dataclasses import replace

from muzero_envs.actions import describe_actions
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError
from muzero_envs.masks import LEGAL_PLACES, Masks, from_list, is_mask
from muzero_envs.observations import settle
from muzero_envs.places import (
    CLEAR_MOVER_NAMES,
    COUNT_NAMES,
    LAST_RESORT_NAMES,
    VAGUE_MOVER_NAMES,
    Facts,
    Place,
    places_for,
)
from muzero_envs.seats import MOVER_PLACES, Candidates, OneSeat, TwoSeats, ask_for_players, name_of
from muzero_envs.settings import Reading
from muzero_envs.spaces import describe
from muzero_envs.stepping import Stepper, layers
from muzero_envs.trial import Trial

_CONVINCING_EPISODES = 5


def read(stepper: Stepper, reading: Reading) -> tuple[EnvSpec, Masks, OneSeat | TwoSeats]:
    """The spec of an environment that Python steps, and the readers of its masks and turns."""
    spec = EnvSpec(describe(stepper.observation_space), **describe_actions(stepper.action_space))
    first = stepper.reset(0)
    spec, masks = _find_masks(stepper, spec, first.facts[0], reading.stored)
    if not spec.has_move(masks.read(first.facts[:1])).all():
        raise InputError(
            "reset gave an action mask with no legal action. A mask holds 1 where an action is "
            "allowed and 0 where it is not."
        )
    trial = Trial(stepper, first, spec, masks)
    seats = _find_seats(trial, reading)
    if reading.stored is None:
        observations = settle(spec.observations, reading, trial)
    else:
        observations = spec.observations.read_as(reading.stored.observations)
    spec = replace(spec, observations=observations, num_players=seats.count)
    check_players(spec, reading.players)
    return spec, masks, seats


def check_declared(spec: EnvSpec, reading: Reading) -> None:
    """Refuses settings that contradict an environment which brings its own spec."""
    check_players(spec, reading.players)
    space = spec.observations
    axis = "first" if space.channels_first else "last"
    if reading.channel_axis != "auto" and (reading.channel_axis != axis or len(space.shape) < 2):
        raise InputError(
            f"channel_axis={reading.channel_axis} contradicts the environment, which declares "
            f"the layout of its observations {space.encoded_shape}. Unset it."
        )
    if reading.pixels not in (None, space.dtype == "uint8"):
        raise InputError(
            f"pixels={str(reading.pixels).lower()} contradicts the environment, which declares "
            f"{space.dtype} observations. Unset it."
        )


def check_players(spec: EnvSpec, players: int | None) -> None:
    if spec.num_players not in (1, 2):
        raise InputError(f"Games have one or two players, not {spec.num_players}.")
    if players not in (None, spec.num_players):
        raise InputError(
            f"players={players} contradicts the environment, which declares {spec.num_players}."
        )
    if spec.num_players == 2 and spec.vectors is not None:
        raise InputError("A game for two needs Discrete actions.")


def _find_masks(
    stepper: Stepper, spec: EnvSpec, facts: Facts, stored: EnvSpec | None
) -> tuple[EnvSpec, Masks]:
    """Adds an attribute to `facts` and to the stepper's if only that gives the legal moves."""
    masked = spec
    is_stored_unmasked = stored is not None and not stored.has_masked_parts
    if spec.vectors is not None and spec.vectors.kind == "integer" and not is_stored_unmasked:
        masked = replace(spec, num_actions=spec.vectors.choices.size)
    masks = Masks(masked)
    given = masks.place_in(facts)
    if given and given.name not in LAST_RESORT_NAMES:
        return masked, masks
    if masked.vectors is None or masked.has_masked_parts:
        for place in LEGAL_PLACES[: LEGAL_PLACES.index(given) if given else None]:
            value = stepper.attribute(place) if place.holder == "env" else None
            if not (value is None or place.may_be_data or _is_moves(stepper, place, value, masked)):
                continue
            if masks.place_in({place: value}):
                facts[place] = value
                stepper.attributes.append(place)
                return masked, masks
    return (masked, masks) if given or masked is spec else (spec, Masks(spec))


def _is_moves(stepper: Stepper, place: Place, value: object, spec: EnvSpec) -> bool:
    """A property that holds something else, such as the names of actions, is a fixed table."""
    values = (getattr(layer, place.name, None) for layer in layers(stepper.first_env))
    is_property = any(not (found is None or callable(found)) for found in values)
    listed = from_list(value, spec)
    return not is_property or is_mask(value, spec) or (listed is not None and bool(listed.any()))


def _find_seats(trial: Trial, reading: Reading) -> OneSeat | TwoSeats:
    stepper, facts = trial.stepper, trial.first.facts[0]
    count, clear = stepper.num_envs, _clear_places(facts)
    named = [place for place in clear if _is_one_name(facts.get(place))]
    declared = stepper.metadata.get("players")
    if isinstance(declared, int) and declared > 2 and reading.stored is None:
        raise InputError(f"Games have one or two players, but metadata['players'] is {declared}.")
    declared = declared if declared in (1, 2) else None
    players = declared or reading.players
    stored = reading.stored and reading.stored.num_players
    if players == 1:
        return OneSeat(count, None)
    if players is None and stored == 1:
        # A stored run keeps its reading. Only what it would itself have stopped for is checked.
        watched = [place for place in named if place.holder == "info"]
        return OneSeat(count, Candidates(clear, count, only=watched))
    if declared == 2 and named:
        return TwoSeats(count, named[0])

    candidates, episodes = _try_candidates(trial, clear, is_wanted=players == 2)
    changing = (
        candidate
        for candidate in candidates.open
        if candidate.changes and (candidate.is_clear or len(candidate.names) <= 2)
    )
    mover = candidates.mover or (next(changing, None) if players == 2 else None)
    if mover and len(mover.names) > 2 and not mover.is_clear:
        if stored is None:
            raise ask_for_players(mover)
        mover = None  # The run did not go by it.
    if players is None and not (mover and mover.is_clear):
        if stored == 2 and named:
            mover = None  # The run went by the first clear name, though that does not change.
        elif mover is None:
            _warn_of_player_count(stepper)
            return OneSeat(count, Candidates(clear, count))
        else:
            raise ask_for_players(mover)
    if mover is not None:
        if mover.place.holder == "env":
            stepper.attributes.append(mover.place)
        return TwoSeats(count, mover.place)
    if not named:
        warnings.warn(
            "The environment does not name the player to move, so the two are taken to alternate. "
            "If one may move twice in a row, name the mover in info['current_player'].",
            stacklevel=1,
        )
        return TwoSeats(count, None)
    if episodes >= _CONVINCING_EPISODES:
        cause = f"{named[0]} never changed within {episodes} episodes, so only one player moves."
        if stored is None:
            raise InputError(f"players=2 contradicts the environment: {cause} Set players=1.")
        warnings.warn(
            f"{cause} This agent was trained as if two did, so its scores are wrong. Train again "
            "with players=1.",
            stacklevel=1,
        )
    return TwoSeats(count, named[0])


def _warn_of_player_count(stepper: Stepper) -> None:
    for place in (Place("env", name) for name in COUNT_NAMES):
        if isinstance(count := name_of(stepper.attribute(place)), int) and count > 1:
            warnings.warn(
                f"{place} is {count}, but no player to move is named, so one player makes every "
                "move. Set players=1 if the environment plays the others, or else players=2.",
                stacklevel=1,
            )


def _try_candidates(trial: Trial, clear: list[Place], is_wanted: bool) -> tuple[Candidates, int]:
    """The evidence from random play, and the number of its episodes that had a second move."""
    stepper = trial.stepper
    on_env = [p for p in MOVER_PLACES if p.holder == "env" and p.name not in VAGUE_MOVER_NAMES]
    attributes = {place: stepper.attribute(place) for place in on_env}
    at_first = Candidates(clear, 1)
    at_first.see([trial.first.facts[0] | attributes])
    if not (at_first.open or is_wanted):
        return at_first, 0

    usual = stepper.attributes
    stepper.attributes = usual + [c.place for c in at_first.open if c.place.holder == "env"]
    candidates = Candidates(clear, stepper.for_trial().num_envs)
    episodes, is_first_move = 0, True
    for shown, step in trial.play():
        candidates.see(shown.facts, step)
        if step is not None:
            episodes += 0 in step.endings and not is_first_move
            is_first_move = bool(step.starts[0])
            if candidates.mover or not candidates.open:
                break
    stepper.attributes = usual
    return candidates, episodes


def _clear_places(first: Facts) -> list[Place]:
    """Without a mask beside it, `player` may as well be a lone player's position."""
    clear = [place for place in places_for(CLEAR_MOVER_NAMES) if place.holder != "env"]
    if Place("info", "action_mask") in first:
        clear.insert(len(CLEAR_MOVER_NAMES), Place("info", "player"))
    return clear


def _is_one_name(value: object) -> bool:
    name = name_of(value)
    return name is not None and not isinstance(name, tuple)
