import pytest

import muzero_configs
from muzero.config import Config, make_config
from muzero.config.files import to_yaml
from muzero_envs.errors import InputError

CLEAN = (
    "env: CartPole-v1\nalgorithm: muzero\nenv_steps: 100000\noptimizer:\n  learning_rate: 0.001\n"
)


def from_file(tmp_path, contents, *overrides):
    path = tmp_path / "settings.yaml"
    path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return make_config(str(path), *overrides)


@pytest.mark.parametrize("name", muzero_configs.presets())
def test_presets_are_valid_and_survive_being_saved(name, tmp_path):
    config = make_config(name)
    assert from_file(tmp_path, to_yaml(config)) == config == make_config(config)


@pytest.mark.parametrize(
    "contents",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("0.001", "1e-3").replace("100000", "1e5"),
        CLEAN.replace("100000", "100_000"),
        CLEAN.replace("algorithm: muzero", "Algorithm: MuZero"),
        CLEAN.replace("optimizer:\n  ", "search:\n#  simulations: 3\noptimizer."),
    ],
)
def test_files_as_people_save_them_read_like_clean_ones(tmp_path, contents):
    config = from_file(tmp_path, contents)
    assert config == from_file(tmp_path, CLEAN)
    assert (config.env_steps, config.optimizer.learning_rate) == (100_000, 0.001)


def test_efficientzeros_parts_come_with_its_name_and_each_can_be_switched():
    config = make_config("minatar_breakout", "algorithm=EfficientZero", "augmentation.shift=0")
    assert config.targets.value_prefix and config.replay.reanalyse and config.loss.consistency == 2
    assert (config.augmentation.shift, config.augmentation.intensity) == (0, 0.05)
    assert make_config("cartpole", "algorithm=efficientzero").loss.consistency == 2
    assert make_config({"algorithm": "efficientzero", "loss.value": 3}).loss.value == 3
    assert not make_config("atari100k", "algorithm=muzero").targets.value_prefix
    assert make_config("atari100k", "algorithm=gumbel_efficientzero").replay.reanalyse == 0.99


def test_the_minatar_presets_differ_only_in_the_game():
    names = [name for name in muzero_configs.presets() if name.startswith("minatar")]
    assert (
        len(names) == 5
        and len({make_config(name).model_copy(update={"env": ""}) for name in names}) == 1
    )


def test_later_layers_win():
    assert make_config("connect_four").discount == 1  # The default for board games.
    assert (
        make_config(
            "cartpole", ["search.simulations=3"], {"search": {"simulations": 5}}
        ).search.simulations
        == 5
    )
    assert make_config("cartpole", "env=2048").env == "2048"


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (
            "search.simulation=3",
            "Unknown key 'search.simulation'. The nearest is 'search.simulations'",
        ),
        ("simulations=3", "nearest is 'search.simulations'"),
        ("search=3", "nearest is 'search."),
        ("env_steps=many", "env_steps='many': expected a valid integer"),
        ("env_steps=2.5", "valid integer"),
        ("env_steps=true", "expected a number"),
        ("discount=1.5", "less than or equal to 1"),
        ("discount=.nan", "finite"),
        ("num_envs=1e9", "less than or equal to 1048576"),
        ("search.backend=mcts", "'native' or 'mctx'"),
        ("env_steps", "Write key=value"),
        ("env_steps=[1", "Cannot read the value"),
    ],
)
def test_bad_overrides(override, message):
    with pytest.raises(InputError, match=message):
        make_config("cartpole", [override])


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("env_steps: 1\nenv_steps: 2\n", "duplicate key"),
        ("search.simulations: 1\nsearch: {simulations: 2}\n", "set twice"),
        ("search:\n\tsimulations: 1\n", "line 2"),
        ("- 1\n", "not a list"),
        ("search: {backend: mctx, q_range: tree}\n", "mctx has no q_range=tree"),
        ("env: !!python/object/apply:os.getcwd []\n", "Cannot read"),
        ("env: this:Env-v0\n", "would import a module"),
        ("seed: ${oc.env:HOME}\n", r"seed='\$\{oc.env:HOME\}'"),
        ("#" * 2**21, "larger than 1 MiB"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_files(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        from_file(tmp_path, contents)


def test_a_module_may_be_named_on_the_command_line(tmp_path):
    assert from_file(tmp_path, "env: own:Env-v0\n", "env=own:Env-v0").env == "own:Env-v0"


def test_a_games_defaults_apply_to_a_config_object_and_survive_a_factory():
    assert make_config(Config(env="shogi")) == make_config("shogi")
    assert make_config("tic_tac_toe", {"env": None}).discount == 1
