"""Trains a preset through the command line, once for each seed, and scores each final agent.

    python experiments/train_preset.py cartpole --seeds 0-9 [key=value ...]

Times are whole-process. The first seed starts with an empty compilation cache, and the rest reuse
it. Each run adds a line to the file given by --results.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
EVALUATION_SEED = 12345
SCORING = {
    "tic_tac_toe": ["--positions", HERE / "positions/tic_tac_toe.txt", "--simulations", "32"],
    "connect_four": ["--positions", HERE / "positions/connect_four.txt", "--simulations", "200"],
}


def muzero(*arguments: object, cache: str) -> str:
    command = [sys.executable, "-m", "muzero", *map(str, arguments)]
    environment = os.environ | {"JAX_COMPILATION_CACHE_DIR": cache}
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("preset")
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--seeds", default="0-0", metavar="FIRST-LAST")
    parser.add_argument("--results", type=Path, default=HERE / "results/training.jsonl")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="for the run folders")
    arguments = parser.parse_intermixed_args()
    first, last = map(int, arguments.seeds.split("-"))

    with tempfile.TemporaryDirectory() as scratch:
        cache = f"{scratch}/cache"
        for seed in range(first, last + 1):
            out = (arguments.keep or Path(scratch)) / f"seed{seed}"
            started = time.perf_counter()
            muzero(
                "train",
                arguments.preset,
                *arguments.overrides,
                "--seed",
                seed,
                "--out",
                out,
                cache=cache,
            )
            seconds = time.perf_counter() - started
            scoring = SCORING.get(arguments.preset, ["--episodes", 100, "--seed", EVALUATION_SEED])
            if arguments.preset in SCORING:  # Also when it was trained on another library's game.
                scoring = [*scoring, "--env", arguments.preset]
            summary = json.loads((out / "summary.json").read_text())
            result = {
                "preset": arguments.preset,
                "overrides": arguments.overrides,
                "seed": seed,
                "cache": "cold" if seed == first else "warm",
                "seconds": round(seconds, 1),
                "env_steps": summary["env_steps"],
                **json.loads(muzero("eval", out, *scoring, "--json", cache=cache)),
                "jax": summary["versions"]["jax"],
                "hardware": summary["hardware"],
            }
            print(json.dumps(result), flush=True)
            with arguments.results.open("a") as file:
                print(json.dumps(result), file=file)


if __name__ == "__main__":
    main()
