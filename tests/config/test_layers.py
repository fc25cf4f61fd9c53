"""What runs is what was asked for: names, typed numbers, and limits that fit the rewards."""

import warnings

import jax
import pytest
from tiny import TINY

import muzero
from muzero import make_config
from muzero.training.preparation import prepare
from muzero_envs.base import EnvSpec
from muzero_envs.spaces import Space

SMALL = {"num_envs": 2, "replay.capacity": 2000, "replay.batch_size": 2, "network.width": 8}


def trainer_for(target, *overrides):
    with prepare(make_config(target, *overrides), (), None, None) as (trainer, _):
        return trainer


def warnings_of(target, *overrides):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        trainer_for(target, *overrides)
    return [str(found.message) for found in caught if "no effect" in str(found.message)]


@pytest.mark.parametrize(
    ("target", "algorithm"),
    [("2048", "muzero"), ("backgammon", "alphazero"), ("Pendulum-v1", "sampled_muzero")],
)
def test_an_algorithms_name_decides_its_search(target, algorithm):
    trainer = trainer_for(target, SMALL, {"algorithm": algorithm})
    assert trainer.config.search.rule == "auto"
    assert trainer.algorithm.planner.settings.rule == "puct"


def test_naming_an_algorithm_undoes_a_files_rule_but_not_one_typed_with_it():
    file = {"algorithm": "stochastic_muzero", "search.rule": "gumbel"}
    assert make_config(file).search.rule == "gumbel"
    assert make_config(file, "algorithm=muzero").search.rule == "auto"
    assert make_config(file, ["search.rule=ucb1", "algorithm=muzero"]).search.rule == "ucb1"


@pytest.mark.parametrize(
    ("target", "setting", "reason"),
    [
        ("cartpole", "search.c_init=50.0", "rule is gumbel"),
        ("cartpole", "search.temperature=0.0", "rule is gumbel"),
        ("cartpole algorithm=muzero", "search.gumbel_scale=3.0", "rule is puct"),
        ("cartpole", "search.samples=4", "lists its actions"),
        ("cartpole", "network.codes=4", "learns no chance codes"),
        ("cartpole", "network.channels=4", "the torso is mlp"),
        ("cartpole", "loss.chance=2.0", "no such loss term"),
        ("cartpole", "replay.importance_exponent=0.0", "replay is uniform"),
        ("cartpole", "augmentation.shift=2", "not one image"),
        ("cartpole", "atari.frame_skip=2", "not an ALE id"),
        ("tic_tac_toe algorithm=alphazero", "targets.unroll=2", "imagines nothing"),
    ],
)
def test_a_typed_setting_with_no_effect_is_reported(target, setting, reason):
    name, *overrides = target.split()
    (message,) = warnings_of(name, [*overrides, setting])
    assert message.startswith(f"{setting} has no effect") and reason in message


def test_a_file_is_reported_too_but_not_a_preset_a_default_or_a_setting_in_use():
    assert len(warnings_of({"env": "CartPole-v1", "search.c_init": 3, "search.c_base": 19652})) == 1
    assert not warnings_of(
        "cartpole", ["algorithm=efficientzero", "search.c_init=3", "loss.chance=0"]
    )


def test_an_agent_reports_a_search_setting_with_no_effect(cartpole_run):
    with pytest.warns(UserWarning, match="search.c_init=50.0 has no effect"):
        agent = cartpole_run.agent.with_search(c_init=50)
    with warnings.catch_warnings(action="error"):
        agent.with_simulations(3)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
def test_the_hardware_does_not_decide_the_halving(backend, monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    trainer = trainer_for("tic_tac_toe", SMALL, "search.halving=auto")
    assert (
        trainer.config.search.halving == trainer.algorithm.planner.settings.halving == "sequential"
    )


@pytest.mark.parametrize(("actions", "halving"), [(2, "sequential"), (18, "rounds")])
def test_an_older_run_keeps_the_halving_and_the_mean_that_it_had(actions, halving):
    from muzero.config.stored import stored_config

    config = stored_config({"search.halving": "auto"}, EnvSpec(Space("array", (4,)), actions))
    assert (config.search.halving, config.network.value_mean) == (halving, "transformed")
    assert make_config(config, "search.backend=mctx").search.halving == "sequential"


def test_the_run_folder_names_its_halving(cartpole_run):
    assert "halving: sequential" in (cartpole_run.path / "config.yaml").read_text()


def test_a_leading_zero_is_not_octal(tmp_path):
    assert [make_config({}, f"seed={text}").seed for text in ("010", "008", "+07")] == [10, 8, 7]
    (tmp_path / "a.yaml").write_text("search:\n  simulations: 050\n")
    assert make_config(tmp_path / "a.yaml").search.simulations == 50
    with pytest.raises(muzero.InputError, match="env_steps='1:30'"):
        make_config({}, "env_steps=1:30")


@pytest.mark.parametrize(
    "text",
    [
        "seed: !!int x",
        "seed: !!bool x",
        "a: " + "{a: " * 200 + "1" + "}" * 200,
        "a: " + "[" * 5000 + "]" * 5000,
        "a: &a {b: *a}",
        "a0: &a0 {x: 1}\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
    ],
    ids=["int", "bool", "deep", "deeper", "circle", "aliases"],
)
def test_yaml_that_cannot_be_read_gets_a_message(text, tmp_path):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(muzero.InputError, match="Cannot read"):
        make_config(tmp_path / "a.yaml")


@pytest.mark.parametrize(
    "preset", ["cartpole", "tic_tac_toe", "2048", "atari100k", "minatar_freeway"]
)
@pytest.mark.parametrize("env", [None, "Acrobot-v1"])
def test_a_presets_limits_on_rewards_do_not_follow_it_to_another_environment(preset, env):
    for config in (
        make_config(preset, {"env": env}),
        make_config(make_config(preset), {"env": env}),
    ):
        assert (config.network.max_return, config.reward_clip) == (None, None)
        assert config.network.bins == 101


def test_limits_stay_within_a_family_and_where_the_user_set_them():
    assert make_config("atari100k", "env=ALE/Boxing-v5").reward_clip == 1
    assert make_config("tic_tac_toe", "env=hex").network.max_return == 1
    assert make_config("2048", "env=hex").network.max_return == 1
    assert make_config(TINY, {"env": "CartPole-v1"}, {"env": None}).network.max_return == 500
    typed = make_config("2048", "reward_clip=8")
    assert make_config(typed, {"env": None}).reward_clip == 8


@pytest.mark.parametrize("change", ["reward_clip=null", "reward_clip=100", "discount=0.999"])
def test_bins_follow_the_rewards_once_returns_can_outgrow_the_presets(change):
    assert make_config("atari_small", change).network.max_return is None
    assert make_config("atari_small", "discount=0.9").network.max_return == 50


@pytest.mark.parametrize("command", ["atari100k discount=0.99", "backgammon env=minatar-breakout"])
def test_a_dropped_limit_stays_dropped(command):
    config = make_config(command.split()[0], command.split()[1:])
    assert config.network.max_return is None and make_config(config) == config


def test_a_presets_limit_gives_way_to_its_algorithms_own():
    assert make_config("paper", "env=Acrobot-v1").network.bins == 601


def test_the_users_own_values_outlast_naming_an_algorithm():
    typed = make_config("cartpole", "replay.reanalyse=0.2")
    assert make_config(typed, "algorithm=efficientzero").replay.reanalyse == 0.2
    file = {"algorithm": "efficientzero", "loss.consistency": 7, "targets.value_prefix": True}
    config = make_config(file, "algorithm=muzero")
    assert (config.loss.consistency, config.targets.value_prefix) == (7, False)


def test_a_runs_own_config_serves_as_a_preset(tic_tac_toe_run):
    assert not warnings_of(tic_tac_toe_run.path / "config.yaml")
    assert (
        make_config(tic_tac_toe_run.path / "config.yaml", {"env": None}).network.max_return is None
    )


def test_noise_for_training_is_reported_when_it_is_set_for_play(cartpole_run):
    with pytest.warns(UserWarning, match="gumbel_scale has no effect on play"):
        cartpole_run.agent.with_search("gumbel_scale=3")
