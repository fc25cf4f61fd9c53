"""An estimate of a run's memory, from shapes alone, so that a run too large is refused at once."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from muzero.algorithms import Algorithm
from muzero.config import Config
from muzero.devices import Devices
from muzero.memory import bytes_of, device_memory, host_memory
from muzero.training.recording import blank_row
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.errors import InputError

_COPIES_OF_WEIGHTS = 8  # Two networks, Adam's two moments, the gradient, and an update's own.
_NODE_BYTES = 64


class Need(NamedTuple):
    name: str
    size: float  # In bytes, on one device or in one process.
    keys: str  # Those that make it smaller.


class Estimate(NamedTuple):
    device: list[Need]
    host: list[Need]
    frames_on_host: bool
    checkpoint_bytes: float  # On disk, over all processes.

    @property
    def device_bytes(self) -> float:
        return sum(need.size for need in self.device)

    def check(self, devices: Devices, seeds: int = 1) -> None:
        """Refuses `seeds` such runs at once, if they do not fit."""
        limit, host = device_memory(), self.host
        if limit is None:  # CPU devices share the host's memory.
            count = devices.local_count
            host = [need._replace(size=need.size * count) for need in self.device] + host
        for place, needs, memory in (("device", self.device, limit), ("host", host, host_memory())):
            total = seeds * sum(need.size for need in needs)
            if memory is not None and total > memory:
                parts = [
                    f"  {seeds * need.size / 1e9:,.1f} GB for {need.name}: lower {need.keys}"
                    for need in sorted(needs, key=lambda need: -need.size)
                    if seeds * need.size > total / 20
                ]
                raise InputError(
                    f"This needs about {total / 1e9:,.1f} GB, and the {place} has "
                    f"{memory / 1e9:,.1f} GB.\n" + "\n".join(parts)
                )


def estimate(
    config: Config,
    algorithm: Algorithm,
    spec: EnvSpec,
    simulator: Simulator | None,
    ring_rows: int,
    devices: Devices,
) -> Estimate:
    """`ring_rows` is the length of each environment's ring."""
    row = blank_row(algorithm, spec, config.replay)
    rows, envs = ring_rows * config.num_envs, config.num_envs // devices.count
    replay, frames = rows * bytes_of(row), rows * bytes_of(row.observation)
    weights, representation, unrolled, latent = _network_bytes(algorithm, spec)
    if algorithm.knows_rules and simulator is not None:
        latent = bytes_of(jax.eval_shape(lambda: simulator.reset(jax.random.key(0))[0]))

    batch, steps = config.replay.batch_size // devices.count, algorithm.targets.unroll + 1
    roots = max(envs, batch if config.replay.reanalyse else 0)
    tree = (config.search.simulations + 1) * (_NODE_BYTES + latent + 6 * algorithm.num_edges)
    if algorithm.learned.networks.distribution:  # Every node holds its draws.
        tree += (config.search.simulations + 1) * bytes_of(row.policy)
    if algorithm.knows_rules:  # The states that a chance node draws, and their comparisons.
        tree += algorithm.model.outcomes * (latent + algorithm.model.outcomes)
    taken = 4 * envs * config.steps_per_iteration * config.history * bytes_of(row)
    # The backward pass holds about as much again as the forward pass leaves.
    window = 2 * (representation + steps * unrolled) + 32 * algorithm.targets.window
    window += steps * config.history * bytes_of(row.observation)
    others = [
        Need("the networks", _COPIES_OF_WEIGHTS * weights, "network.width or network.channels"),
        Need("the search", roots * (tree + representation), "num_envs or search.simulations"),
        Need("new steps", taken, "num_envs or steps_per_iteration"),
        Need("a batch", batch * window, "replay.batch_size or targets.unroll"),
    ]

    limit, choice = device_memory(), config.replay.frames
    wanted = replay / devices.count + sum(need.size for need in others)
    on_host = choice == "host" or (choice == "auto" and limit is not None and wanted > limit / 2)
    stored = replay * config.checkpoint.resumable
    host = [
        Need("frames", frames * on_host / jax.process_count(), "replay.capacity"),
        Need(
            "a checkpoint's copy of replay",
            stored / jax.process_count(),
            "replay.capacity, or set checkpoint.resumable=false",
        ),
    ]
    on_device = Need("replay", (replay - frames * on_host) / devices.count, "replay.capacity")
    saved_by_packing = frames * 7 / 8 * (row.observation.dtype == bool)
    on_disk = max(stored - saved_by_packing, 0) + 6 * weights
    return Estimate([on_device, *others], host, on_host, on_disk)


def _network_bytes(algorithm: Algorithm, spec: EnvSpec) -> tuple[int, int, int, int]:
    """Of the weights, and for one sample: the representation's layers, the rest's, a latent."""

    def initialise() -> Any:
        observation = jnp.zeros((1, *algorithm.input_shape), spec.observations.dtype)
        key, action = jax.random.key(0, impl="unsafe_rbg"), spec.blank_action[None]
        return algorithm.learned.networks.init(
            key, observation, action, capture_intermediates=True, mutable=True
        )

    variables = jax.eval_shape(initialise)
    layers = variables["intermediates"]
    own = layers.pop("representation")
    seen = 4 * math.prod(algorithm.input_shape)
    return (
        bytes_of(variables["params"]),
        seen + bytes_of(own),
        bytes_of(layers),
        bytes_of(own["__call__"]),
    )
