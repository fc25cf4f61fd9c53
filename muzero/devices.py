"""The devices that share a run: each has some of the environments, their replay and of each batch.

With one device every method leaves its argument alone, so nothing is paid for sharding.
"""

import functools
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as Layout

from muzero_envs.errors import InputError

_AXIS = "data"
SHARED = Layout()  # Every device has the whole array.
SPLIT = Layout(_AXIS)  # [E, ...] or [B, ...]
SPLIT_STEPS = Layout(None, _AXIS)  # [T, E, ...]


@dataclass(frozen=True)
class Devices:
    mesh: Mesh | None = None  # None stands for the default device alone.

    @classmethod
    def available(cls, num_envs: int, batch_size: int) -> "Devices":
        """All devices, or as many as divide both sizes. `jax.default_device` picks out one."""
        chosen = jax.config.values["jax_default_device"]
        if isinstance(chosen, jax.Device) and jax.process_count() == 1:
            return cls()
        platform = chosen if isinstance(chosen, str) else None
        found = sorted(jax.devices(platform), key=lambda device: (device.process_index, device.id))
        common = math.gcd(num_envs, batch_size)
        count = max(n for n in range(1, len(found) + 1) if common % n == 0)
        if count < len(found):
            advice = (
                f"To use all {len(found)} devices, num_envs={num_envs} and "
                f"replay.batch_size={batch_size} must both be multiples of {len(found)}."
            )
            if jax.process_count() > 1:
                raise InputError(advice)
            warnings.warn(f"{advice} Using {count}.", stacklevel=2)
        if count == 1:
            return cls()
        return cls(Mesh(np.array(found[:count]), (_AXIS,), axis_types=(AxisType.Auto,)))

    @property
    def count(self) -> int:
        return 1 if self.mesh is None else self.mesh.size

    @property
    def local_count(self) -> int:
        return self.count // jax.process_count()

    def each(self, function: Callable[..., Any], inputs: Any, outputs: Any) -> Callable[..., Any]:
        """`function` on each device's own part. `inputs` and `outputs` are trees of layouts."""
        if self.mesh is None:
            return function
        # Users' environments are not written to track which values differ between devices.
        return jax.shard_map(
            function, mesh=self.mesh, in_specs=inputs, out_specs=outputs, check_vma=False
        )

    def own_key(self, key: Array) -> Array:
        """Inside `each`: a key that differs between devices, from one that they share."""
        return key if self.mesh is None else jax.random.fold_in(key, lax.axis_index(_AXIS))

    def least(self, x: Array) -> Array:
        """Inside `each`: the minimum over the devices."""
        return x if self.mesh is None else lax.pmin(x, _AXIS)

    def shardings(self, layouts: Any) -> Any:
        """For `jax.jit`'s `out_shardings`."""
        mesh = self.mesh
        return mesh and jax.tree.map(lambda layout: NamedSharding(mesh, layout), layouts)

    def place(self, tree: Any, layout: Layout) -> Any:
        """Device arrays, from this process's part of each."""
        if self.mesh is None:
            return jax.device_put(tree)
        return jax.make_array_from_process_local_data(self.shardings(layout), tree)

    def whole(self, tree: Any) -> Any:
        """NumPy arrays of every process's parts. All processes must call it."""
        if jax.process_count() > 1:
            tree = _resharder(self.shardings(SHARED))(tree)
        return jax.device_get(tree)


def local_part(array: Any) -> np.ndarray:
    """A copy of this process's part of an array that is `SHARED` or `SPLIT`."""
    if not isinstance(array, jax.Array) or array.is_fully_replicated:
        return np.array(array)
    shards = sorted(array.addressable_shards, key=lambda shard: shard.index[0].start)
    return np.concatenate([shard.data for shard in shards])


def from_every_process(*numbers: float) -> np.ndarray:
    """`[processes, len(numbers)]`. No process returns before all have called it."""
    if jax.process_count() == 1:
        return np.array([numbers], np.float64)
    # An empty array would not be sent, and nobody would wait.
    return multihost_utils.process_allgather(np.array([0, *numbers], np.float32))[:, 1:]


def is_lead() -> bool:
    """Whether this is the process that writes the logs."""
    return jax.process_index() == 0


@functools.cache
def _resharder(sharding: NamedSharding) -> Callable[[Any], Any]:
    return jax.jit(lambda tree: tree, out_shardings=sharding)
