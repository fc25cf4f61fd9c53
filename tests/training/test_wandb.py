"""What Weights & Biases ends up with. A fake keeps its server's rule that steps only rise."""

import contextlib
import shutil
import sys
import types

import pytest

import muzero
from muzero.runs.run_folder import read_metrics


@pytest.fixture
def histories(monkeypatch):
    """The rows of each W&B run, in the order in which the runs began."""
    by_id = {}

    class Run(contextlib.nullcontext):
        def __init__(self, id, **_):
            super().__init__()
            self.rows = by_id.setdefault(id, [])

        def log(self, row, step, **_):
            if not self.rows or step > self.rows[-1]["env_steps"]:
                self.rows.append(row)

    monkeypatch.setitem(sys.modules, "wandb", types.SimpleNamespace(init=Run, Error=OSError))
    return by_id.values()


def test_wandb_has_the_folders_rows_after_a_stop_and_after_a_kill(
    histories, cartpole_run, tmp_path
):
    run, killed = shutil.copytree(cartpole_run.path, tmp_path / "run"), tmp_path / "killed"
    options = dict(progress=False, wandb="tests")
    muzero.resume(run, "env_steps=432", **options)
    # The copy is made after the last row was sent, and before that step's checkpoint.
    copy = dict(on_evaluation=lambda *_: shutil.copytree(run, killed))
    muzero.resume(run, "env_steps=464", **options, **copy)
    continued = list(histories)[-1][:]
    muzero.resume(killed, **options)
    assert list(histories)[-1][-1] == read_metrics(killed)[-1]
    assert list(histories) == [continued, read_metrics(killed)] and continued == read_metrics(run)
