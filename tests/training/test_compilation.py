import warnings

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from muzero.compilation import use_compilation_cache


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A new cache, which takes every program."""
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    settings = {
        "jax_compilation_cache_dir": str(tmp_path),
        "jax_enable_compilation_cache": True,
        "jax_persistent_cache_min_compile_time_secs": 0,
    }
    before = {name: jax.config.values[name] for name in settings}
    for values in (settings, before):
        for name, value in values.items():
            jax.config.update(name, value)
        compilation_cache.reset_cache()
        if values is settings:
            yield tmp_path


def compile_anew():
    use_compilation_cache()
    assert jax.jit(lambda x: 3 * x + 1)(np.float32(2)) == 7


@pytest.mark.parametrize("length", [0, 100])
def test_a_cut_entry_is_replaced(cache, length):
    compile_anew()
    (entry,) = cache.glob("*lambda*-cache")
    entry.write_bytes(entry.read_bytes()[:length])
    with warnings.catch_warnings(action="error"):
        compile_anew()
        assert entry.stat().st_size > 100
        compile_anew()


def test_the_lead_of_several_processes_compiles_whenever_the_others_do(cache, monkeypatch):
    """If it found a program in its own host's cache, they would wait for its share of tuning."""
    compile_anew()
    monkeypatch.setattr(jax.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(jax, "process_count", lambda: 2)
    events = []

    def listen(event, **_):
        events.append(event)

    jax.monitoring.register_event_listener(listen)
    try:
        compile_anew()
    finally:
        jax.monitoring.unregister_event_listener(listen)
    assert list(cache.glob("*-cache")) and "/jax/compilation_cache/cache_hits" not in events
