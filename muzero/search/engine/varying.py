"""Loop carries that work under `shard_map`.

A loop's carry must keep its type, and under `shard_map` the type says whether the value differs
between devices. A carry that starts as a constant has to be marked as varying first.
"""

from typing import Any, TypeVar

import jax

T = TypeVar("T")


def varying(carry: T, like: Any) -> T:
    """Marks `carry` as varying over every mesh axis that any leaf of `like` varies over."""
    axes = frozenset().union(*map(_varying_axes, jax.tree.leaves(like)))

    def mark(leaf: Any) -> Any:
        missing = tuple(axes - _varying_axes(leaf))
        return jax.lax.pcast(leaf, missing, to="varying") if missing else leaf

    return jax.tree.map(mark, carry) if axes else carry


def _varying_axes(leaf: Any) -> frozenset[str]:
    if not isinstance(leaf, jax.core.Tracer):
        return frozenset()
    return frozenset(jax.typeof(leaf).manual_axis_type.varying)
