"""The versions and hardware that a result was measured with."""

import importlib.metadata
import platform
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
