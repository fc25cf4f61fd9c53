"""The devices that share a run: each has some of the environments, their replay and of each batch.

With one device every method leaves its argument alone, so nothing is paid for sharding.
"""

import functools
import gc
import json
import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import jax
import numpy as np
from jax import Array, lax
from jax.experimental import multihost_utils
from jax.sharding import AxisType, Mesh, NamedSharding
from jax.sharding import PartitionSpec as Layout

from muzero.keys import subkey
from muzero_envs.errors import InputError, TrainingError

Result = TypeVar("Result")
_MESSAGE_BYTES = 2**14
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

    def device_key(self, key: Array) -> Array:
        """Inside `each`: a key that differs between devices, from one that they share."""
        return key if self.mesh is None else subkey(key, lax.axis_index(_AXIS))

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
    return host_copy(array)


def host_copy(array: Any) -> np.ndarray:
    """As `local_part`, for large arrays: JAX keeps no second copy. This one may be read-only."""
    if not isinstance(array, jax.Array):
        return np.array(array)
    shards = array.addressable_shards
    if array.is_fully_replicated or len(shards) == 1:
        # From an accelerator JAX makes a copy, and on a CPU only a view of the device's memory.
        return np.require(_fetched(shards[0].data), requirements="O")
    rows = shards[0].data.shape[0]
    whole = np.empty((rows * len(shards), *array.shape[1:]), array.dtype)
    for number, shard in enumerate(sorted(shards, key=lambda shard: shard.index[0].start)):
        whole[number * rows : (number + 1) * rows] = _fetched(shard.data)
    return whole


def _fetched(shard: Array) -> np.ndarray:
    """JAX keeps an array's host copy for as long as the array, so a short-lived twin is asked."""
    twin = jax.make_array_from_single_device_arrays(shard.shape, shard.sharding, [shard])
    fetched = np.asarray(twin)
    del twin
    if fetched.flags.owndata:
        gc.collect(1)  # The twin refers to itself. Collecting only young objects is quick.
    return fetched


def from_every_process(*numbers: float) -> np.ndarray:
    """`[processes, len(numbers)]`. No process returns before all have called it."""
    if jax.process_count() == 1:
        return np.array([numbers], np.float64)
    # An empty array would not be sent, and nobody would wait.
    return multihost_utils.process_allgather(np.array([0, *numbers], np.float32))[:, 1:]


def from_lead(decide: Callable[[], Result]) -> Result:
    """Calls `decide` in the lead alone. Every process gets its result, or raises its refusal.

    All processes must call it, and JSON must be able to hold the result.
    """
    if jax.process_count() == 1:
        return decide()
    result, refusal = None, None
    if is_lead():
        try:
            result = decide()
        except (InputError, TrainingError) as error:
            refusal = str(error)[: _MESSAGE_BYTES // 12]  # JSON takes up to 12 bytes a character.
    message = json.dumps([result, refusal]).encode().ljust(_MESSAGE_BYTES)
    received = multihost_utils.process_allgather(np.frombuffer(message, np.uint8))[0]
    result, refusal = json.loads(received.tobytes())
    if refusal is not None:
        raise InputError(refusal)
    return cast(Result, result)


def is_lead() -> bool:
    """Whether this is the process that writes the logs."""
    return jax.process_index() == 0


@functools.cache
def _resharder(sharding: NamedSharding) -> Callable[[Any], Any]:
    return jax.jit(lambda tree: tree, out_shardings=sharding)
