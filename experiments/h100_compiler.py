"""Runs XLA's compiler for an H100 on a machine with no GPU. Import this before JAX."""

import contextlib
import functools
import importlib.util
import os
import sys
from pathlib import Path
from unittest import mock

# The plugin lives outside the environment, where JAX would try to start it in every program.
sys.path.append(os.environ.get("H100_PLUGIN", str(Path(__file__).parents[1] / "build/h100")))
os.environ["JAX_PLATFORMS"] = "cpu"
# Tuning times each kernel, and so needs the card.
os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_gpu_autotune_level=0"

import jax  # noqa: E402
from jax.experimental import topologies  # noqa: E402

MEMORY_BYTES = 84_942_979_072
_CARD = {
    "cuda_compute_capability": "{ major: 9 feature_extension: ACCELERATED_FEATURES }",
    "core_count": 132,
    "fpus_per_core": 128,
    "clock_rate_ghz": 1.98,
    "device_memory_size": MEMORY_BYTES,
    "memory_bandwidth": 3_352_320_000_000,
    "l2_cache_size": 50 * 2**20,
    "shared_memory_per_core": 228 * 2**10,
    "shared_memory_per_block": 48 * 2**10,
    "shared_memory_per_block_optin": 227 * 2**10,
    "registers_per_core_limit": 2**16,
    "registers_per_block_limit": 2**16,
    "threads_per_warp": 32,
    "threads_per_core_limit": 2048,
    "threads_per_block_limit": 1024,
    "thread_dim_limit_x": 1024,
    "thread_dim_limit_y": 1024,
    "thread_dim_limit_z": 64,
    "block_dim_limit_x": 2**31 - 1,
    "block_dim_limit_y": 2**16 - 1,
    "block_dim_limit_z": 2**16 - 1,
    "driver_version": '"13.0.0"',
    "runtime_version": '"12.8.0"',
    "compile_time_toolkit_version": '"12.8.0"',
    "dnn_version": '"9.10.0"',
}
_TARGET = f"""
platform_name: "CUDA"
device_description_str: "NVIDIA H100 80GB HBM3"
dnn_version_info {{ major: 9 minor: 10 }}
gpu_device_info {{ {" ".join(f"{name}: {value}" for name, value in _CARD.items())} }}
"""


@contextlib.contextmanager
def as_on_h100():
    """Has the toolkit make the choices that it would make on one H100."""
    _card()
    jax.config.update("jax_enable_compilation_cache", False)
    with (
        jax.default_device(jax.devices()[0]),
        mock.patch("jax.default_backend", lambda: "gpu"),
        # JAX takes three quarters of a card's memory. This host's says nothing about the card's.
        mock.patch("muzero.training.memory.device_memory", lambda: MEMORY_BYTES * 3 // 4),
        mock.patch("muzero.training.memory.host_memory", lambda: sys.maxsize),
    ):
        yield


def compile_for_h100(function, *arguments, donated=()):
    """Compiles a function for the shapes of its arguments. The result cannot be run."""

    def on_card(array):
        weak_type = getattr(array, "weak_type", False)
        return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=_card(), weak_type=weak_type)

    jitted = jax.jit(function, donate_argnums=donated)
    return jitted.lower(*jax.tree.map(on_card, arguments)).compile()


@functools.cache
def _card():
    if importlib.util.find_spec("jax_cuda12_plugin") is None:
        sys.exit(
            "XLA's GPU compiler is missing. From the repository's root, run\n"
            "    pip install --no-deps --target build/h100 -r experiments/h100-requirements.txt\n"
            "or name the folder that holds it in H100_PLUGIN."
        )
    topology = topologies.get_topology_desc("h100", "cuda", target_config=_TARGET, topology="1x1x1")
    return jax.sharding.SingleDeviceSharding(topology.devices[0])
