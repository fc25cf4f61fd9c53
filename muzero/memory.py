"""How much memory there is, and how much arrays take."""

import math
from pathlib import Path
from typing import Any

import jax
import psutil


def device_memory() -> int | None:
    """In bytes; None for a CPU."""
    return (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")


def host_memory() -> int:
    """In bytes: the machine's, or the lower limit that a container or SLURM sets by cgroup v2."""
    limits, membership = [psutil.virtual_memory().total], Path("/proc/self/cgroup")
    for line in membership.read_text().splitlines() if membership.exists() else ():
        group = Path("/sys/fs/cgroup" + line.partition("0::")[2])
        files = [folder / "memory.max" for folder in (group, *group.parents)]
        texts = [file.read_text().strip() for file in files if file.exists()]
        limits += [int(text) for text in texts if text.isdecimal()]
    return min(limits)


def bytes_of(tree: Any) -> int:
    return sum(math.prod(leaf.shape) * leaf.dtype.itemsize for leaf in jax.tree.leaves(tree))
