"""Kills one run again and again with SIGKILL, and compares its end with an unbroken run's.

python experiments/kills.py tic_tac_toe [key=value ...]

The first kill comes before any checkpoint, and every third waits for a save to be under way. With
--kills 0 it compares two unbroken runs, which also suits a host environment.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import chex

from muzero.runs.archives import read_archive
from muzero.runs.checkpoints import is_whole, stored_checkpoints
from muzero.runs.run_folder import CONFIG, METRICS, read_metrics


def start(*arguments):
    command = [sys.executable, "-m", "muzero", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_until(condition, process):
    while not condition():
        assert process.poll() is None, "The run ended before its kill."
        time.sleep(0.002)


def kill_at_row(process, run, row, in_a_save):
    """Returns whether the kill left a save unfinished."""
    metrics, started = run / METRICS, time.time()

    def has_logged():
        is_new = metrics.exists() and metrics.stat().st_mtime > started
        return is_new and metrics.read_bytes().count(b"\n") >= row

    def is_saving():
        return any(not is_whole(folder) for folder in run.glob("checkpoints/*"))

    wait_until(has_logged if row else (run / CONFIG).exists, process)
    if in_a_save:
        wait_until(is_saving, process)
    else:
        time.sleep(random.uniform(0, 0.2))
    process.kill()
    process.wait()
    return is_saving()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", nargs="+")
    parser.add_argument("--kills", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        whole, broken = Path(scratch, "whole"), Path(scratch, "broken")
        assert start("train", *arguments.target, "--out", whole).wait() == 0
        rows = range(1, int(0.9 * len(read_metrics(whole))))
        moments = [0, *sorted(random.sample(rows, max(arguments.kills - 1, 0)))]
        process = start("train", *arguments.target, "--out", broken)
        for number, row in enumerate(moments[: arguments.kills], start=1):
            in_a_save = kill_at_row(process, broken, row, number % 3 == 0)
            print(f"Kill {number}: after row {row}{', in a save' * in_a_save}", flush=True)
            process = start("resume", broken)
        assert process.wait() == 0

        for file in stored_checkpoints(whole)[-1].glob("*.npz"):
            twin = stored_checkpoints(broken)[-1] / file.name
            chex.assert_trees_all_equal(read_archive(twin), read_archive(file), strict=True)
        logs = [[row | {"seconds": 0} for row in read_metrics(run)] for run in (whole, broken)]
        assert logs[0] == logs[1]
        print("Weights, optimiser, replay and metrics are identical.")


if __name__ == "__main__":
    main()
