"""A signal stops a run whose environment no longer returns."""

import itertools
import os
import signal
import subprocess
import sys
import threading
from unittest import mock

import gymnasium as gym
import pytest
from tiny import TINY

import muzero
from muzero.runs.checkpoints import stored_checkpoints

SETTINGS = TINY | {"checkpoint": {"count": 1}}
IN_NATIVE_CODE = """
import ctypes, os, runpy, signal, sys, threading

def deadlock():
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGTERM)).start()
    mutex = ctypes.create_string_buffer(128)
    for _ in range(2):
        ctypes.CDLL(None).pthread_mutex_lock(mutex)

sys.path[:0] = sys.argv[3:]
runpy.run_path(sys.argv[1])["train_until"](deadlock, sys.argv[2])
"""


def train_until(hang, out):
    """The environments take 100 steps, and then call `hang`."""
    steps = itertools.count()

    class Hanging(gym.Wrapper):
        def step(self, action):
            if next(steps) == 100:
                hang()
            return super().step(action)

    with mock.patch("muzero.training.interruption.PATIENCE_SECONDS", 1):
        muzero.train(lambda: Hanging(gym.make("CartPole-v1")), SETTINGS, out=out, progress=False)


def test_sigterm_ends_a_step_that_hangs_and_saves_the_run(tmp_path):
    def hang():
        os.kill(os.getpid(), signal.SIGTERM)
        threading.Event().wait(30)
        pytest.fail("The step was left to hang.")

    with pytest.raises(KeyboardInterrupt, match="Stopped at step 96") as stopped:
        train_until(hang, tmp_path)
    assert stopped.value.signal == signal.SIGTERM
    assert [folder.name for folder in stored_checkpoints(tmp_path)] == ["96"]


def test_sigterm_saves_and_exits_though_native_code_ignores_it(tmp_path):
    command = [sys.executable, "-c", IN_NATIVE_CODE, __file__, tmp_path, *sys.path]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ended.returncode == 128 + signal.SIGTERM and "step did not return" in ended.stderr
    assert [folder.name for folder in stored_checkpoints(tmp_path)] == ["96"]
    assert not list(tmp_path.glob(".lease*"))
