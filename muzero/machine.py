"""The versions and hardware that a result was measured with."""

import importlib.metadata
import os
import platform
import sys
from typing import Any

import jax
import psutil

_PACKAGES = (
    "muzero",
    "jax",
    "jaxlib",
    "flax",
    "optax",
    "mctx",
    "gymnasium",
    "pgx",
)


def usable_cores() -> int:
    """The cores that this process may run on, which `taskset` and SLURM can limit."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def describe_machine(devices: int = 1) -> dict[str, Any]:
    versions = {name: importlib.metadata.version(name) for name in _PACKAGES}
    return {
        "versions": {"python": platform.python_version(), **versions},
        "hardware": {
            "backend": jax.default_backend(),
            "device": jax.local_devices()[0].device_kind,
            "devices": devices,
            "processes": jax.process_count(),
            "system": f"{platform.system()} {platform.machine()}",
            "cpu_cores": psutil.cpu_count(),
        },
    }
