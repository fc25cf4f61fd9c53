"""A few updates of every preset, with its own network, and of every board game that has none.

python experiments/shortened_runs.py [NAME ...]
"""

import sys
import tempfile

import muzero
import muzero_configs
from muzero_envs.catalogue import BOARD_GAMES, CHANCE_GAMES

SHORTENED = {
    "env_steps": 48,
    "num_envs": 2,
    "max_episode_steps": 8,
    "search": {"simulations": 4},
    "targets": {"n": 4},
    "replay": {"capacity": 128, "batch_size": 4, "ratio": 0.5, "warmup_steps": 0},
    "evaluation": {"count": 1, "episodes": 2},
}

if __name__ == "__main__":
    for target in sys.argv[1:] or dict.fromkeys([*muzero_configs.presets(), *BOARD_GAMES]):
        config = muzero.make_config(target)
        has_rules = config.env in BOARD_GAMES + CHANCE_GAMES
        for algorithm in (config.algorithm, "gumbel_alphazero")[: 1 + has_rules]:
            with tempfile.TemporaryDirectory() as out:
                settings = SHORTENED | {"algorithm": algorithm}
                summary = muzero.train(target, settings, out=out, progress=False).summary
            assert summary["updates"] > 0
            print(
                f"{target}, {algorithm}: {summary['updates']} updates, {summary['seconds']:.0f} s",
                flush=True,
            )
