"""An estimate of a run's memory, from shapes alone, so that a run too large is refused at once."""

from typing import NamedTuple

import jax

from muzero.algorithms.base import Algorithm
from muzero.config import Config
from muzero.devices import Devices
from muzero.memory import bytes_of, device_memory, host_memory
from muzero.planning import TreeSearch
from muzero.training.activations import network_bytes
from muzero.training.recording import blank_row
from muzero.training.side_by_side import thread_count
from muzero_envs.base import EnvSpec, Simulator
from muzero_envs.errors import InputError

_COPIES_OF_WEIGHTS = 8  # Two networks, Adam's two moments, the gradient, and an update's own.
_NODE_BYTES = 64
# These two were fitted to XLA's own figures, for a CPU and for an H100.
_COPIES_OF_EACH_LAYER = 3  # In an update: its result, what is made of that, and its gradient.
_COPIES_OF_WIDEST_LAYER = 5  # With no gradient, only a few layers are held at a time.


class Need(NamedTuple):
    name: str
    size: float  # In bytes, on one device or in one process.
    keys: str  # Those that make it smaller.


class Estimate(NamedTuple):
    device: list[Need]
    host: list[Need]
    frames_on_host: bool
    checkpoint_bytes: float  # On disk, over all processes.
    weights: int
    layer_bytes: int  # What the networks write for one state of a search or an unroll, on average.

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
    limit = device_memory()
    weights, representation, step, latent = network_bytes(algorithm.learned, on_cpu=limit is None)
    model = algorithm.model
    if model.knows_rules and simulator is not None:
        latent = bytes_of(jax.eval_shape(lambda: simulator.reset(jax.random.key(0))[0]))

    batch, steps = config.replay.batch_size // devices.count, algorithm.learned.unroll_steps + 1
    threads, again = thread_count(devices), batch if config.replay.reanalyse else 0
    roots = envs + threads * again if threads else max(envs, again)
    tree = (config.search.simulations + 1) * (
        _NODE_BYTES + latent + 6 * (model.num_choices + model.outcomes)
    )
    if not model.lists_actions:  # Every node holds its draws.
        tree += (config.search.simulations + 1) * bytes_of(row.policy)
    if model.knows_rules:  # The states that a chance node draws, and their comparisons.
        tree += model.outcomes * (latent + model.outcomes)
    taken = 4 * envs * config.steps_per_iteration * config.history * bytes_of(row)
    leaf = step + representation if model.knows_rules else step
    widest = max([0, *representation, *(_leaves_at_once(algorithm) * layer for layer in leaf)])
    search = roots * (tree + _COPIES_OF_WIDEST_LAYER * widest)
    window = _COPIES_OF_EACH_LAYER * (sum(representation) + steps * sum(step))
    window += 32 * (steps + config.targets.n)
    window += steps * config.history * bytes_of(row.observation)
    others = [
        Need("the networks", _COPIES_OF_WEIGHTS * weights, "network.width or network.channels"),
        Need("the search", search, "num_envs or search.simulations"),
        Need("new steps", taken, "num_envs or steps_per_iteration"),
        Need("a batch", batch * window, "replay.batch_size or targets.unroll"),
    ]

    choice = config.replay.frames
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
    layers = sum(leaf) + sum(representation) // steps
    on_disk = max(stored - saved_by_packing, 0) + 6 * weights
    return Estimate([on_device, *others], host, on_host, on_disk, weights, layers)


def _leaves_at_once(algorithm: Algorithm) -> int:
    """The most leaves of one root that go through the networks together."""
    if not isinstance(algorithm.planner, TreeSearch):
        return 1
    search = algorithm.planner.settings
    if search.rule == "gumbel" and search.halving != "sequential":
        return min(search.considered_actions, algorithm.model.num_choices, search.simulations)
    return search.leaves * search.trees
