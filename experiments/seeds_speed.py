"""Four seeds in turn and at once, compilation included: python experiments/seeds_speed.py"""

import tempfile
import time

import jax

import muzero

jax.config.update("jax_enable_compilation_cache", False)
settings = {"env_steps": 32_000, "evaluation.count": 1}
for vectorise in (False, True):
    with tempfile.TemporaryDirectory() as out:
        started = time.perf_counter()
        options = {"seeds": 4, "vectorise": vectorise, "out": out, "progress": False}
        muzero.train_seeds("tic_tac_toe", settings, **options)
        print(f"vectorise={vectorise}: {time.perf_counter() - started:.0f} s", flush=True)
