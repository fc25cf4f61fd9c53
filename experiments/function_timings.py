"""Times the public functions that no command wraps, at a usual size and at ten times that.

    python experiments/function_timings.py

A first call includes compilation, with JAX's persistent cache off. Later calls give their median.
"""

import functools
import statistics
import tempfile
import time
import timeit

import jax
import numpy as np
import pgx
from jax.experimental.compilation_cache import compilation_cache

import muzero
from muzero_envs.base import Turn

STATE = pgx.make("connect_four").init(jax.random.key(0))
BOARD = np.asarray(STATE.observation)


@functools.cache
def cartpole():
    with tempfile.TemporaryDirectory() as out:
        return muzero.train("cartpole", "env_steps=1000", out=out, progress=False).agent


def targets(n):
    rewards, values = np.ones((128 * n, 200)), np.ones((128 * n, 201))
    return lambda: np.asarray(muzero.n_step_targets(rewards, values, discount=0.99, n=10))


def acting(agent, simulations, *arguments, method="act", **options):
    function = getattr(agent.with_simulations(simulations), method)
    return functools.partial(function, *arguments, **options)


def search_alone(n):
    """What `act` waits for on CartPole, with its inputs already on the device."""
    agent = cartpole().with_simulations(8 * n)
    turn = jax.device_put(Turn(np.zeros((1, 4), np.float32), np.ones((1, 2), bool), None))
    inputs = agent.weights.for_search, jax.random.key(0), turn, jax.numpy.float32(0)
    search = jax.jit(lambda *inputs: agent.algorithm.plan(*inputs).action)
    return lambda: search(*inputs).block_until_ready()


def anytime(n):
    agent = muzero.load("uct", env="connect_four")
    return lambda: agent.search(BOARD, state=STATE).run(10_000 * n)


def python_states(n):
    def propose(sums):
        return [[(*terms, term) for term in (7, 5, 3)] for terms in sums]

    def score(sums):
        return [-abs(sum(terms) - 101) for terms in sums]

    return lambda: muzero.StateSearch((), propose, score, is_final=lambda s: len(s) > 20).run(
        300 * n
    )


def board_agent(name):
    return muzero.load(f"pretrained:connect_four-{name}")


FUNCTIONS = {
    "`make_config`, 3 overrides": lambda n: (
        lambda: muzero.make_config("chess", *["seed=1"] * 3 * n)
    ),
    "`load`, pretrained": lambda n: lambda: board_agent("muzero"),
    "`n_step_targets`, 128 x 200": targets,
    "`act`, CartPole, 8 simulations": lambda n: acting(cartpole(), 8 * n, np.zeros(4)),
    "Its compiled search alone": search_alone,
    "`act`, Connect Four, 200": lambda n: acting(board_agent("muzero"), 200 * n, BOARD),
    "`act`, AlphaZero, 200": lambda n: acting(
        board_agent("alphazero"), 200 * n, BOARD, state=STATE
    ),
    "`tree`, 200": lambda n: acting(board_agent("muzero"), 200 * n, BOARD, method="tree"),
    "`search(...).run(10_000)`, UCT": anytime,
    "`StateSearch(...).run(300)`": python_states,
    "`vote`, 1,000 answers": lambda n: lambda: muzero.vote([i % 7 for i in range(1000 * n)]),
}


def first_and_later(function):
    first, later, deadline = timeit.timeit(function, number=1), [], time.perf_counter() + 0.5
    while len(later) < 3 or time.perf_counter() < deadline:
        later.append(timeit.timeit(function, number=1))
    return first, statistics.median(later)


if __name__ == "__main__":
    jax.config.update("jax_enable_compilation_cache", False)
    compilation_cache.reset_cache()  # JAX decides at its first compilation, which is past.
    print("| Function | First, ms | Later | 10x, first | 10x, later |\n" + "|---" * 5 + "|")
    for name, make in FUNCTIONS.items():
        times = [1000 * seconds for n in (1, 10) for seconds in first_and_later(make(n))]
        cells = " | ".join(f"{t:,.0f}" if t >= 100 else f"{t:.3g}" for t in times)
        print(f"| {name} | {cells} |", flush=True)
