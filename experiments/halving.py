"""Sequential Halving a round at a time against one simulation at a time, in training's own search.

python experiments/halving.py

On a CPU the times are CPU time, over all threads, which other programs disturb less than the clock.
"""

import time

import jax
import numpy as np

from muzero.algorithms.building import build_algorithm
from muzero.benchmark.measure import time_in_turn
from muzero.config import make_config
from muzero.learning.learner import Weights
from muzero_envs.base import EnvSpec, Turn
from muzero_envs.spaces import Space

SIMULATIONS = 32
CASES = (  # An observation's shape, the actions, and the batch sizes.
    ((16,), 4, (16, 128)),
    ((16,), 9, (16, 128)),
    ((16,), 18, (1, 16, 128)),
    ((6, 7, 2), 7, (1, 32)),
    ((8, 8, 2), 65, (32,)),
)


def compile_search(halving, spec, batch):
    """The compiled search with the default networks, and its inputs."""
    config = make_config({"search.halving": halving, "search.simulations": SIMULATIONS})
    algorithm = build_algorithm(config, spec)
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(lambda: algorithm.learned.init(0))
    params = jax.tree.map(lambda x: 0.1 * rng.normal(size=x.shape).astype(x.dtype), shapes)
    observation = rng.random((batch, *spec.observations.encoded_shape)) < 0.5
    legal = np.ones((batch, spec.num_actions), bool)
    inputs = (
        Weights(params, params, np.float32(1)),
        jax.random.key(0),
        Turn(observation, legal, None),
        1.0,
    )
    inputs = jax.device_put(inputs)
    return jax.jit(lambda *inputs: algorithm.plan(*inputs)[:3]).lower(*inputs).compile(), inputs


def with_few_moves(inputs):
    """Gives the first root 2 legal moves, and each other root from 1 to all of them."""
    weights, key, turn, exploration = inputs
    batch, actions = turn.legal.shape
    counts = np.random.default_rng(0).integers(1, actions + 1, (batch, 1))
    counts[0] = 2
    legal = jax.device_put(np.arange(actions) < counts)
    return weights, key, turn._replace(legal=legal), exploration


if __name__ == "__main__":
    clock = time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    print("| Observation | Actions | Batch | Legal | Sequential, ms | Rounds, ms | Speed-up |")
    print("|---" * 7 + "|")
    for shape, actions, batches in CASES:
        for batch in batches:
            spec = EnvSpec(Space("array", shape, "bool"), actions)
            (sequential, inputs), (rounds, _) = (
                compile_search(h, spec, batch) for h in ("sequential", "rounds")
            )
            for legal, given in (("all", inputs), ("few", with_few_moves(inputs))):
                slow, fast = (1000 * t for t in time_in_turn([sequential, rounds], given, 2, clock))
                times = f"{slow:.2f} | {fast:.2f} | {slow / fast:.2f}x"
                print(f"| {shape} | {actions} | {batch} | {legal} | {times} |", flush=True)
