"""The scalar loops of `by_root.py` as Pallas kernels, with one program for each root.

Triton compiles them for a GPU. On a CPU, Pallas interprets them, which is slow and serves the
tests. They have been compiled for an H100 and interpreted, but never run on a GPU.
"""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.engine.forms.by_root import ByRoot, Memory, Pass, keeping
from muzero.search.engine.forms.scalar import Scalar
from muzero.search.engine.varying import varying
from muzero_envs.errors import InputError


class Pallas(ByRoot):
    most_actions = 1024  # The row is held in the registers of one warp.

    def compute(
        self, step: Callable[[Memory, Any], Any], inputs: Any, like: Any, width: int
    ) -> Any:
        if _cannot_interpret():
            return Scalar().compute(step, inputs, like, width)
        shape = jax.tree.leaves(inputs)[0].shape[0], width
        results = jax.tree.map(lambda dtype: jax.ShapeDtypeStruct(shape, dtype), like)
        return _launch([keeping(step)], width, inputs, results, in_place=False)

    def update(self, passes: Sequence[Pass], inputs: Any, state: Any, width: int) -> Any:
        if _cannot_interpret():
            return Scalar().update(passes, inputs, state, width)
        return _launch(passes, width, inputs, state, in_place=True)


def _cannot_interpret() -> bool:
    """Whether this is a CPU under `shard_map`, whose checks of types the interpreter fails."""
    return jax.default_backend() == "cpu" and bool(jax.sharding.get_abstract_mesh().manual_axes)


def _launch(passes: Sequence[Pass], width: int, inputs: Any, state: Any, in_place: bool) -> Any:
    """Runs the passes as one kernel. Unless it is `in_place`, `state` gives only shapes."""
    from jax.experimental import pallas  # Slow to import, and seldom used.

    triton = None if jax.default_backend() == "cpu" else _triton()
    written, state_structure = jax.tree.flatten(state)
    read, input_structure = jax.tree.flatten(inputs)
    # A root's part of an array needs an axis.
    read = [array[:, None] if array.ndim == 1 else array for array in read]
    arrays = [*written, *read] if in_place else read
    arrays = varying(arrays, like=arrays)
    batch = written[0].shape[0]
    if batch == 0:
        return jax.tree.map(jnp.zeros_like, state)

    def kernel(*refs: Any) -> None:
        held = [_Held(ref) for ref in refs]
        inputs = jax.tree.unflatten(input_structure, held[len(arrays) - len(read) : len(arrays)])
        state = jax.tree.unflatten(state_structure, held[len(arrays) :])
        barrier = (lambda: None) if triton is None else triton.debug_barrier
        for step in passes:

            def turn(lane: Array, state: Any, step: Pass = step) -> Any:
                return step(_Loads(lane, barrier), inputs, state)

            if width == 1:
                turn(jnp.int32(0), state)
            else:
                lax.fori_loop(jnp.int32(0), jnp.int32(width), turn, state)

    def own_part(array: Any) -> Any:
        is_shared, rest = array.shape[0] == 1, array.shape[1:]
        return pallas.BlockSpec(
            (None, *rest), lambda root: (0 if is_shared else root, *[0] * len(rest))
        )

    across_devices = jax.typeof(arrays[0]).manual_axis_type
    results = pallas.pallas_call(
        kernel,
        [jax.ShapeDtypeStruct(x.shape, x.dtype, manual_axis_type=across_devices) for x in written],
        grid=(batch,),
        in_specs=list(map(own_part, arrays)),
        out_specs=list(map(own_part, written)),
        input_output_aliases={i: i for i in range(len(written))} if in_place else {},
        interpret=triton is None,
        compiler_params=triton and triton.CompilerParams(num_warps=1, num_stages=1),
        name="back_up" if in_place else "select",
    )(*arrays)
    return jax.tree.unflatten(state_structure, results)


def _triton() -> Any:
    try:
        from jax.experimental.pallas import triton
    except ImportError:
        raise InputError(
            f"The form pallas needs Pallas's Triton backend, which jax {jax.__version__} lacks. "
            "Use the form auto, or jax 0.10.2."
        ) from None
    return triton


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True, eq=False)
class _Held:
    """Holds a reference as a pytree with no leaves, since a loop cannot carry a reference."""

    ref: Any


class _Loads(NamedTuple):
    """Memory that is read and written one number at a time, as Triton cannot slice a value."""

    lane: Array
    barrier: Callable[[], None]

    def read(self, array: _Held, *index: Array | int) -> Array:
        return array.ref[_in_range(array, index or (0,))]

    def words(self, array: _Held, *index: Array) -> Sequence[Array]:
        row = _in_range(array, index)
        return [array.ref[(*row, word)] for word in range(array.ref.shape[-1])]

    def row(self, array: _Held, *index: Array) -> tuple[Array, Array]:
        # Triton's arrays have a power of 2 for their size.
        size = array.ref.shape[-1]
        places = lax.iota(jnp.int32, 1 << (size - 1).bit_length())
        actions = jnp.minimum(places, size - 1)
        logits = array.ref[(*_in_range(array, index), actions)]
        return jnp.where(places < size, logits, -jnp.inf), actions

    def write(self, array: _Held, numbers: Sequence[Array], *index: Array | int) -> _Held:
        *row, start = _in_range(array, index)
        # All of the warp's threads run this code, and they need not keep in step.
        self.barrier()
        for offset, number in enumerate(numbers):
            array.ref[(*row, start + offset)] = number
        self.barrier()
        return array


def _in_range(array: _Held, index: Sequence[Array | int]) -> tuple[Array | int, ...]:
    """Clamps an index as XLA would. Triton checks no bounds."""
    return tuple(
        i
        if isinstance(i, int)
        else lax.clamp(jnp.int32(0), i.astype(jnp.int32), jnp.int32(size - 1))
        for i, size in zip(index, array.ref.shape, strict=False)
    )
