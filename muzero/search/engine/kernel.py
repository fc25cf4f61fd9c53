"""Loops that a CPU runs as one native function."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental.xla_metadata import set_xla_metadata


def as_one_kernel(function: Callable[..., Any], updates: int = 0) -> Callable[..., Any]:
    """Has XLA compile a function whole.

    XLA's CPU runtime otherwise dispatches each operation of a loop separately. The function gets
    the two attributes with which XLA itself marks small loops. They change speed, not results.

    Args:
        function: made of loops and simple operations, with no scatter, sort or long reduction.
            All its arguments and results have the batch axis first. After the first argument,
            that axis may have length 1, for a value that the batch shares.
        updates: how many of the first arguments the function updates in place.

    Returns:
        A function with the same arguments and results.
    """

    @jax.jit
    def search_kernel(*args: Any) -> tuple[Any, list[Array]]:
        # With jax 0.10 the compiler aborts if a marked function has an unused parameter.
        # It also fails on a lone result that it would share between threads.
        return function(*args), [array.ravel()[:1] for array in jax.tree.leaves(args[updates:])]

    @jax.custom_batching.custom_vmap
    def kernel(*args: Any) -> Any:
        results, structure = jax.tree.flatten(search_kernel(*args)[0])
        results[0] = set_xla_metadata(results[0], xla_cpu_small_call="true", inlineable="false")
        return jax.tree.unflatten(structure, results)

    @kernel.def_vmap
    def with_longer_batch(size: int, mapped: list[Any], *args: Any) -> tuple[Any, Any]:
        batch = jax.tree.leaves(args)[0].shape[1 if jax.tree.leaves(mapped)[0] else 0]

        def merge(array: Array, is_mapped: bool) -> Array:
            array = array if is_mapped else array[None]
            return lax.collapse(jnp.broadcast_to(array, (size, batch, *array.shape[2:])), 0, 2)

        results = kernel(*jax.tree.map(merge, list(args), mapped))
        results = jax.tree.map(lambda array: array.reshape(size, batch, *array.shape[1:]), results)
        return results, jax.tree.map(lambda _: True, results)

    return kernel
