import runpy
from pathlib import Path

import chex
import flax.linen as nn
import pytest
from tiny import TINY

import muzero

TUTORIAL = Path(__file__).parents[2] / "docs/examples/own_networks.py"


def test_the_tutorial_learns_its_own_loss_and_loads_again(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(TUTORIAL))
    run = names["run"]
    angle = [row["loss/angle"] for row in run.metrics if "loss/angle" in row]
    assert angle[-1] < angle[0] / 5 and run.summary["eval_return"] > 50
    assert "GRUCell_0" in run.agent.params["params"]["dynamics"]
    chex.assert_trees_all_equal(names["agent"].params, run.agent.params)
    with pytest.raises(muzero.InputError, match="own representation and dynamics and auxiliary"):
        muzero.load(run.path)
    changed = muzero.OwnNetworks(nn.Dense(64), names["GatedDynamics"](), auxiliary=nn.Dense(1))
    with pytest.raises(muzero.InputError, match="is whole, but does not fit") as refusal:
        muzero.load(run.path, networks=changed)
    assert "remove" not in str(refusal.value)


class Shrinks(nn.Module):
    def __call__(self, latent, action):
        return latent[:, :3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(networks=muzero.OwnNetworks(dynamics=Shrinks())), "keep a latent state's shape"),
        (dict(networks=muzero.OwnNetworks(prediction=nn.BatchNorm(False))), "batch_stats"),
        (
            dict(loss_terms=[muzero.LossTerm("value", 1, print)]),
            "Two loss terms or metrics are named",
        ),
        (dict(loss_terms=[print]), "list of muzero.LossTerm"),
        (dict(loss_terms=[muzero.LossTerm("x", 1, lambda *_: 0.0)]), "each window and step"),
    ],
)
def test_parts_that_cannot_work_are_explained_and_leave_no_run(options, message, tmp_path):
    with pytest.raises(muzero.InputError, match=message):
        muzero.train("CartPole-v1", TINY, out=tmp_path, progress=False, **options)
    assert not list(tmp_path.iterdir())
