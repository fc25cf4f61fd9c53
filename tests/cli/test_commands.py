import json
import shutil
import subprocess
import sys

import pytest

from muzero.config.files import to_yaml


def table(output):
    """The numbers in each row that `muzero targets` prints."""
    rows = [
        line.replace("x", " ").replace("=", " ").replace("|", " ").split()
        for line in output.splitlines()
    ]
    return {
        row[0]: [float(x) for x in row[1:]]
        for row in rows
        if row and row[0].startswith(("r[", "v[", "target"))
    }


def test_train_then_eval(muzero, cartpole_run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own.yaml").write_text(to_yaml(cartpole_run.config))
    (tmp_path / "runs/own-seed3").mkdir(parents=True)
    out, err = muzero("train", "own.yaml", "--seed", 3, "env_steps=2e2")
    assert "after 200 steps" in out and "own-seed3-2" in out
    assert "steps/s" in err and "left" in err
    result = json.loads(muzero("eval", "runs/own-seed3-2", "--episodes", 4, "--json").out)
    assert result["episodes"] == 4 and 8 <= result["min_return"] <= result["mean_return"] <= 500


def test_eval_on_positions(muzero, tic_tac_toe_run, tmp_path):
    # In the first every move is listed. The other two are one position with opposite labels.
    (tmp_path / "positions.txt").write_text("4 01235678\n0124357 6\n0124357 8\n")
    arguments = "--positions", tmp_path / "positions.txt", "--simulations", 6, "--json"
    result = json.loads(muzero("eval", tic_tac_toe_run.path, *arguments).out)
    assert result["mistake_rate"] == pytest.approx(1 / 3) and result["simulations"] == 6


def test_targets_for_typed_numbers(muzero):
    rows = table(
        muzero("targets", "--rewards", "0,0,1", "--bootstrap", 0.8, "--discount", 0.997).out
    )
    assert rows["r[2]"] == [0.994009, 1, 0.994009]
    assert rows["v[3]"] == [0.991027, 0.8, 0.792822]
    assert rows["target"] == [1.786831]


@pytest.mark.parametrize(
    ("arguments", "target"),
    [
        ("--rewards 1,4,2 --bootstrap 16 --players A,B,A,B", -2.5),
        ("--rewards -1,-4,-2 --bootstrap -16", -5.5),
        ("--rewards 20,30 --terminated", 35),
        ("--rewards 10,20,30 --values 100,200,400,80 --n 2 --td-lambda 0.5", 115),
    ],
)
def test_the_printed_terms_add_up_to_the_target(muzero, arguments, target):
    rows = table(muzero("targets", "--discount", 0.5, *arguments.split()).out)
    assert rows.pop("target") == [target] == [sum(product for *_, product in rows.values())]


def test_targets_for_an_episode_beside_the_imagined_sum(muzero, cartpole_run):
    rows = table(muzero("targets", cartpole_run.path, "--imagined", "--step", 2).out)
    assert list(rows) == ["r[2]", "r[3]", "r[4]", "v[5]", "target"]
    assert rows["r[3]"][:4] == [0.997, 1, 0.997, 0.997] and rows["r[3]"][4] != 1
    observed, imagined = rows.pop("target")
    assert observed == pytest.approx(sum(row[2] for row in rows.values()), abs=1e-5)
    assert imagined == pytest.approx(sum(row[5] for row in rows.values()), abs=1e-5)


def test_targets_at_the_end_of_a_game(muzero, tic_tac_toe_run):
    rows = table(muzero("targets", tic_tac_toe_run.path, "--imagined", "--step", -2).out)
    observed, imagined = zip(*[(row[0], row[3]) for row in list(rows.values())[:-1]], strict=True)
    assert observed == (1, -1, 0)
    assert imagined[0] == 1 and -1 < imagined[1] < 0 < imagined[2] < 1  # It predicts the discounts.


def test_bench(muzero):
    out, err = muzero(
        "bench",
        "--shape",
        "2,4,3,8",
        "--priors",
        "flat",
        "--rule",
        "gumbel",
        "--seconds",
        0.01,
        "--json",
    )
    report = json.loads(out)
    (row,) = report["rows"]
    assert row["shape"] == dict(batch=2, simulations=4, actions=3, width=8, model="mlp")
    assert row["speedup"] == pytest.approx(row["mctx"]["seconds"] / row["ours"]["seconds"])
    assert all(value > 0 for engine in ("ours", "mctx", "floor") for value in row[engine].values())
    assert (
        report["summary"][0]["geometric_mean"] == pytest.approx(row["speedup"])
        and "speed-up" in err
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian cartpole", "nearest is 'train'"),
        ("train", "required: TARGET"),
        ("train cartpol", "nearest is 'cartpole'"),
        ("train missing.yaml", "Cannot read missing.yaml"),
        ("train cartpole --sead 1", "nearest is '--seed'"),
        ("train cartpole --seed -1", "from 0 to"),
        ("train cartpole env=Acrobot", "nearest is 'Acrobot-v1'"),
        ("train cartpole serch.simulations=3", "nearest is 'search.simulations'"),
        ("train cartpole algorithm=muzer", "nearest is 'muzero'"),
        ("train Pendulum-v1 algorithm=muzero", "needs Discrete"),
        ("eval nowhere", "not a run folder"),
        ("eval nowhere --episodes 0", "from 1 to"),
        ("train CartPole-v1 algorithm=alphazero", "has no simulator"),
        ("train minatar-breakout algorithm=alphazero", "has no simulator"),
        ("train classic/tictactoe_v3 algorithm=alphazero", "can only be stepped"),
        ("train classic/tictacto_v3", "nearest is 'classic/tictactoe-v3'"),
        ("train classic/leduc_holdem_v4", "hides cards"),
        ("train tic_tac_toe algorithm=uct", "nothing to train"),
        ("train CartPole-v1 replay.symmetries=true", "No symmetries"),
        ("eval utc", "nearest is 'uct'"),
        ("arena random random --env tic_tac_toe --opening-moves 9", "fewer opening moves"),
        ("eval uct", "--env connect_four"),
        ("eval pretrained:connect4", "nearest is 'pretrained:"),
        ("arena random --env tic_tac_toe", "from 2 to"),
        ("arena random random --env CartPole-v1", "two players"),
        ("arena uct@1.5 random --env tic_tac_toe", "simulations after @"),
        ("arena pretrained:tic_tac_toe-muzero random --env connect_four", "trained on"),
        ("compare tic_tac_toe --algorithms muzero,alfazero", "nearest is 'alphazero'"),
        ("compare tic_tac_toe --algorithms muzero,MuZero", "each algorithm once"),
        ("compare cartpole", "has no simulator"),
        ("play random --env CartPole-v1", "two players"),
        ("targets", "Give a run folder"),
        ("targets --rewards 1,x --bootstrap 0", "finite number, got 'X'"),
        ("targets --rewards 1,2", "how the sum ends"),
        ("targets --rewards 1,2 --values 1,2", "each of 3 states"),
        ("targets --rewards 1 --bootstrap 0 --discount 2", "between 0 and 1"),
        ("targets --rewards 1 --bootstrap 0 --imagined", "needs a run folder"),
        ("bench --shape 1,2,3,4,ches", "nearest is 'chess'"),
    ],
)
def test_bad_input_gets_one_short_message_and_writes_nothing(
    muzero, command, message, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    out, err = muzero(*command.split(), status=2)
    assert message in err and len(err.splitlines()) == 1 and not out
    assert not list(tmp_path.iterdir())


def test_another_runs_folder_is_left_alone(muzero, cartpole_run):
    def contents():
        return {path: path.read_bytes() for path in cartpole_run.path.rglob("*") if path.is_file()}

    before = contents()
    assert (
        "already holds a run"
        in muzero("train", "cartpole", "--out", cartpole_run.path, status=2).err
    )
    assert contents() == before


def test_eval_refuses_what_does_not_fit(muzero, cartpole_run, tmp_path):
    assert "trained on" in muzero("eval", cartpole_run.path, "--env", "Acrobot-v1", status=2).err
    assert (
        "needs a board game" in muzero("eval", cartpole_run.path, "--positions", "x", status=2).err
    )
    run = shutil.copytree(cartpole_run.path, tmp_path / "run")
    (run / "config.yaml").write_text(
        to_yaml(cartpole_run.config).replace("CartPole-v1", "this:Env-v0")
    )
    assert "never runs code" in muzero("eval", run, status=2).err
    assert "this" not in sys.modules


def test_a_typed_module_may_be_in_the_working_folder(muzero, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    (tmp_path / "my_cart.py").write_text(
        "import gymnasium as gym\ngym.register('MyCart-v0', gym.spec('CartPole-v1').entry_point)"
    )
    assert "module:MyCart-v0" in muzero("check", "MyCart-v0", status=2).err
    assert str(tmp_path) not in sys.path
    assert "can be trained on" in muzero("check", "my_cart:MyCart-v0", "--steps", 50).out


def test_list_does_not_wait_for_jax():
    code = "import sys; from muzero.cli import main; main(['list']); print('jax' in sys.modules)"
    out = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert "cartpole" in out and "connect_four" in out and out.endswith("False\n")
