"""MuZero as its paper has it, with every one of our departures undone that a setting can undo."""

from muzero.algorithms.muzero import muzero
from muzero.config.registry import register

DEFAULTS = {
    "opening_moves": 0,
    "network.latent_norm": "min_max",
    "network.standardize_observations": False,
    "network.remove_background": False,
    "network.view_radius": 0,
    "network.value_mean": "transformed",
    "network.bins": 601,
    "network.max_return": 58_705.58,  # h of it is 300, so the bins lie 1 apart.
    "search.q_range": "tree",
    "search.min_q_range": 0,
    "search.dirichlet_fraction": 0.25,
    "search.temperature": 1,
    "search.temperature_schedule": ((0.5, 0.5), (0.75, 0.25)),
    "targets.unroll": 5,
    "targets.td_lambda": 1,
    "targets.bootstrap": "search",
    "replay.priority_exponent": 1,
    "replay.importance_exponent": 1,
    "optimizer.name": "sgd",
    "optimizer.learning_rate": 0.05,
    "optimizer.schedule": "exponential",
    "optimizer.max_gradient_norm": None,
    "loss.turn": 0,
    "loss.consistency": 0,
    "loss.observation": 0,
    "loss.entropy": 0,
}

paper_muzero = muzero

register("paper_muzero", paper_muzero, defaults=DEFAULTS)
