"""Trains a preset, or goes on with its run in the folder, and scores it as train_preset.py does.

    python experiments/resumed_score.py DIR PRESET [key=value ...]

SIGTERM saves the run, so a long one can be made in pieces.
"""

import argparse
import contextlib
import io
import json
import sys
from pathlib import Path

from records import record
from train_preset import EVALUATION_SEED, SCORING

import muzero
import muzero.cli

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs, each under its preset's name")
    parser.add_argument("preset")
    parser.add_argument("overrides", nargs="*")
    arguments = parser.parse_args()
    preset, out = arguments.preset, arguments.folder / arguments.preset
    try:
        if (out / "run.json").exists():
            run = muzero.resume(out, progress=False)
        else:
            run = muzero.train(preset, arguments.overrides, out=out, progress=False)
    except KeyboardInterrupt as stopped:
        sys.exit(str(stopped))

    scoring = SCORING.get(preset, ["--episodes", 100, "--seed", EVALUATION_SEED])
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if status := muzero.cli.main(["eval", str(out), *map(str, scoring), "--json"]):
            sys.exit(status)
    training = {name: run.summary[name] for name in ("env_steps", "seconds", "hardware")}
    scores = json.loads(printed.getvalue())
    record(preset=preset, overrides=arguments.overrides, training=training, scores=scores)
