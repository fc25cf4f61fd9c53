"""An algorithm of the user's own, with its own settings and networks, under every command."""

import dataclasses
import json
import sys
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
import optax
import pytest
from tiny import TINY, TINY_ARGUMENTS, traced_programs

import muzero
from muzero.config import registry
from muzero.training.preparation import prepare
from muzero_envs.probes import TakeAway

MODULE = """
import dataclasses
import flax.linen as nn
import jax
import muzero

@dataclasses.dataclass
class Settings:
    c: float = 1.0
    sizes: tuple[int, ...] = (8,)

def build(config, spec, simulator):
    def plan(key, root, context):
        policy = jax.nn.softmax(config.own_idea.c * root.prior_logits, where=context.legal)
        return muzero.Plan(policy.argmax(-1), policy, root.value)

    layers = [lambda x: x.reshape(len(x), -1), *map(nn.Dense, config.own_idea.sizes)]
    algorithm = muzero.algorithms.muzero(config, spec)
    algorithm = algorithm.with_networks(muzero.OwnNetworks(nn.Sequential(layers)))
    return dataclasses.replace(algorithm, planner=plan, metrics={"c": lambda *_: config.own_idea.c})

muzero.register("own_idea", build, settings=Settings, defaults={"loss.turn": 3})
"""


@pytest.fixture(autouse=True)
def clean_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registrations", dict(registry.registered()))
    monkeypatch.setattr(sys, "path", list(sys.path))


def forget():
    sys.modules.pop("own_idea", None)
    registry.registered().pop("own_idea", None)


def test_it_trains_resumes_evaluates_plays_and_is_plotted(muzero_main, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "own_idea.py").write_text(MODULE)
    forget()
    settings = [*TINY_ARGUMENTS, "algorithm=own_idea", "own_idea.c=1.5", "own_idea.sizes=[4, 6]"]
    muzero_main("train", "tic_tac_toe", *settings, "--out", "run", "--import", "own_idea")
    agent = muzero.load("run")
    assert (agent.config.own_idea.c, agent.config.own_idea.sizes) == (1.5, (4, 6))
    assert agent.config.loss.turn == 3 and agent.with_search(c=2).config.own_idea.c == 2
    assert agent.initial_inference(np.zeros((1, 3, 3, 2))).latent.shape == (1, 6)

    forget()
    for command in (["eval", "run"], ["resume", "run"], ["train", "run/config.yaml"]):
        assert "--import MODULE" in muzero_main(*command, status=2).err
    muzero_main("plot", "run", "--metrics", "c", "--out", "c.png")
    assert "own_idea" not in sys.modules

    muzero_main("resume", "run", "env_steps=440", "--import", "own_idea.py")
    assert json.loads((tmp_path / "run/metrics.jsonl").read_text().splitlines()[-1])["c"] == 1.5
    assert "mean_return" in muzero_main("eval", "run", "--episodes", 4, "--json").out
    assert "random" in muzero_main("arena", "run", "random", "--games", 4).out
    assert "own_idea.sizes" in muzero_main("list", "algorithms").out


def test_it_is_compared_with_ours_on_one_command_line(muzero_main, tmp_path, monkeypatch):
    monkeypatch.setattr("muzero.comparison.compare.BUDGETS", (4,))
    (tmp_path / "own_idea.py").write_text(MODULE)
    forget()
    options = ["--algorithms", "gumbel_muzero,own_idea", "--seeds", 1, "--games", 4]
    options += ["--out", tmp_path / "both", "--import", tmp_path / "own_idea.py"]
    muzero_main("compare", "CartPole-v1", *TINY_ARGUMENTS, "own_idea.c=2", *options)
    configs = json.loads((tmp_path / "both/results.json").read_text())["configs"]
    assert configs["own_idea"]["own_idea"]["c"] == 2 and "own_idea" not in configs["gumbel_muzero"]
    figure = muzero.plot(sorted((tmp_path / "both").glob("*-seed0")))
    assert len(figure.axes[0].lines) == 2


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent", "no module 'absent'"), ("absent.py", "no file"), ("json.py", "another module")],
)
def test_an_import_that_cannot_be_made_is_explained(
    name, message, muzero_main, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "json.py").touch()
    assert message in muzero_main("list", "--import", name, status=2).err


@dataclasses.dataclass
class Settings:
    c: float = 1.0
    weights: dict[str, float] = dataclasses.field(default_factory=lambda: {"a": 1.0})


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("mine.c=much", "mine.c='much': expected a valid number"),
        ("mine.c=true", "expected a number"),
        ("mine.c=nan", "expected a number"),
        ("mine.d=1", "nearest is 'mine.c'"),
    ],
)
def test_its_settings_are_checked(setting, message):
    muzero.register("mine", muzero.algorithms.muzero, settings=Settings)
    with pytest.raises(muzero.InputError, match=message):
        muzero.make_config({}, ["algorithm=mine", setting])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("MuZero", {}, "built-in"),
        ("my idea", {}, "letters, digits"),
        ("search", {"settings": Settings}, "already has 'search'"),
        ("mine", {"settings": Settings()}, "the class itself"),
    ],
)
def test_a_bad_registration_is_refused(name, options, message):
    with pytest.raises(muzero.InputError, match=message):
        muzero.register(name, muzero.algorithms.muzero, **options)


def traced(**parts):
    """The shapes of a state before and after an iteration of MuZero with other `parts`."""
    muzero.register(
        "mine", lambda *given: dataclasses.replace(muzero.algorithms.muzero(*given), **parts)
    )
    with prepare(TINY, {"algorithm": "mine"}, TakeAway, 0) as (trainer, _):
        return trainer.shapes().learner, traced_programs(trainer)["learn"].out_info[0]


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.polyak_sgd(),
        optax.MultiSteps(optax.adafactor(0.1), 2),
        optax.chain(optax.inject_hyperparams(optax.adam)(0.1), optax.contrib.reduce_on_plateau()),
    ],
)
def test_any_optax_optimiser_fits(optimizer):
    before, after = traced(optimizer=optimizer, planner=lambda key, root, _: greedy(root))
    assert before.weights == after.weights


def greedy(root):
    return muzero.Plan(
        root.prior_logits.argmax(-1), jnp.ones_like(root.prior_logits) / 2, root.value
    )


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"planner": lambda key, root, _: root}, "must return a muzero.Plan"),
        ({"planner": lambda key, root, _: greedy(root)._replace(value=0.0)}, "planner's value"),
        ({"value_target": lambda window: window.rewards[:, 0]}, "each window and step"),
        ({"planner": lambda key, root, _: greedy(root)._replace(action=root.value)}, "an integer"),
        ({"optimizer": optax.adam}, "must be an optax optimiser"),
        ({"metrics": {"eval_return": print}}, "named 'eval_return'"),
    ],
)
def test_a_part_that_breaks_its_contract_is_named(parts, message):
    with pytest.raises(muzero.InputError, match=message):
        traced(**parts)


def test_a_rule_of_ones_own_runs_on_the_engine(cartpole_run):
    class FewestVisits(NamedTuple):
        def below_root(self, edges):
            return lambda edge: -edge.visits

        at_root = below_root

    config, agent = cartpole_run.config, cartpole_run.agent
    algorithm = dataclasses.replace(
        agent.algorithm, planner=muzero.tree_search(config, FewestVisits())
    )
    tree = muzero.Agent(config, agent.spec, agent.weights, algorithm=algorithm).tree(np.zeros(4))
    assert tree.visits[tree.parent == 0].tolist() == [2, 2]


def test_the_temperature_follows_its_schedule():
    config = muzero.make_config({"search.temperature_schedule": [[0.5, 0.5], [0.75, 0.25]]})
    search = muzero.tree_search(config)
    contexts = (muzero.Context(None, None, None, 1.0, done, 1.0) for done in (0, 0.5, 0.74, 1))
    assert [search.planner(context).temperature for context in contexts] == [1, 0.5, 0.5, 0.25]
    with pytest.raises(muzero.InputError, match="rising fraction"):
        muzero.make_config({}, "search.temperature_schedule=[[0.7, 1], [0.2, 1]]")


def test_a_mapping_among_its_settings_survives_being_read_again():
    muzero.register("mine", muzero.algorithms.muzero, settings=Settings)
    config = muzero.make_config({}, ["algorithm=mine", "mine.weights.b=2"])
    assert muzero.make_config(config).mine.weights == {"b": 2}


@pytest.mark.parametrize(
    "change",
    [
        {"action": jnp.array([0, 0, 0, 2])},
        {"policy": jnp.ones((4, 2))},
        {"value": jnp.full(4, jnp.nan)},
    ],
)
def test_an_unsound_plan_stops_play(change, cartpole_run):
    agent = cartpole_run.agent
    algorithm = dataclasses.replace(
        agent.algorithm, planner=lambda key, root, _: greedy(root)._replace(**change)
    )
    with pytest.raises(muzero.InputError, match="The planner gave"):
        muzero.Agent(agent.config, agent.spec, agent.weights, algorithm=algorithm).act_batch(
            np.zeros((4, 4))
        )


def test_an_illegal_action_stops_training_and_keys_of_replaced_parts_are_reported(tmp_path):
    def build(*given):
        def plan(key, root, context):
            return greedy(root)._replace(action=jnp.ones(len(root.value), int))

        return dataclasses.replace(
            muzero.algorithms.muzero(*given), planner=plan, optimizer=optax.sgd(0.1)
        )

    muzero.register("mine", build)
    settings = [
        "algorithm=mine",
        "optimizer.learning_rate=0.1",
        "search.c_init=3",
        "opening_moves=0",
    ]
    with (
        pytest.warns(UserWarning, match="learning_rate=0.1 has no effect: .* own optimiser"),
        pytest.warns(UserWarning, match="c_init=3.0 has no effect: .* own planner"),
        pytest.raises(muzero.TrainingError, match="The planner gave an illegal action.* step 13"),
    ):
        muzero.train(TINY, settings, env=TakeAway, out=tmp_path, progress=False)


def test_dropping_a_loss_term_that_is_not_there_is_refused(cartpole_run):
    algorithm = cartpole_run.agent.algorithm
    assert "consistency" not in [
        term.name for term in algorithm.with_losses(consistency=None).losses
    ]
    with pytest.raises(muzero.InputError, match="nearest is 'consistency'"):
        algorithm.with_losses(consistancy=None)
