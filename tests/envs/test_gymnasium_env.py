import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorWrapper
from tiny import Cue

from muzero_envs.errors import InputError
from muzero_envs.gymnasium_env import GymnasiumEnv
from muzero_envs.make import make_envs
from muzero_envs.spaces import describe


class Counter(gym.Env):
    """Observes 10·episode + step. Episodes have two steps, unless `length` says otherwise."""

    observation_space = spaces.Box(0, 1e6, (1,))
    action_space = spaces.Discrete(2)

    def __init__(self, reuse=False, length=2):
        # The adapter resets once to read `info`, before episode 0.
        self.episode, self.reuse, self.length = -2, reuse, length
        self.array = np.zeros(1, np.float32)

    def observe(self):
        self.array[0] = 10 * self.episode + self.steps
        return self.array if self.reuse else self.array.copy()

    def reset(self, *, seed=None, options=None):
        self.episode, self.steps = self.episode + 1, 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), 1.0, self.steps == self.length, False, {}


def transitions(envs, count):
    turn, seen = envs.reset(0), []
    while len(seen) < count:
        outcome, next_turn = envs.step(np.zeros(envs.num_envs, int))
        if outcome.happened[0]:
            seen.append(
                (turn.observation, outcome.observation, outcome.terminated, outcome.truncated)
            )
        turn = next_turn
    return [
        (a[0, 0], b[0, 0], "end" if ended[0] else "cut" if cut[0] else "")
        for a, b, ended, cut in seen
    ]


EXPECTED = [(0, 1, ""), (1, 2, "end"), (10, 11, ""), (11, 12, "end")]


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("reuse", [False, True])
def test_every_autoreset_mode_gives_the_same_transitions(mode, reuse):
    envs = SyncVectorEnv(
        [lambda: Counter(reuse), lambda: Counter(reuse, 3)], autoreset_mode=mode, copy=False
    )
    assert transitions(GymnasiumEnv(envs), 4) == EXPECTED


@pytest.mark.parametrize("mode", AutoresetMode)
def test_wrapped_vector_environments_keep_their_mode(mode):
    envs = VectorWrapper(SyncVectorEnv([Counter, lambda: Counter(length=3)], autoreset_mode=mode))
    assert transitions(GymnasiumEnv(envs), 4) == EXPECTED


def test_gymnasiums_native_vector_class_loses_no_real_step():
    envs = make_envs(lambda: gym.make_vec("CartPole-v1", 3), num_envs=99)
    envs.reset(0)
    outcomes = [envs.step(np.zeros(3, int))[0] for _ in range(40)]
    assert envs.num_envs == 3 and not all(outcome.happened.all() for outcome in outcomes)
    for outcome in outcomes:
        np.testing.assert_array_equal(outcome.reward, outcome.happened)


def test_an_environment_without_a_limit_gets_one():
    envs = make_envs(lambda: Counter(length=None), 1)
    assert transitions(envs, 10_001)[-2:] == [(9999, 10_000, "cut"), (10, 11, "")]
    assert transitions(make_envs(lambda: Counter(length=None), 1, episode_limit=1), 1) == [
        (0, 1, "cut")
    ]


def test_offsets_are_hidden_from_the_agent():
    envs = make_envs(Cue, 8)
    turn = envs.reset(0)
    assert envs.spec.observations.encode(6).tolist() == [0, 1, 0]
    outcome, _ = envs.step(turn.observation.argmax(-1))
    assert outcome.reward.tolist() == [1] * 8


def test_close_seeds_share_no_episodes():
    envs = make_envs("CartPole-v1", 8)
    assert not set(envs.reset(0).observation[:, 0]) & set(envs.reset(1).observation[:, 0])


def test_action_masks_follow_the_observation_across_resets():
    (taxi_id,) = (name for name in gym.registry if name.startswith("Taxi"))
    envs, taxi = make_envs(taxi_id, 3, episode_limit=2), gym.make(taxi_id).unwrapped
    turn = envs.reset(0)
    for _ in range(6):
        expected = [taxi.action_mask(state) for state in turn.observation.argmax(-1)]
        np.testing.assert_array_equal(turn.legal, expected)
        _, turn = envs.step(turn.legal.argmax(-1))


def test_a_dicts_order_does_not_change_its_encoding():
    a, b = spaces.Box(0, 9, (1,)), spaces.Box(0, 9, (2,))
    one, other = (
        describe(spaces.Dict([("b", b), ("a", a)])),
        describe(spaces.Dict([("a", a), ("b", b)])),
    )
    assert one == other
    assert one.encode({"b": [2, 3], "a": [1]}).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 1, ()),
        spaces.Box(0, 1, (3, 5)),
        spaces.Box(0, 255, (3, 8, 9), np.uint8),
        spaces.MultiBinary(4),
        spaces.MultiDiscrete([[2, 3], [4, 1]], start=[[1, 1], [-2, 0]]),
        spaces.Tuple([spaces.Discrete(3), spaces.Dict(x=spaces.Box(0, 1, (2, 2)))]),
    ],
    ids=str,
)
def test_a_batch_encodes_like_its_members(space):
    batched = gym.vector.utils.batch_space(space, 4)
    batched.seed(0)
    sample, described = batched.sample(), describe(space)
    encoded = described.encode(sample, (4,))
    assert (encoded.shape, encoded.dtype) == ((4, *described.encoded_shape), described.dtype)
    members = gym.vector.utils.iterate(batched, sample)
    np.testing.assert_array_equal(encoded, [described.encode(member) for member in members])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("CartPol-v1", "nearest is 'CartPole-v1'"),
        ("kuhn_poker", "hidden cards"),
        ("no_such_module:Env-v0", "no_such_module"),
        (object, "no 'observation_space'"),
        (lambda env=Counter(): env, "new environment on each call"),  # noqa: B008
    ],
)
def test_refusals(source, message):
    with pytest.raises(InputError, match=message):
        make_envs(source, 2)


def test_an_unsupported_observation_space_is_named():
    with pytest.raises(InputError, match=r"Text\(.* is not supported. Use Box"):
        describe(spaces.Text(5))
