"""Harmless habits pass `check_env`, and what it passes can be trained on."""

import contextlib

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from tiny import TINY, traced_programs

import muzero
from muzero.training.preparation import prepare
from muzero_envs.base import EnvSpec, Turn
from muzero_envs.errors import InputError
from muzero_envs.make import make_envs, make_host_envs
from muzero_envs.probes import Coin, EndlessReward
from muzero_envs.pure import random_moves
from muzero_envs.spaces import Space

SHORT = TINY | {"env_steps": 160}


class Walk(gym.Env):
    """Action 1 moves on, and the second such move ends the episode. `habit` alters each step."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(2)

    def __init__(self, habit=lambda place: {}):
        self.habit = habit

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += int(action)
        over = self.place == 2
        usual = {"seen": self.place % 2, "reward": 1.0, "over": over, "cut": False, "info": {}}
        return tuple((usual | self.habit(self.place)).values())


HABITS = {
    "winner": lambda place: {"info": {"winner": 1 if place == 2 else None}},
    "ragged info": lambda place: {"info": {"path": np.zeros(place), 3: {} if place else 0}},
    "no info": lambda place: {"info": None},
    "outside at the end": lambda place: {"seen": place},
    "nothing at the end": lambda place: {"seen": None if place == 2 else place},
    "observation array": lambda place: {"seen": np.array([place % 2], float)},
    "reward array": lambda place: {"reward": np.ones(1)},
    "reward list": lambda place: {"reward": [np.int8(1)]},
    "flag list": lambda place: {"over": [place == 2], "cut": np.zeros((1, 1))},
}


def transitions(factory):
    """Those of random play in four environments, as many as training would record."""
    envs, rng, seen = make_host_envs(factory, 4), np.random.default_rng(0), set()
    turn = envs.reset(0)
    for _ in range(40):
        outcome, following = envs.step(action := rng.integers(2, size=envs.num_envs))
        steps = zip(turn.observation.argmax(-1), action, *outcome[:3], strict=True)
        seen |= {step for step, real in zip(steps, outcome.happened, strict=True) if real}
        turn = following
    return seen


@pytest.mark.parametrize("habit", HABITS)
def test_a_harmless_habit_changes_nothing(habit):
    factory = lambda: Walk(HABITS[habit])  # noqa: E731
    assert transitions(factory) == transitions(Walk)
    assert transitions(lambda: SyncVectorEnv([factory] * 4)) == transitions(Walk)
    assert not [found for found in muzero.check_env(factory, 50) if found.level == "error"]


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_vector_environment_may_end_outside_its_space(mode):
    makers = [lambda: Walk(HABITS["outside at the end"])] * 4
    factory = lambda: VectorWrapper(SyncVectorEnv(makers, autoreset_mode=mode))  # noqa: E731
    assert transitions(factory) == transitions(Walk)


def test_a_truncated_episode_bootstraps_from_the_nearest_observation():
    envs = make_envs(lambda: Walk(lambda at: {"seen": at, "over": False, "cut": at == 2}), 1)
    envs.reset(0)
    envs.step(np.ones(1, int))
    with pytest.warns(UserWarning, match="nearest one inside"):
        assert envs.step(np.ones(1, int))[0].observation.tolist() == [[False, True]]


def test_an_observation_outside_its_space_in_mid_episode_is_refused():
    (finding,) = muzero.check_env(lambda: Walk(lambda place: {"seen": 5}))
    assert finding.level == "error" and "outside the observation space" in finding.message


def test_instances_that_share_their_state_are_noticed():
    class Shared(Walk):
        state = {}
        place = property(lambda self: self.state["at"], lambda self, at: self.state.update(at=at))

    (finding,) = muzero.check_env(Shared, 100)
    assert "share state" in finding.message


def emulator(refuses_at):
    class Emulator(gym.Env):
        """Counts its steps, and refuses to run beside another instance."""

        observation_space, action_space = spaces.Box(0, 99, (1,)), spaces.Discrete(2)
        owner = None

        def __init__(self):
            self.claim("init")

        def claim(self, when):
            if when == refuses_at:
                if Emulator.owner not in (None, self):
                    raise RuntimeError("One emulator in a process.")
                Emulator.owner = self

        def reset(self, *, seed=None, options=None):
            self.claim("reset")
            self.steps = 0
            return np.zeros(1, np.float32), {}

        def step(self, action):
            self.steps += 1
            return np.float32([self.steps]), 1.0, self.steps == 7, False, {}

        def close(self):
            if Emulator.owner is self:
                Emulator.owner = None

    return Emulator


@pytest.mark.parametrize("refuses_at", ["init", "reset"])
def test_an_emulator_with_one_instance_is_shared(refuses_at):
    env = emulator(refuses_at)
    assert muzero.check_env(env, 50) == []
    with contextlib.closing(make_envs(env, 16)) as envs:
        envs.reset(0)
        envs.step(np.zeros(1, int))
        assert muzero.evaluate(muzero.load("random", env=env), env, episodes=3).tolist() == [7] * 3
        outcome, turn = envs.step(np.zeros(1, int))
        assert outcome.truncated[0] and not outcome.happened[0] and turn.observation == 0
    assert env.owner is None


def test_an_emulator_with_one_instance_trains_on_true_episodes(tmp_path):
    env, evaluation = emulator("init"), {"count": 4, "episodes": 2}
    with pytest.warns(UserWarning, match="One emulator in a process.*training uses one"):
        run = muzero.train(env, SHORT | {"evaluation": evaluation}, out=tmp_path, progress=False)
    assert run.summary["eval_return"] == 7 and env.owner is None

    stored = {}
    for file in (tmp_path / "checkpoints/160").glob("environments*.npz"):
        stored |= {
            name.split("/")[-1]: rows for name, rows in np.load(file).items() if "rows" in name
        }
    count = stored["observation"][0, :150, 0]
    ends, final = (stored[name][0, :150] for name in ("terminated", "final"))
    np.testing.assert_array_equal(count[1:], np.where(ends | final, 0, count + 1)[:-1])
    assert final.any()


class Dials(gym.Env):
    """Two dials, of which the first may not be 0 and the second not 1."""

    observation_space = spaces.Discrete(1)

    def __init__(self, action_space, mask):
        self.action_space, self.info = action_space, {"action_mask": mask}

    def reset(self, *, seed=None, options=None):
        return 0, self.info

    def step(self, action):
        assert action in self.action_space
        first, second = action.values() if isinstance(action, dict) else action
        assert self.info["action_mask"] is None or (first != 0 and second != 1)
        return 0, float(first == 2), True, False, self.info


PAIR = spaces.Tuple([spaces.Discrete(3), spaces.Discrete(2)])
MULTI = spaces.MultiDiscrete([3, 2])
FLAT, BY_PART = [0, 1, 1, 1, 0], (np.int8([0, 1, 1]), np.int8([1, 0]))


@pytest.mark.parametrize(
    ("space", "mask", "count"),
    [
        (PAIR, None, 6),
        (PAIR, BY_PART, 2),
        (MULTI, FLAT, 2),
        (MULTI, BY_PART, 2),
        (spaces.Dict(a=PAIR[0], b=PAIR[1]), {"b": BY_PART[1], "a": BY_PART[0]}, 2),
    ],
)
@pytest.mark.parametrize("vectorised", [False, True])
def test_actions_with_parts_may_be_tuples_and_may_be_masked(space, mask, count, vectorised):
    single = lambda: Dials(space, mask)  # noqa: E731
    vector = lambda: VectorWrapper(SyncVectorEnv([single] * 60))  # noqa: E731
    envs = make_envs(vector if vectorised else single, 60)
    actions = random_moves(envs.spec, envs.reset(0).legal, np.random.default_rng(0))
    assert len(np.unique(actions, axis=0)) == count
    np.testing.assert_array_equal(envs.step(actions)[0].reward, actions[:, 0] == 2)


def test_masked_tuple_actions_train_and_load(tmp_path):
    muzero.train(lambda: Dials(PAIR, FLAT), SHORT, out=tmp_path, progress=False)
    agent = muzero.load(tmp_path)
    assert agent.act(0, legal=([1, 0, 0], [0, 1])) == (0, 1)
    with pytest.raises(InputError, match="for each part"):
        agent.act(0, legal=[1, 1, 1, 0, 0])


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (lambda: Dials(MULTI, [1, 1, 1]), r"masks of lengths \(3, 2\)"),
        (lambda: Dials(MULTI, BY_PART[::-1]), r"masks of lengths \(3, 2\)"),
        (lambda: Dials(spaces.Tuple([PAIR[0], spaces.Box(0, 1)]), None), "mixes a Box"),
    ],
)
def test_parts_that_cannot_be_read_are_refused(env, words):
    with pytest.raises(InputError, match=words):
        make_envs(env, 1)


class Loose(EndlessReward):
    """Its types are not the spec's."""

    spec = EnvSpec(Space("array", (1,)), num_actions=2)
    player = 0

    def reset(self, key):
        return (), Turn(jnp.ones(1, jnp.int8), jnp.array([0.0, 1]), self.player)

    def step(self, state, action, key):
        return *self.reset(key), jnp.ones(1), jnp.zeros(1)


def test_a_pure_environment_may_give_other_types():
    with prepare(Loose, SHORT, None, None) as (trainer, _):
        assert traced_programs(trainer)["step"].out_info[1] == trainer.shapes().collection
    envs = make_host_envs(Loose, 1)
    assert envs.reset(0).observation.dtype == np.float32
    outcome, turn = envs.step(np.ones(1, int))
    assert outcome.reward.tolist() == [1] and turn.legal.tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("base", "changes", "words"),
    [
        (Loose, {"player": -1}, "does not count from 0"),
        (
            Loose,
            {"step": lambda self, *arguments: EndlessReward().step(*arguments)},
            "the same types",
        ),
        (Coin, {"is_stochastic": False}, "Set is_stochastic"),
    ],
)
def test_what_a_pure_environment_declares_is_checked(base, changes, words):
    findings = muzero.check_env(type("Changed", (base,), changes), 20)
    assert any(words in finding.message for finding in findings)


@pytest.mark.parametrize("game", ["tic_tac_toe", "othello"])
def test_pgx_games_step_where_the_default_is_64_bits(game):
    envs = make_envs(game, 2)
    with jax.enable_x64():
        batch, turn = jax.eval_shape(envs.reset, jax.random.key(0))
        _, outcome, following = jax.eval_shape(envs.step, batch, np.zeros(2, np.int64))
    assert following == turn and outcome.reward.dtype == np.float32


def test_too_many_stepped_environments_are_refused_at_once():
    made = []

    def factory():
        made.append(Walk())
        if len(made) > 100:
            pytest.fail("It went on making environments.")
        return made[-1]

    with pytest.raises(InputError, match="num_envs=1000000 .* at most 16,384"):
        muzero.train(factory, {"num_envs": 10**6})
    assert make_envs(EndlessReward, 10**6).num_envs == 10**6
