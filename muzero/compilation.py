"""Less waiting for the compiler: JAX's persistent cache, and a thread to compile ahead on."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import platformdirs
from jax.experimental.compilation_cache import compilation_cache


def use_compilation_cache() -> None:
    """Caches in the user's cache folder, unless the user has set up or switched off JAX's cache."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = platformdirs.user_cache_path("muzero") / "jax"
        compilation_cache.set_cache_dir(str(folder))
        compilation_cache.reset_cache()  # JAX decides at its first compilation, which may be past.
    # JAX's default of one second would leave out most of a small run's functions.
    if "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS" not in os.environ:
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.05)


def compile_ahead(jitted: Any, *arguments: Any) -> Future[Any]:
    """Traces now, and compiles on a thread. Once that is done, a like call needs no compiling."""
    thread = ThreadPoolExecutor(1)
    compiled = thread.submit(jitted.lower(*arguments).compile)
    thread.shutdown(wait=False)
    return compiled
