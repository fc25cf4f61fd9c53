"""Less waiting for the compiler: JAX's persistent cache, and threads to compile ahead on."""

import contextlib
import contextvars
import functools
import os
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np
import platformdirs
from jax._src import compilation_cache as cache_internals
from jax.experimental.compilation_cache import compilation_cache

from muzero.locations import locate
from muzero.machine import usable_cores

_read_entry = cache_internals.get_executable_and_time
_is_quick = contextvars.ContextVar("is_quick", default=False)
_UNOPTIMISED: dict[str, Any] = {"xla_backend_optimization_level": 0}
if jax.__version_info__ < (0, 11):  # Its older code generator is twice as quick.
    _UNOPTIMISED["xla_cpu_use_fusion_emitters"] = False


def use_compilation_cache() -> None:
    """Caches in the user's cache folder, unless the user has set up or switched off JAX's cache."""
    if jax.distributed.is_initialized() and jax.process_count() > 1:
        # Only process 0 writes to a cache. If it alone finds a program there, it skips the tuning
        # of kernels that processes on GPUs share, and the others wait for it for ever.
        jax.config.update("jax_enable_compilation_cache", False)
        compilation_cache.reset_cache()
        return
    cache_internals.get_executable_and_time = _read_or_remove_entry
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("muzero") / "jax"
        compilation_cache.set_cache_dir(str(folder))
        compilation_cache.reset_cache()  # JAX decides at its first compilation, which may be past.
    # JAX's default of one second would leave out most of a small run's functions.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def _read_or_remove_entry(cache_key: str, *arguments: Any, **options: Any) -> Any:
    """JAX writes an entry in place and never replaces it, so one that a kill cut short would stay.

    It has no public way to name or to remove that entry.
    """
    try:
        return _read_entry(cache_key, *arguments, **options)
    except Exception:
        (locate(jax.config.values["jax_compilation_cache_dir"]) / f"{cache_key}-cache").unlink()
        return None, None


@contextlib.contextmanager
def compiling_quickly(is_quick: bool = True) -> Iterator[None]:
    """On a CPU, each `Program` within compiles in a fraction of the time, and runs more slowly."""
    token = _is_quick.set(is_quick)
    try:
        yield
    finally:
        _is_quick.reset(token)


class Program:
    """A function under `jax.jit`, which can be compiled on another core before it is needed."""

    def __init__(self, function: Callable[..., Any], *, runs_once: bool = False, **options: Any):
        """`options` are those of `jax.jit`. A program that `runs_once` always compiles quickly."""
        unoptimised = _UNOPTIMISED if jax.default_backend() == "cpu" else None
        self._quick = jax.jit(function, compiler_options=unoptimised, **options)
        self._optimised = self._quick if runs_once else jax.jit(function, **options)
        self.eval_shape = self._optimised.eval_shape
        self._compiled: dict[Hashable, Future[Any]] = {}
        self._pending: list[Future[Any]] = []

    @property
    def jitted(self) -> Any:
        return self._quick if _is_quick.get() else self._optimised

    def __call__(self, *arguments: Any) -> Any:
        while self._pending:
            self._pending.pop().result()
        return self.jitted(*arguments)

    def compile_ahead(self, *arguments: Any) -> Future[Any]:
        """Traces now, for arrays or their shapes, and compiles on a thread."""
        jitted = self.jitted
        key = jitted, *(np.shape(leaf) for leaf in jax.tree.leaves(arguments))
        if key not in self._compiled:
            self._compiled[key] = _compilers().submit(jitted.lower(*arguments).compile)
            self._pending.append(self._compiled[key])
        return self._compiled[key]


class Call(NamedTuple):
    """A program, and arguments or their shapes."""

    program: Program
    arguments: tuple[Any, ...]


@functools.cache
def _compilers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(usable_cores())
