"""Each variant against plain UCT on Connect Four, at equal simulations and at equal time.

python experiments/variants.py

Time is that of searching a batch of 64 positions from random play, as the arena does.
"""

import jax.numpy as jnp
import numpy as np

import muzero
from muzero.benchmark.measure import time_in_turn
from muzero_envs.make import make_host_envs
from muzero_envs.pure import random_action

GAME, SIMULATIONS, GAMES = "connect_four", 256, 384


def towards_the_centre(turn):
    return jnp.broadcast_to(-0.5 * abs(jnp.arange(7) - 3), turn.legal.shape)


plain = muzero.load("uct", env=GAME).with_simulations(SIMULATIONS)
uct = muzero.load("uct", env=GAME, seed=1)
alphazero = muzero.load(f"pretrained:{GAME}-alphazero")
VARIANTS = [
    (uct, {}),
    (uct, {"final_move": "mean"}),
    (uct, {"rule": "textbook_puct"}),
    (uct, {"solver": True}),
    (uct, {"rave": 100}),
    (uct, {"widening": 1}),
    (uct, {"rollouts": 4}),
    (uct, {"trees": 4}),
    (uct, {"leaves": 8}),
    (uct, {"rollout_policy": towards_the_centre}),
    (alphazero, {"rule": "ucb1"}),
    (alphazero, {"rule": "textbook_puct"}),
    (alphazero, {"rule": "textbook_puct", "rollout_weight": 0.5}),
]


def score(agent):
    (match,) = muzero.arena({"variant": agent, "plain": plain}, GAME, GAMES).summary()["matches"]
    return "{:.0%} ({:.0%} to {:.0%})".format(match["score"], *match["score_interval"])


envs, rng = make_host_envs(GAME, 64), np.random.default_rng(0)
turn = envs.reset(0)
for _ in range(50):
    _, turn = envs.step(random_action(turn.legal, rng.random(64)))

print("| Agent | Settings | Equal simulations | Simulations in equal time | Equal time |")
print("|---" * 5 + "|")
for base, settings in VARIANTS:
    agent = base.with_search(simulations=SIMULATIONS, **settings)
    equal = score(agent)
    searches = [lambda one=one: one.choose(turn) for one in (plain, agent)]
    usual, own = time_in_turn(searches, (), seconds=0.5)
    afforded = 4 * round(SIMULATIONS * usual / own / 4)
    timed = equal if afforded == SIMULATIONS else score(agent.with_simulations(afforded))
    named = ", ".join(f"{k}={getattr(v, '__name__', v)}" for k, v in settings.items())
    name = "uct" if base is uct else "alphazero"
    print(f"| `{name}` | `{named}` | {equal} | {afforded} | {timed} |", flush=True)
