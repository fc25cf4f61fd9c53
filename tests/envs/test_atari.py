import contextlib

import numpy as np
import pytest
from imageio_ffmpeg import read_frames
from tiny import TINY

from muzero import InputError, make_config, train
from muzero_envs.atari import AtariEnv
from muzero_envs.settings import AtariConfig


def played(steps, in_background=False, **protocol):
    rng, outcomes = np.random.default_rng(0), []
    with contextlib.closing(AtariEnv("ALE/SpaceInvaders-v5", 1, AtariConfig(**protocol))) as envs:
        envs.reset(0)
        for _ in range(steps):
            action = rng.integers(6, size=1)
            if in_background:
                envs.begin_step(action)
            outcome, turn = envs.step(action)
            outcomes.append((outcome, turn))
            if outcome.game_over[0]:
                break
    return outcomes


def test_lost_lives_end_episodes_for_learning_while_the_game_is_whole_and_unclipped():
    plain, by_life = played(2000), played(2000, in_background=True, life_loss_terminal=True)
    assert [sum(o.terminated[0] for o, _ in game) for game in (plain, by_life)] == [1, 3]
    for field in ("reward", "observation"):
        np.testing.assert_array_equal(
            *([getattr(o, field) for o, _ in g] for g in (plain, by_life))
        )
    assert max(o.reward[0] for o, _ in plain) >= 5


def test_a_cut_game_keeps_its_true_last_frame():
    options = dict(noop_max=0, screen_size=32, grayscale=False)
    cut, whole = played(99, max_frames=200, **options), played(50, **options)
    outcome, turn = cut[-1]
    assert len(cut) == 50 and outcome.truncated[0] and not outcome.terminated[0]
    assert outcome.observation.shape == (1, 32, 32, 3) and outcome.observation.dtype == np.uint8
    # ALE does not pool a game's last frame with the one before, so flickering sprites may differ.
    uncut = whole[-1][0].observation
    assert (outcome.observation != uncut).mean() < (turn.observation != uncut).mean() / 2


def test_a_mistyped_game_names_the_nearest():
    with pytest.raises(InputError, match="ALE/Pong-v5"):
        AtariEnv("ALE/pong-v5", 1, AtariConfig())


def test_atari100k_sets_every_protocol_key_itself():
    assert make_config("atari100k").atari.model_fields_set == set(AtariConfig.model_fields)


def test_efficientzero_trains_on_pixels_and_is_filmed(muzero, tmp_path):
    small = {
        "algorithm": "gumbel_efficientzero",
        "env_steps": 120,
        "max_episode_steps": 20,
        "atari.screen_size": 24,
        "replay.warmup_steps": 0,
        "network": {"projection": 8, "lstm_width": 4},
    }
    run = train(
        "ALE/Pong-v5",
        make_config(TINY, small).model_dump(exclude_unset=True),
        out=tmp_path / "run",
        progress=False,
    )
    assert run.summary["updates"] == 25 and 0 < run.metrics[-1]["loss/consistency"] < 2
    assert {row["episode_length"] for row in run.metrics if "episode_length" in row} <= set(
        range(12, 21)
    )
    muzero("eval", run.path, "--video", tmp_path / "pong.mp4")
    header, *frames = read_frames(str(tmp_path / "pong.mp4"))
    assert header["size"] == (160, 210) and 12 <= len(frames) <= 20
