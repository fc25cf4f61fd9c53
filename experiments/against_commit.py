"""Times whole commands in an earlier commit's code and in this tree's, in turn, as a table.

    python experiments/against_commit.py 57f143b [NAME ...] [--seed N]

Each starts with an empty compilation cache, and those marked `warm` then run again. Settings that
the two versions' presets differ in are given to both, but for `cartpole`, which runs as it comes.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PACKAGES = {"muzero": "muzero", "muzero_envs": "envs/muzero_envs", "muzero_configs": "configs"}
BINS = "network.bins=161 network.max_return=null"
COMMANDS = {
    "minatar_breakout": "train minatar_breakout env_steps=500000",
    "connect_four": "train connect_four env_steps=220000",
    "pendulum": f"train pendulum env_steps=100000 {BINS}",
    "lunar_lander": (
        f"train lunar_lander env_steps=110000 {BINS} discount=0.99 "
        "optimizer.final_rate_fraction=0.01"
    ),
    "cartpole": "train cartpole",
    "compare": (
        "compare tic_tac_toe --algorithms muzero,alphazero --seeds 1 --games 10 env_steps=2000 "
        "evaluation.count=1"
    ),
}
ALSO_WARM = ("cartpole", "compare")


def importable(tree, folder):
    """Makes `folder` hold the tree's packages under the names that they are installed by."""
    folder.mkdir()
    for name, source in PACKAGES.items():
        (folder / name).symlink_to(tree / source)
    return folder


def timed(command, packages, cache):
    """The seconds that the command takes, and its final score if it trains one agent."""
    environment = os.environ | {"PYTHONPATH": str(packages), "JAX_COMPILATION_CACHE_DIR": cache}
    with tempfile.TemporaryDirectory() as folder:
        arguments = [sys.executable, "-m", "muzero", *command.split(), "--out", "run"]
        start = time.perf_counter()
        subprocess.run(arguments, cwd=folder, env=environment, check=True, capture_output=True)
        seconds, summary = time.perf_counter() - start, Path(folder, "run/summary.json")
        results = json.loads(summary.read_text()) if summary.exists() else {}
    return seconds, f"{results['eval_return']:.4g}" if "eval_return" in results else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commit")
    parser.add_argument("names", nargs="*", help="of COMMANDS, or a whole command in quotes")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_intermixed_args()
    print("| Command | Cache | Then, s | Now, s | Ratio | Score then | Now |\n" + "|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        archive = subprocess.check_output(["git", "archive", arguments.commit], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=scratch, check=True)
        versions = importable(scratch, scratch / "then"), importable(ROOT, scratch / "now")
        for number, name in enumerate(arguments.names or COMMANDS):
            command = f"{COMMANDS.get(name, name)} seed={arguments.seed}"
            for cache in ("cold", "warm") if name in ALSO_WARM else ("cold",):
                (then, old_score), (now, score) = (
                    timed(command, packages, f"{packages}-cache{number}") for packages in versions
                )
                cells = name, cache, f"{then:.1f}", f"{now:.1f}", f"{then / now:.2f}x"
                print("|", " | ".join([*cells, old_score, score]), "|", flush=True)
