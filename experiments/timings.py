"""Times every command, cold and warm, at a usual size and at ten times that, as a table.

    python experiments/timings.py [NAME ...]

Each time is a whole process's: with an empty compilation cache, and then with what that left in it.
`play` ends after the agent's first move, and `explore` after the page's first search.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

POSITIONS = Path(__file__).parent.resolve() / "positions/tic_tac_toe.txt"
SMALL, LARGE = "pretrained:tic_tac_toe-muzero", "pretrained:connect_four-muzero"
COMMANDS = {
    "--help": lambda n: "--help",
    "list": lambda n: "list",
    "train": lambda n: (
        f"train cartpole num_envs={8 * n} replay.batch_size={64 * n} env_steps={16_000 * n}"
    ),
    "resume": lambda n: f"resume seed0 env_steps={16_000 + 2000 * n}",
    "eval": lambda n: f"eval seed0 --episodes {32 * n}",
    "eval --positions": lambda n: f"eval {SMALL} --positions positions{n}.txt",
    "eval --video": lambda n: f"eval seed0 --video game.mp4 --simulations {8 * n}",
    "arena": lambda n: f"arena {SMALL} uct@100 --games {100 * n}",
    "compare": lambda n: (
        f"compare tic_tac_toe --algorithms muzero,alphazero --seeds 1 --games {10 * n} "
        f"env_steps={2000 * n} evaluation.count=1"
    ),
    "play": lambda n: f"play {LARGE} --second --simulations {200 * n}",
    "explore": lambda n: f"explore {SMALL} --no-browser",
    "plot": lambda n: "plot " + " ".join(f"seed{i}" for i in range(n)),
    "check": lambda n: f"check Acrobot-v1 --steps {2000 * n}",
    "diagnose": lambda n: f"diagnose seed0 --steps {2000 * n}",
    "targets": lambda n: f"targets --rewards {','.join('1' * 100 * n)} --bootstrap 1",
    "targets DIR": lambda n: f"targets seed0 --imagined --n {10 * n}",
    "bench": lambda n: f"bench --shape {16 * n},32,9,64 --rule puct --priors flat --seconds 0.2",
}


def make_inputs(folder):
    """Ten CartPole runs, which are copies under other seeds, and two files of positions."""
    first = folder / "seed0"
    train = [sys.executable, "-m", "muzero", "train", "cartpole", "--out", first]
    subprocess.run(train, check=True, capture_output=True)
    for seed in range(1, 10):
        config = shutil.copytree(first, folder / f"seed{seed}") / "config.yaml"
        config.write_text(config.read_text().replace("seed: 0", f"seed: {seed}"))
    for n in (1, 10):
        (folder / f"positions{n}.txt").write_text(POSITIONS.read_text() * n)


def ask_the_explorer(process, simulations):
    (url,) = (word for word in process.stdout.readline().split() if word.startswith("http"))
    question = json.dumps({"game": "tic_tac_toe", "budget": simulations, "done": simulations})
    headers = {"Content-Type": "application/json"}
    urllib.request.urlopen(urllib.request.Request(f"{url}search", question.encode(), headers))
    process.terminate()


def seconds(name, n, inputs, cache):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(inputs, folder, dirs_exist_ok=True)
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "muzero", *COMMANDS[name](n).split()],
            cwd=folder,
            env=os.environ | {"JAX_COMPILATION_CACHE_DIR": cache},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        if name == "explore":
            ask_the_explorer(process, 100 * n)
        output, _ = process.communicate()
        assert process.returncode == 0 or name == "explore", output
        return time.perf_counter() - start


if __name__ == "__main__":
    print("| Command | Cold | Warm | 10x, cold | 10x, warm |\n" + "|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as inputs:
        make_inputs(Path(inputs))
        for name in sys.argv[1:] or COMMANDS:
            times = []
            for n in (1, 10):
                with tempfile.TemporaryDirectory() as cache:
                    times += [seconds(name, n, inputs, cache) for _ in range(2)]
            cells = " | ".join(f"{t:.2f}" if t < 1 else f"{t:.1f}" for t in times)
            print(f"| `{name}` | {cells} |", flush=True)
