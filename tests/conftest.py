import gc
import os
import tempfile
from importlib.metadata import version

# Tracing makes many small objects, and each collection walks all that JAX has cached.
gc.set_threshold(100_000)

# Before JAX loads: a cache that is not the user's.
_cache = tempfile.TemporaryDirectory(prefix="muzero-tests-")
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", _cache.name)
# Most tests spend their time compiling, which these settings make five times as fast.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = "1"
if version("jax").startswith("0.10."):  # XLA aborts on a flag that it does not know.
    # Compiling in pieces costs more in all, and the workers already fill the cores.
    _flags = "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
    os.environ.setdefault("XLA_FLAGS", _flags)
# No test reads the lines of Python that a compiled operation came from.
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")

import jax  # noqa: E402
import pytest  # noqa: E402
from tiny import TINY  # noqa: E402

import muzero  # noqa: E402
from muzero.cli import main  # noqa: E402

# Virtual devices, of which a test uses only the first unless it asks for all.
jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_default_device", jax.devices()[0])


@pytest.fixture
def optimised(monkeypatch):
    """For tests that spend their time running, or that are about the compiled code."""
    monkeypatch.setenv("JAX_DISABLE_MOST_OPTIMIZATIONS", "0")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def muzero_main(capsys):
    def run(*arguments, status=0):
        assert main([str(argument) for argument in arguments]) == status
        return capsys.readouterr()

    return run


@pytest.fixture(name="muzero")
def command_line(muzero_main):
    """For modules that do not import the package by that name."""
    return muzero_main


@pytest.fixture(scope="session")
def cartpole_run(tmp_path_factory):
    """A short run. Tests must not change its folder."""
    out = tmp_path_factory.mktemp("cartpole")
    return muzero.train("CartPole-v1", TINY, out=out, progress=False)


@pytest.fixture(scope="session")
def tic_tac_toe_run(tmp_path_factory):
    out = tmp_path_factory.mktemp("tic_tac_toe")
    return muzero.train("tic_tac_toe", TINY, out=out, progress=False)
