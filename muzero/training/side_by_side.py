"""Runs an iteration's compiled programs at the same time, on a CPU's cores.

XLA shares only large operations between cores, and most of a small network's are not large. It does
run programs at once if different threads call them. The results are those of running them in turn.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

from muzero.compilation import Program
from muzero.devices import Devices
from muzero.machine import usable_cores

_MOST_THREADS = 8  # Each holds a program's temporary arrays.


def thread_count(devices: Devices) -> int:
    """How many programs run beside the caller's own. An accelerator takes them in turn anyway."""
    is_one_cpu = jax.default_backend() == "cpu" and devices.count == 1
    return min(usable_cores(), _MOST_THREADS) if is_one_cpu and usable_cores() > 1 else 0


class SideBySide:
    def __init__(self, threads: int):
        self._threads = ThreadPoolExecutor(threads) if threads else None

    def start(self, program: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
        """Begins a call on another core if it can. The result waits for the call, or makes it."""
        is_traced = isinstance(jax.tree.leaves(arguments[0])[0], jax.core.Tracer)
        is_debugged = any(jax.config.values[name] for name in ("jax_disable_jit", "jax_debug_nans"))
        if self._threads is None or not isinstance(program, Program) or is_traced or is_debugged:
            return functools.partial(program, *arguments)
        # It is traced here, as JAX's contexts, such as `default_device`, belong to one thread.
        compiled = program.compile_ahead(*arguments)
        call = self._threads.submit(lambda: jax.block_until_ready(compiled.result()(*arguments)))
        return call.result
