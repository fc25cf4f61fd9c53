"""The CPU's form: the scalar loops of `by_root.py`, compiled to a single native function.

Three rules keep XLA from copying the tree or splitting a loop up, either of which is many times
slower. tests/search/test_transformations.py checks the compiled result.
  * A loop's body writes once to each large array.
  * Nothing that was read before a write is used after it: it is read again.
  * Within a loop's body, each access to a large array depends on the one before.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.search.engine.forms.by_root import ByRoot, Memory, Pass, keeping
from muzero.search.engine.kernel import as_one_kernel
from muzero.search.engine.varying import varying
from muzero.search.tree import Tree, take


class Scalar(ByRoot):
    most_actions = 1024  # XLA gives a long row's sum to a library, which a kernel cannot call.

    def draw(self, function: Callable[[Array], Array], key: Array) -> Array:
        # Each use of a key is otherwise about ten operations, which take long to compile.
        def kernel(words: Array) -> Array:
            keys = jax.random.wrap_key_data(words, impl=generator)
            return function(keys[0])[None] if keys.shape == (1,) else jax.vmap(function)(keys)

        generator = jax.random.key_impl(key)
        return as_one_kernel(kernel)(jax.random.key_data(key)[None])[0]

    def embeddings_at(self, tree: Tree, index: Array) -> Any:
        # XLA takes a gather's cost for that of its whole operand, and shares it between threads.
        # The search would then change cores in every simulation, and leave its caches behind.
        def is_plain(array: Array) -> bool:
            return array.size != 0 and not jax.dtypes.issubdtype(array.dtype, jax.dtypes.extended)

        arrays, structure = jax.tree.flatten(tree.embeddings)
        plain = list(filter(is_plain, arrays))
        rows = iter(_take_all(index, plain) if plain else ())
        taken = [next(rows) if is_plain(array) else take(array, index) for array in arrays]
        return jax.tree.unflatten(structure, taken)

    def compute(
        self, step: Callable[[Memory, Any], Any], inputs: Any, like: Any, width: int
    ) -> Any:
        def kernel(inputs: Any) -> Any:
            shape = jax.tree.leaves(inputs)[0].shape[0], width
            blank = jax.tree.map(lambda dtype: jnp.zeros(shape, dtype), like)
            return _in_turn([keeping(step)], width, varying(blank, like=inputs), inputs)

        return as_one_kernel(kernel)(inputs)

    def update(self, passes: Sequence[Pass], inputs: Any, state: Any, width: int) -> Any:
        return as_one_kernel(functools.partial(_in_turn, passes, width), updates=1)(state, inputs)


def _in_turn(passes: Sequence[Pass], width: int, state: Any, inputs: Any) -> Any:
    """Runs each pass as a loop over all the simulations of all the roots."""
    batch = jax.tree.leaves(state)[0].shape[0]
    if batch == 0:
        return state

    def turn(step: Pass, i: Array, state: Any) -> Any:
        i, lanes = jnp.asarray(i, jnp.int32), jnp.int32(width)
        return step(_Slices(lax.div(i, lanes), lax.rem(i, lanes)), inputs, state)

    # XLA would unwrap a loop of one turn, mix it with its neighbours, and copy the tree.
    count = lax.optimization_barrier(jnp.int32(1)) if batch * width == 1 else batch * width
    for step in passes:
        state = lax.fori_loop(0, count, functools.partial(turn, step), state)
    return state


@as_one_kernel
def _take_all(index: Array, arrays: list[Array]) -> list[Array]:
    return [take(array, index) for array in arrays]


class _Slices(NamedTuple):
    """Memory that is read and written in dynamic slices, whose starts XLA keeps in range."""

    root: Array
    lane: Array

    def read(self, array: Array, *index: Array | int) -> Array:
        rest = array.shape[1 + len(index) :]
        start = self._start(*index, *[0] * len(rest))
        sizes = (1,) * (1 + len(index)) + rest
        return lax.dynamic_slice(array, start, sizes, allow_negative_indices=False).reshape(rest)

    def words(self, array: Array, *index: Array) -> Sequence[Array]:
        # Without the barrier each word reads `array` itself, and XLA then splits the kernel up.
        return jnp.unstack(lax.optimization_barrier(self.read(array, *index)))

    def row(self, array: Array, *index: Array) -> tuple[Array, Array]:
        return self.read(array, *index), jnp.arange(array.shape[-1], dtype=jnp.int32)

    def write(self, array: Array, numbers: Sequence[Array], *index: Array | int) -> Array:
        row = jnp.stack(numbers).reshape((1,) * len(index) + (len(numbers),))
        return lax.dynamic_update_slice(
            array, row, self._start(*index), allow_negative_indices=False
        )

    def _start(self, *index: Array | int) -> list[Array]:
        # An unsigned index is clamped at one end only.
        return [lax.convert_element_type(i, jnp.uint32) for i in (self.root, *index)]
