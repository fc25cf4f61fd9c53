"""UCT on Connect Four: beside OpenSpiel's two bots, under a deadline, and within a cap on nodes.

pip install open_spiel && python experiments/uct_speed.py

Every search starts from the empty board, with c = √2, one rollout a leaf, and no solver.
"""

import time

import jax
import numpy as np
import pyspiel
from open_spiel.python.algorithms import mcts

import muzero
from muzero.benchmark.measure import time_in_turn
from muzero_envs.pure import first_turn

SIMULATIONS, C = 1000, 2**0.5

uct = muzero.load("uct", env="connect_four").with_simulations(SIMULATIONS)
turn = first_turn(uct.simulator)
game = pyspiel.load_game("connect_four")
rng = np.random.RandomState(0)
in_python = mcts.MCTSBot(game, C, SIMULATIONS, mcts.RandomRolloutEvaluator(1, rng), False, rng)
in_cpp = pyspiel.MCTSBot(
    game, pyspiel.RandomRolloutEvaluator(1, 0), C, SIMULATIONS, 1000, False, 0, False
)


def ours(batch, agent=uct):
    turns = jax.tree.map(lambda field: np.repeat(np.asarray(field)[None], batch, 0), turn)
    return batch, lambda: agent.choose(turns)


by_pgx = uct.with_search(rollout_policy=lambda turn: 0.0 * turn.legal)
searches = {
    "OpenSpiel, Python": (1, lambda: in_python.step(game.new_initial_state())),
    "OpenSpiel, C++": (1, lambda: in_cpp.step(game.new_initial_state())),
    "Ours, one position": ours(1),
    "Ours, a batch of 64": ours(64),
    "Ours, a batch of 64, with rollouts by pgx": ours(64, by_pgx),
}
batches, functions = zip(*searches.values(), strict=True)
for function in functions:
    function()
rates = SIMULATIONS * np.array(batches) / time_in_turn(functions, (), seconds=8)
print("| | Simulations/s | To Python | To C++ |\n|---|---|---|---|")
for name, rate in zip(searches, rates, strict=True):
    print(f"| {name} | {rate:,.0f} | {rate / rates[0]:.1f}x | {rate / rates[1]:.2f}x |")

search, lasted = uct.search(turn.observation, state=turn.state), []
for _ in range(50):
    started = time.perf_counter()
    search.run(seconds=0.1)
    lasted.append(1000 * (time.perf_counter() - started))
print(f"50 deadlines of 100 ms, on one tree: {min(lasted):.1f} to {max(lasted):.1f} ms.")

search, started = uct.search(turn.observation, state=turn.state, max_nodes=10_000), time.time()
search.run(1_000_000)
print(
    f"{search.simulations:,} simulations within 10,000 nodes: {time.time() - started:.1f} s, "
    f"{len(search.tree.index):,} nodes at the end, and the move {search.action}."
)
