"""What an environment means is declared or checked: its players, its masks, its observations."""

import contextlib
import dataclasses
import json
import warnings

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorWrapper
from pydantic import TypeAdapter

import muzero
from muzero.environments import playing_envs, training_envs
from muzero.evaluation.episodes import episode_returns
from muzero_envs.base import EnvSpec
from muzero_envs.errors import InputError
from muzero_envs.make import make_host_envs, on_host
from muzero_envs.pure import random_moves
from muzero_envs.spaces import Space

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def opened(factory, *stored, **settings):
    return on_host(training_envs(muzero.make_config({"num_envs": 2} | settings), factory, *stored))


def play(envs, steps=40):
    """The turns and outcomes of random legal steps."""
    rng, turn, seen = np.random.default_rng(0), envs.reset(0), []
    for _ in range(steps):
        outcome, following = envs.step(random_moves(envs.spec, turn.legal, rng))
        seen.append((turn, outcome))
        turn = following
    return seen


class Moves(gym.Env):
    """An episode has six moves. Subclasses say what is shown."""

    observation_space, action_space = spaces.Discrete(7), spaces.Discrete(3)
    total = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.moves = 0
        return self.look(), self.info()

    def step(self, action):
        self.check(action)
        self.moves, self.total = self.moves + 1, self.total + 1
        return self.look(), 1.0, self.moves == 6, False, self.info()

    def look(self):
        return self.moves

    def info(self):
        return {}

    def check(self, action):
        pass


def moves(**attributes):
    return type("Changed", (Moves,), attributes)


def seats(envs):
    return [int(turn.player[0]) for turn, outcome in play(envs, 6)]


# Players


@pytest.mark.parametrize("info", [{"to_play": -1}, {"current_player": 0}, {"player": "me"}])
def test_a_constant_mover_is_one_player(info):
    class Naming(gym.Wrapper):
        def reset(self, **options):
            return super().reset(**options)[0], info

        def step(self, action):
            return *super().step(action)[:4], info

    envs = opened(lambda: Naming(gym.make("CartPole-v1")))
    balance = lambda turn: (turn.observation @ [0.05, 0.3, 3, 1] > 0).astype(int)  # noqa: E731
    assert episode_returns(balance, envs, 2, seed=0).tolist() == [500, 500]


@pytest.mark.parametrize(
    "env",
    [
        moves(info=lambda self: {"turn": self.moves}),
        moves(info=lambda self: {"player": np.array([self.moves, 0])}),
        moves(info=lambda self: {"side": self.moves // 2 % 2}),
        moves(info=lambda self: {"current_player": (self.total - self.moves) // 6 % 2}),
        moves(info=lambda self: {"to_play": None if self.moves == 6 else 1}),
        moves(turn=lambda self: 1 / 0),
        moves(info=lambda self: {"to_play": 0 if self.moves else -1}),
        moves(info=lambda self: {"to_play": float("nan")}),
        moves(info=lambda self: {"player": [np.zeros((2, 2)), np.zeros((2, 3))]}),
        moves(info=lambda self: {"turn": self.moves // 2}),
        moves(info=lambda self: {"player": self.np_random.integers(3)}),
    ],
)
def test_other_values_under_a_movers_name_are_one_player(env):
    envs = opened(env)
    assert envs.spec.num_players == 1 and not any(turn.player.any() for turn, _ in play(envs, 99))


def in_observation(key):
    space = spaces.Dict({"board": spaces.Discrete(7), key: spaces.Discrete(2)})
    look = lambda self: {"board": self.moves, key: self.moves // 2 % 2}  # noqa: E731
    return moves(observation_space=space, look=look)


@pytest.mark.parametrize("key", ["current_player", "to_play"])
def test_a_mover_in_a_dict_observation_makes_two_players(key):
    assert seats(opened(in_observation(key))) == [0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    "env",
    [
        moves(info=lambda self: {"turn": self.moves // 2 % 2}),
        moves(info=lambda self: {"player": "xo"[self.moves // 2 % 2]}),
        moves(info=lambda self: {"whose_turn": np.eye(2)[self.moves // 2 % 2]}),
        in_observation("turn"),
        moves(current_player=property(lambda self: self.moves // 2 % 2)),
        moves(to_play=lambda self: self.moves // 2 % 2),
        moves(get_current_player=lambda self: self.moves // 2 % 2),
        moves(info=lambda self: {"currentPlayer": self.moves // 2 % 2}),
    ],
    ids=["turn", "player", "one-hot", "observation", "attribute", "method", "getter", "camel"],
)
def test_a_likely_mover_asks_for_the_setting(env):
    with pytest.raises(InputError, match="set players=2. Otherwise set players=1"):
        opened(env)
    assert seats(opened(env, players=2)) == [0, 0, 1, 1, 0, 0]
    assert seats(opened(env, players=1)) == [0] * 6
    assert muzero.check_env(env, 50)[0].level == "error"
    assert muzero.check_env(env, 50, players=2) == []


@pytest.mark.parametrize(
    "env",
    [
        moves(metadata={"players": 3}),
        moves(info=lambda self: {"player": self.moves % 3}),
        moves(info=lambda self: {"turn": self.moves and 1 + self.moves % 2}),
    ],
)
@pytest.mark.parametrize("players", [None, 2])
def test_more_than_two_players_are_refused(env, players):
    with pytest.raises(InputError, match="one or two players"):
        opened(env, players=players)


def test_a_count_of_players_without_a_mover_is_named():
    with pytest.warns(UserWarning, match="env.num_players is 2"):
        opened(moves(num_players=2))
    assert opened(moves(num_players=2), players=1).spec.num_players == 1


def test_an_environment_may_declare_its_players_and_a_match_goes_by_the_setting():
    undeclared = moves(info=lambda self: {"turn": self.moves // 3 % 2})
    player = muzero.load("random", env=type("Two", (undeclared,), {"metadata": {"players": 2}}))
    player.config = muzero.make_config({"players": 2})
    standings = muzero.arena({"one": player, "other": player}, undeclared, games=2)
    assert not standings.results.any()  # Each is paid for three moves.


def test_one_player_that_turns_out_to_be_two_stops():
    envs = opened(moves(info=lambda self: {"to_play": self.moves % 2 * (self.total > 600)}))
    assert envs.spec.num_players == 1
    with pytest.raises(InputError, match=r"info\['to_play'\] changes .* players=2"):
        play(envs, 700)


def test_a_mover_that_only_steps_name_is_noticed():
    env = moves(info=lambda self: {"current_player": self.moves % 2} if self.moves else {})
    with pytest.raises(InputError, match="players=2"):
        play(opened(env))
    assert seats(opened(env, players=2)) == [0, 1] * 3


def test_two_declared_players_alternate_if_none_is_named():
    with pytest.warns(UserWarning, match="taken to alternate"):
        assert seats(opened(Moves, players=2)) == [0, 1] * 3


@pytest.mark.parametrize(
    ("env", "settings"),
    [
        (moves(info=lambda self: {"to_play": 0}), {"players": 2}),
        ("classic/tictactoe_v3", {"players": 1}),
        ("tic_tac_toe", {"players": 1}),
        ("tic_tac_toe", {"channel_axis": "first"}),
        ("CartPole-v1", {"channel_axis": "last"}),
        ("CartPole-v1", {"pixels": True}),
    ],
)
def test_a_setting_that_the_environment_contradicts_is_refused(env, settings):
    with pytest.raises(InputError, match=f"^{next(iter(settings))}.*(contradicts|is for)"):
        opened(env, **settings)


def test_the_check_command_takes_the_settings(muzero_main):
    gym.register("Turns-v0", moves(info=lambda self: {"turn": self.moves % 2}))
    assert "players=2" in muzero_main("check", "Turns-v0", "--steps", 50, status=2).err
    assert "can be trained" in muzero_main("check", "Turns-v0", "players=2", "--steps", 50).out
    assert "takes only" in muzero_main("check", "Turns-v0", "discount=0.5", status=2).err


class PaysThroughLast(pettingzoo.AECEnv):
    """Each move pays its player 1, 2 and then 4, at the other's cost."""

    possible_agents = ["a", "b"]

    def __init__(self, clears_what_was_owed=True, cost=1):
        self.clears, self.cost = clears_what_was_owed, cost

    def observation_space(self, agent):
        return spaces.Dict(moves=spaces.Discrete(4), action_mask=spaces.MultiBinary(2))

    def action_space(self, agent):
        return spaces.Discrete(2)

    def observe(self, agent):
        return {"moves": self.moves, "action_mask": np.int8([0, 1])}

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves = ["a", "b"], "a", 0
        self.rewards, self._cumulative_rewards = {"a": 0, "b": 0}, {"a": 0, "b": 0}
        self.terminations = self.truncations = {"a": False, "b": False}
        self.infos = {"a": {}, "b": {}}

    def step(self, action):
        mover, other = ("a", "b") if self.agent_selection == "a" else ("b", "a")
        if self.clears:
            self._cumulative_rewards[mover] = 0
        self.rewards = {mover: 2**self.moves, other: -self.cost * 2**self.moves}
        self._accumulate_rewards()
        self._clear_rewards()
        self.moves, self.agent_selection = self.moves + 1, other
        self.terminations = dict.fromkeys("ab", self.moves == 3)


@pytest.mark.parametrize("clears", [True, False])
def test_an_aec_game_may_pay_through_last(clears):
    seen = play(opened(lambda: PaysThroughLast(clears)), 6)
    assert [outcome.reward[0] for _, outcome in seen] == [1, 2, 4] * 2
    assert all(turn.legal.tolist() == [[False, True]] * 2 for turn, _ in seen)


def test_paying_through_last_must_be_zero_sum_too():
    with pytest.raises(InputError, match="zero-sum"):
        play(opened(lambda: PaysThroughLast(cost=0)))


def test_rewards_from_one_players_side_are_noticed():
    class FromTheOpenersSide(Moves):
        def step(self, action):
            self.moves += 1
            won = action == 0 or self.moves == 6
            return self.moves, won * (1.0 if self.moves % 2 else -1.0), won, False, self.info()

        def info(self):
            return {"to_play": self.moves % 2}

    (finding,) = muzero.check_env(FromTheOpenersSide, 300)
    assert "player who moved" in finding.message


# Masks


class Masked(Moves):
    def allowed(self):
        return np.arange(3) != self.moves % 3

    def check(self, action):
        assert self.allowed()[action]


def masked(**attributes):
    return type("Changed", (Masked,), attributes)


class Sb3(Masked):
    def action_masks(self):
        return self.allowed().tolist()


def wrapped_vector(mode):
    return lambda: VectorWrapper(SyncVectorEnv([Sb3] * 2, autoreset_mode=mode))


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize(
    "env",
    [
        Sb3,
        lambda: gym.wrappers.TimeLimit(gym.wrappers.OrderEnforcing(Sb3()), 4),
        lambda: SyncVectorEnv([Sb3] * 2),
        lambda: AsyncVectorEnv([Sb3] * 2),
        *map(wrapped_vector, AutoresetMode),
        masked(legal_actions=lambda self: np.flatnonzero(self.allowed()).tolist()),
        masked(legal_moves=property(lambda self: np.flatnonzero(self.allowed()))),
        masked(getValidMoves=lambda self: np.flatnonzero(self.allowed())),
        masked(action_mask_fn=Masked.allowed, info=lambda self: {"possible_actions": [0, 1, 2]}),
        masked(info=lambda self: {"possible_actions": [*np.flatnonzero(self.allowed())] * 2}),
        masked(action_mask=property(lambda self: self.allowed())),
        masked(info=lambda self: {"action_masks": self.allowed().astype(float)}),
        masked(info=lambda self: {"legal_moves": set(np.flatnonzero(self.allowed()))}),
        masked(info=lambda self: {"legal_actions": self.allowed().astype(int)}),
        masked(info=lambda s: {"action_mask": -np.inf if s.moves == 6 else s.allowed()[None]}),
    ],
)
def test_legal_moves_are_read_wherever_they_are_given(env):
    with contextlib.closing(opened(env)) as envs:
        for turn, outcome in play(envs):
            expected = np.arange(3) != turn.observation.argmax(-1)[:, None] % 3
            assert (turn.legal == expected)[outcome.happened].all()


@pytest.mark.parametrize(
    "mask", [[0, -np.inf, 0], [0, -1e9, 0], [0, 1, 2], [0.5, 0.5, 0], [1, np.nan, 1], [0, 0, 0]]
)
def test_a_mask_of_other_numbers_is_refused(mask):
    with pytest.raises(InputError, match="1 where an action is allowed"):
        opened(moves(info=lambda self: {"action_mask": np.array(mask)}))


@pytest.mark.parametrize(
    ("info", "words"),
    [
        (lambda self: {"invalid_actions": [0, 1, 0]}, "is not read"),
        (lambda self: {"legal_moves": ["e2e4"]}, "It is ignored"),
        (lambda self: {"illegal_actions": [self.moves % 3]}, "is not read"),
        (lambda self: {"mask": [0, 1, 1]} if self.moves else {}, "is not read"),
        (lambda self: {"more": {"action_mask": [0, 1, 1]}}, "['more']['action_mask'] is not"),
        (lambda self: {"action_mask": [1, 1, 0]} if self.moves else {}, "missing on some turns"),
    ],
)
def test_a_mask_that_goes_unread_is_named(info, words):
    (finding,) = muzero.check_env(moves(info=info), 20)
    assert finding.level == "warning" and words in finding.message


class Shrunk(gym.ActionWrapper):
    action_space = spaces.Discrete(2)

    def action(self, action):
        return action


@pytest.mark.parametrize(
    ("env", "words"),
    [
        (
            moves(check=lambda s, _: setattr(s, "legal_moves", [s.moves % 3]), legal_moves=[0]),
            "env.legal_moves is not",
        ),
        (moves(action_mask=property(lambda s: [0, 1, 1] if s.moves else None)), "env.action_mask"),
        (
            moves(action_space=Shrunk.action_space, info=lambda s: {"avail_actions": [1, 0]}),
            "may be a mask",
        ),
        (lambda: Shrunk(moves(action_masks=lambda self: [1, 1, 1])()), "a wrapper changes"),
    ],
)
def test_doubtful_legal_moves_are_named(env, words):
    (finding,) = muzero.check_env(env, 20)
    assert finding.level == "warning" and words in finding.message


def abstract(self):
    raise NotImplementedError


@pytest.mark.parametrize(
    "env",
    [
        moves(valid_actions=[0, 2]),
        moves(valid_actions=property(lambda self: ["left", "stay", "right"])),
        moves(action_masks=abstract),
        moves(reset=lambda self, seed=None: Moves.reset(self, seed=seed)),
    ],
)
def test_tables_and_unfinished_methods_leave_every_action_legal(env):
    assert all(turn.legal.all() for turn, _ in play(opened(env), 10))


# Observations


def showing(space, look):
    return moves(observation_space=space, look=look)


GRID = spaces.Box(0, 255, (7, 7, 3), np.uint8)
CODES = showing(GRID, lambda self: np.full(GRID.shape, 4 + self.moves, np.uint8))


def test_small_codes_are_not_scaled_as_pixels():
    observation = opened(CODES).reset(0).observation
    assert observation.dtype == np.float32 and (observation == 4).all()


def test_pixels_that_start_dark_or_are_declared_stay_pixels():
    fading_in = showing(GRID, lambda self: np.full(GRID.shape, 40 * self.moves, np.uint8))
    for envs in (opened(fading_in), opened(CODES, pixels=True)):
        assert envs.reset(0).observation.dtype == np.uint8


def test_pixels_from_0_to_1_in_a_space_of_bytes_are_refused():
    with pytest.raises(InputError, match="holds 0.5"):
        opened(showing(GRID, lambda self: np.full(GRID.shape, 0.5)), pixels=True).reset(0)


def test_animal_shogi_has_its_channels_last():
    envs = opened(lambda: gym.make("muzero/animal_shogi-v0", disable_env_checker=True))
    assert envs.spec.observations.encoded_shape == (4, 3, 194)


@pytest.mark.parametrize(
    ("shape", "first", "last"),
    [
        ((4, 3, 194), (3, 194, 4), (4, 3, 194)),
        ((4, 5, 6), (5, 6, 4), (4, 5, 6)),
        ((2, 4, 5, 6), (5, 6, 8), (4, 5, 12)),
    ],
)
def test_a_doubtful_channel_axis_asks_for_the_setting(shape, first, last):
    env = showing(spaces.Box(0, 1, shape), lambda self: np.zeros(shape, np.float32))
    with pytest.warns(UserWarning, match="Set channel_axis=first or channel_axis=last"):
        opened(env)
    for axis, encoded in (("first", first), ("last", last)):
        assert opened(env, channel_axis=axis).reset(0).observation.shape[1:] == encoded


@pytest.mark.parametrize(
    ("dtype", "offset", "unit", "bounds"),
    [
        (np.float64, 1e9, 1, (-np.inf, np.inf)),
        (np.float64, -1e9, 1, (-2e9, 2e9)),
        (np.float64, 1, 2**-30, (1, 1 + 2**-20)),
        (np.float32, 1e6, 1, (-np.inf, np.inf)),
        (np.float64, 47.5, 2**-20, (-180, 180)),
        (np.float32, 500, 2**-10, (-np.inf, np.inf)),
        (np.int64, 2**60, 1, (0, 2**62)),
    ],
)
@pytest.mark.parametrize("in_dict", [False, True])
def test_a_large_offset_is_taken_off_before_the_cast(dtype, offset, unit, bounds, in_dict):
    box = spaces.Box(*bounds, (1,), dtype)
    value = lambda self: np.array([offset + unit * (self.moves % 2)], dtype)  # noqa: E731
    env = showing(spaces.Dict(x=box), lambda s: {"x": value(s)}) if in_dict else showing(box, value)
    envs = opened(env)
    assert [turn.observation[0, 0] for turn, _ in play(envs, 3)] == [0, unit, 0]
    adapter = TypeAdapter(EnvSpec)
    assert adapter.validate_python(json.loads(adapter.dump_json(envs.spec))) == envs.spec


def test_one_cell_has_its_own_offset_and_tracing_warns():
    box = spaces.Box(-np.inf, np.inf, (2, 2), float)
    envs = opened(showing(box, lambda self: np.array([[0, 1e9 + self.moves % 2], [0, 0]])))
    seen = [turn.observation[0].ravel().tolist() for turn, _ in play(envs, 110)]
    assert seen[:2] == [[0, 0, 0, 0], [0, 1, 0, 0]]
    with pytest.warns(UserWarning, match="Traced observations"):
        envs.spec.observations.encode(np.zeros((2, 2), np.float32), library=jnp)


@pytest.mark.parametrize("values", [[0, 1e9, 1e9 + 1], [0, 1e-10, 0], np.float32([1, 1 + 2e-6, 1])])
def test_values_that_cannot_be_told_apart_are_named(values):
    values = np.array(values)
    box = spaces.Box(-np.inf, np.inf, (1,), values.dtype.type)
    with pytest.warns(UserWarning, match="differ too little"):
        play(opened(showing(box, lambda self: values[[self.moves % 3]])), 110)


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_ordinary_features_have_no_offsets(name):
    envs = opened(name)
    play(envs, 110)
    assert envs.spec.observations.offsets == ()


@pytest.mark.parametrize(
    ("env", "changes"),
    [
        (CODES, {"observations": Space("array", (7, 7, 3), "uint8")}),
        (
            showing(spaces.Box(0, 1, (4, 3, 194)), lambda self: np.zeros((4, 3, 194))),
            {"observations": Space("array", (4, 3, 194), channels_first=True)},
        ),
        (
            showing(spaces.Box(0, 1, (2, 4, 3, 194)), lambda self: np.zeros((2, 4, 3, 194))),
            {"observations": Space("array", (2, 4, 3, 194), channels_first=True)},
        ),
        (
            showing(spaces.Box(0, 2e9, (1,), float), lambda self: np.array([1e9])),
            {"observations": Space("array", (1,))},
        ),
        (moves(info=lambda self: {"turn": self.moves % 2}), {}),
        (moves(info=lambda self: {"to_play": -1}), {"num_players": 2}),
    ],
    ids=["pixels", "layout", "stack", "offset", "one player", "two players"],
)
def test_a_stored_run_keeps_its_reading(env, changes):
    warnings.filterwarnings("ignore", ".*trained as if two did")
    stored = dataclasses.replace(opened(Moves).spec, **changes)
    for envs in (opened(env, stored), playing_envs(muzero.make_config({}), stored, env, 2)):
        assert envs.spec == stored
        assert play(envs, 60)[0][0].observation.shape[1:] == stored.observations.encoded_shape


# Time limits


def test_a_score_cut_by_the_default_limit_is_reported():
    endless = moves(step=lambda self, action: (0, 1.0, False, False, {}))
    stay = lambda turn: np.zeros(1, int)  # noqa: E731
    with pytest.warns(UserWarning, match="1 of 1 .* cut short .* max_episode_steps"):
        assert episode_returns(stay, opened(endless, num_envs=1, history=2), 1, 0) == [10_000]
    assert episode_returns(stay, opened(endless, num_envs=1, max_episode_steps=9), 1, 0) == [9]


def test_atari_from_a_factory_keeps_its_own_limit():
    class Idle(gym.Wrapper):
        """Spares the emulator's time."""

        def step(self, action):
            self.steps = getattr(self, "steps", 0) + 1
            return np.zeros(128, np.uint8), 1.0, self.steps == 10_050, False, {}

    envs = opened(lambda: Idle(gym.make("ale_py:ALE/Pong-v5", obs_type="ram")), num_envs=1)
    assert episode_returns(lambda turn: np.zeros(1, int), envs, 1, 0) == [10_050]


def test_freeways_timer_is_a_truncation():
    envs = make_host_envs("minatar-freeway", 1)
    envs.reset(0)
    outcomes = [envs.step(np.zeros(1, int))[0] for _ in range(2501)]
    assert [bool(outcome.game_over[0]) for outcome in outcomes[-2:]] == [False, True]
    assert outcomes[-1].truncated[0] and not outcomes[-1].terminated[0]
