"""From what a user passes to an agent to a batch of turns, outside JAX's tracing or within it."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from muzero_envs.base import EnvSpec, Simulator, Turn
from muzero_envs.errors import InputError
from muzero_envs.masks import Masks, as_mask
from muzero_envs.places import IN_OBSERVATION
from muzero_envs.spaces import MASKED_OBSERVATION, Space


def read_turn(
    spec: EnvSpec, observation: Any, legal: Any, state: Any, simulator: Simulator | None
) -> Turn:
    """A batch of one turn, from the arguments of `act`."""
    observation, legal = _apart(spec, observation, legal, None if simulator else state)
    mask = np.ones(spec.num_actions, bool) if legal is None else _as_mask(legal, spec)
    encoded = _finite(spec.observations, spec.observations.encode(observation))
    if simulator is not None and state is not None:
        state = jax.tree.map(lambda field: np.asarray(field)[None], simulator.adopt(state))
    return _with_state(Turn(encoded[None], mask[None], None), state, simulator)


def read_turns(
    spec: EnvSpec,
    observations: Any,
    legal: Any,
    state: Any,
    simulator: Simulator | None,
    history: int = 1,
) -> Turn:
    """A batch of turns. With `history`, the observations are `[B, history, ...]`."""
    observations, found = _apart(spec, observations, legal, None if simulator else state)
    is_stacked = history > 1 and legal is None and getattr(found, "ndim", 0) > 2
    legal = found[:, -1] if is_stacked else found
    encoded = read_observations(spec, observations, history)
    if simulator is not None and state is not None:
        state = jax.vmap(simulator.adopt)(state)
    return _with_state(Turn(encoded, _as_masks(legal, spec, len(encoded)), None), state, simulator)


def read_observations(spec: EnvSpec, observations: Any, history: int = 1) -> Any:
    """Encodes a batch of observations, and joins each one's `history` along the last axis."""
    space, library = spec.observations, library_for(observations)
    observations, _ = _apart(spec, observations, None, None)
    batch = _batch_size(space, observations), *[history] * (history > 1)
    encoded = space.encode(observations, batch, library=library)
    if library is np:
        encoded = _finite(space, encoded)
    return library.concatenate(list(encoded.swapaxes(0, 1)), -1) if history > 1 else encoded


def library_for(values: Any) -> Any:
    """`jax.numpy` for traced values, and otherwise NumPy, in which they can be checked."""
    return jnp if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values)) else np


def _apart(spec: EnvSpec, observation: Any, legal: Any, state: Any) -> tuple[Any, Any]:
    """Separates the legal moves, which are `legal`, or the observation's, or a pgx state's."""
    space, found = spec.observations, None
    keys = set(observation) if isinstance(observation, Mapping) else None
    if keys == MASKED_OBSERVATION and keys != set(space.keys):
        observation, found = observation["observation"], observation["action_mask"]
    elif legal is None and keys:
        # The spaces tell which part is the mask, so that a batch or a traced value is not read.
        parts = zip(space.keys, space.parts, strict=True)
        shapes = {key: part.shape for key, part in parts if key in IN_OBSERVATION.keys() & keys}
        facts = {IN_OBSERVATION[key]: np.ones(shape, bool) for key, shape in shapes.items()}
        place = Masks(spec).place_in(facts)
        found = None if place is None else observation[place.name]
    found = getattr(state, "legal_action_mask", None) if found is None else found
    return observation, found if legal is None else legal


def _batch_size(space: Space, observations: Any) -> int:
    try:
        while space.kind == "group":
            space, observations = space.parts[0], observations[space.keys[0]]
        is_one = space.shape and getattr(observations, "shape", None) == space.shape
        if not is_one and (size := len(observations)):
            return size
    except (LookupError, TypeError):
        pass
    raise InputError(
        "Expected a batch of observations, as a Gymnasium vector environment gives them: each "
        "array has a first axis of one or more rows."
    )


def _finite(space: Space, encoded: np.ndarray) -> np.ndarray:
    if not space.is_finite(encoded).all():
        raise InputError("The observation holds NaN or infinity.")
    return encoded


def _as_masks(legal: Any, spec: EnvSpec, size: int) -> Any:
    shape = size, spec.num_actions
    if legal is None:
        return np.ones(shape, bool)
    if library_for(legal) is jnp:
        if legal.shape != shape:
            raise InputError(f"legal must have the shape {shape}, not {legal.shape}.")
        return legal != 0
    is_array = getattr(legal, "dtype", object) != object  # noqa: E721
    if is_array and legal.shape == shape:
        masks = np.asarray(legal) == 1
        if not spec.has_masked_parts and (masks == legal).all() and masks.any(-1).all():
            return masks
    if len(legal) != size:
        raise InputError(f"legal must have a mask for each of the {size} observations.")
    return np.stack([_as_mask(row, spec) for row in legal])


def _as_mask(legal: Any, spec: EnvSpec) -> np.ndarray:
    rule = f"legal must be a mask of {spec.num_actions} flags with one or more true."
    if spec.has_masked_parts:
        rule = "legal must be a mask with one or more true flags for each part of an action."
    try:
        mask = as_mask(legal, spec, "It")
    except InputError as error:
        raise InputError(f"{rule} {error}") from None
    if not spec.has_move(mask):
        raise InputError(rule)
    return mask


def _with_state(turn: Turn, state: Any, simulator: Simulator | None) -> Turn:
    if simulator is None:
        return turn
    if state is None:
        raise InputError(
            "This agent plans with the game's rules. Pass the game's state, as in "
            "act(observation, state=state)."
        )
    allowed = _legal_in(simulator, state)
    library = library_for((allowed, turn.legal))
    allowed = library.asarray(allowed) & turn.legal
    if library is np and not allowed.any(-1).all():
        raise InputError("legal allows none of the moves that the state allows.")
    return turn._replace(legal=allowed, state=state)


@functools.partial(jax.jit, static_argnums=0)
def _legal_in(simulator: Simulator, states: Any) -> jax.Array:
    return jax.vmap(simulator.turn)(states).legal
