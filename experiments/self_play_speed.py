"""AlphaZero's self-play on Connect Four, on our engine and on mctx, with the same network.

    python experiments/self_play_speed.py

Each figure times training's own acting: the search, the moves and the resets. The two
engines take turns in one process, with the weights of `pretrained:connect_four-alphazero` for the
preset and random ones for the MLP.
"""

import functools

import jax
import numpy as np

import muzero
from muzero.benchmark.measure import time_in_turn
from muzero.training.trainer import Trainer
from muzero_envs.make import make_envs
from muzero_envs.openings import with_openings

SMALL_MLP = {"torso": "mlp", "width": 64, "blocks": 0, "head_blocks": 0}
"""Without blocks, two hidden layers are left: the representation's and the heads'."""


def self_play(algorithm, backend, is_preset):
    """A function that plays on for one iteration, and the number of moves in it."""
    config = muzero.make_config("connect_four", {"algorithm": algorithm, "search.backend": backend})
    if not is_preset:
        config = muzero.make_config(config, "search.simulations=64", "num_envs=128")
        config = config.model_copy(update={"network": config.network.model_copy(update=SMALL_MLP)})
    trainer = Trainer(
        config, with_openings(make_envs(config.env, config.num_envs), config.opening_moves)
    )
    state, rng = trainer.start(0), np.random.default_rng(0)
    weights = state.learner.weights
    random = jax.tree.map(lambda x: 0.1 * rng.normal(size=x.shape).astype(x.dtype), weights.params)
    weights = jax.device_put(weights._replace(params=random, return_scale=np.float32(1)))
    if is_preset:
        weights = muzero.load("pretrained:connect_four-alphazero").weights
    carried = [state.collection]

    def play():
        steps = config.steps_per_iteration
        with trainer.compiling():
            carried[0], taken = trainer.driver.act(carried[0], weights.for_search, steps, 1.0)
        return taken.outcome.reward

    play()
    return play, config.steps_per_iteration * config.num_envs


if __name__ == "__main__":
    print("| Network | Algorithm | Moves/s | On mctx | Ratio |\n" + "|---" * 5 + "|")
    for is_preset in (False, True):
        for algorithm in ("alphazero", "gumbel_alphazero"):
            make = functools.partial(self_play, algorithm, is_preset=is_preset)
            (ours, moves), (theirs, _) = make("native"), make("mctx")
            fast, slow = (moves / t for t in time_in_turn([ours, theirs], (), seconds=3))
            name = "The preset's" if is_preset else "MLP of 64"
            print(f"| {name} | `{algorithm}` | {fast:,.0f} | {slow:,.0f} | {fast / slow:.1f}x |")
