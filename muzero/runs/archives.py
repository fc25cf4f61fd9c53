"""Trees of arrays as NumPy's `.npz` files, which carry checksums and are read without pickles."""

import contextlib
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import jax
import numpy as np

from muzero.devices import host_copy
from muzero_envs.errors import InputError

Arrays = dict[str, np.ndarray]


class _Misfit(Exception):
    """An archive passed its checksums, and holds other arrays than those asked for."""


def to_arrays(tree: Any) -> Arrays:
    """Copies of this process's part of each leaf, by its path in the tree."""
    return {
        _name(path): host_copy(jax.random.key_data(leaf) if _is_key(leaf) else leaf)
        for path, leaf in jax.tree.leaves_with_path(tree)
    }


def from_arrays(arrays: Arrays, shapes: Any) -> Any:
    """Undoes `to_arrays` and the packing of flags. Leaves must fit those of the tree `shapes`."""
    if extra := arrays.keys() - {_name(path) for path, _ in jax.tree.leaves_with_path(shapes)}:
        raise _Misfit(f"it also holds {min(extra)}")

    def leaf(path: Any, like: Any) -> Any:
        if _name(path) not in arrays:
            raise _Misfit(f"it lacks {_name(path)}")
        array: Any = arrays[_name(path)]
        if _is_key(like):
            array = jax.random.wrap_key_data(array)
        elif _is_packed(like) and array.shape[2:] == (-(-math.prod(like.shape[2:]) // 8),):
            flags = np.unpackbits(array, -1, math.prod(like.shape[2:])).view(bool)
            array = flags.reshape(*array.shape[:2], *like.shape[2:])
        elif array.dtype.kind == "V":  # NumPy stores bfloat16 as plain bytes.
            array = array.view(like.dtype)
        if (array.shape, array.dtype) != (like.shape, like.dtype):
            raise _Misfit(
                f"{_name(path)} is {array.dtype}{list(array.shape)}, "
                f"not {like.dtype}{list(like.shape)}"
            )
        return array

    return jax.tree.map_with_path(leaf, shapes)


def write_archive(file: IO[bytes], arrays: Arrays) -> None:
    """Flags are packed eight to a byte, beyond their first two axes."""
    packed: dict[str, Any] = {
        name: np.packbits(array.reshape(*array.shape[:2], -1), -1) if _is_packed(array) else array
        for name, array in arrays.items()
    }
    np.savez(file, **packed)


def read_archive(path: Path) -> Arrays:
    if not path.is_file():
        raise ValueError(f"{path.name} is missing")
    with path.open("rb") as file:
        # NumPy would take anything else for a pickle, and advise loading it as one.
        if not zipfile.is_zipfile(file):
            raise ValueError(f"{path.name} is cut short")
        file.seek(0)
        with np.load(file, allow_pickle=False) as archive:
            return dict(archive)


@contextlib.contextmanager
def reading_checkpoint(source: Path, advice: str = "") -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise
    except _Misfit as error:
        raise InputError(
            f"The checkpoint {source} is whole, but does not fit: {error}. It needs the "
            "config.yaml that it was trained with, and an env and networks= of the same shapes."
        ) from error
    except Exception as error:  # Zip, NumPy, JSON and Orbax share no error type.
        reason = str(error).strip().partition("\n")[0][:200].rstrip(".")
        raise InputError(
            f"The checkpoint {source} is damaged or does not fit config.yaml: {reason}.{advice}"
        ) from error


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")


def _is_key(leaf: Any) -> bool:
    return jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _is_packed(leaf: Any) -> bool:
    return leaf.dtype == bool and len(leaf.shape) > 2 and 0 not in leaf.shape
