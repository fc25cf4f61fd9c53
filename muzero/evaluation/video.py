"""`muzero.record`: one episode as a video."""

import contextlib
import os
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import colormaps

from muzero.acting.player import Player
from muzero.environments import env_source, playing_envs
from muzero.evaluation.episodes import episode_returns
from muzero.evaluation.plots import output_path
from muzero.locations import local_draft
from muzero_envs.base import HostEnv, Outcome, Turn
from muzero_envs.errors import InputError
from muzero_envs.make import EnvSource

_SIDE = 240
_PALETTES = "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1"
_FORMATS = {
    ".mp4": ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2", "-pix_fmt", "yuv420p"],
    ".gif": ["-lavfi", _PALETTES],
}


def record(
    agent: Player, out: str | os.PathLike[str], env: EnvSource | None = None, seed: int = 0
) -> float:
    """Writes one episode to an .mp4 or .gif file, and returns its score.

    An environment with no picture of its own is drawn from its observations, as the agent saw them.
    """
    path = output_path(out, _FORMATS)
    envs = playing_envs(agent.config, agent.spec, env_source(agent.config, env), 1, renders=True)
    with contextlib.closing(envs):
        agent.check_fits(envs)
        first = envs.reset(seed)
        draws_itself = envs.render() is not None
        rate = 30 if draws_itself else 15 if agent.spec.num_players == 1 else 1
        with local_draft(path) as file, _writer(file, _picture(envs, first).shape, rate) as write:

            def act(turn: Turn) -> np.ndarray:
                if draws_itself or turn.player[0] == 0:  # The other seat sees swapped colours.
                    write(_picture(envs, turn))
                return agent.choose(turn)

            def show_the_end(outcome: Outcome) -> None:
                if outcome.game_over[0] and not draws_itself and outcome.player[0] == 0:
                    write(_picture(envs, outcome))

            return float(episode_returns(act, envs, 1, seed, show_the_end)[0])


def _picture(envs: HostEnv, shown: Turn | Outcome) -> np.ndarray:
    """`[height, width, 3]` bytes."""
    if (rendered := envs.render()) is not None:
        return rendered
    shape = envs.spec.observations.encoded_shape
    if len(shape) != 3:
        raise InputError(
            "There is nothing to film: the observations are not images, and the environment has "
            "no render_mode='rgb_array'."
        )
    planes = shown.observation[0, ..., -shape[-1] :]
    if planes.dtype == np.uint8:
        pixels = planes if shape[-1] == 3 else planes[..., -1:].repeat(3, -1)
    else:  # Each plane has a colour, and the last one that is set shows.
        top = ((planes != 0) * np.arange(1, shape[-1] + 1)).max(-1, keepdims=True)
        pixels = colormaps["tab10"]((top[..., 0] - 1) % 10, bytes=True)[..., :3] * (top > 0)
    zoom = max(_SIDE // max(shape[:2]), 1)
    return pixels.repeat(zoom, 0).repeat(zoom, 1)


@contextlib.contextmanager
def _writer(path: Path, shape: tuple[int, ...], rate: int) -> Iterator[Callable[[np.ndarray], Any]]:
    try:
        from imageio_ffmpeg import get_ffmpeg_exe
    except ImportError as error:
        raise InputError("A video needs imageio-ffmpeg: install muzero[video].") from error
    frames = f"-f rawvideo -pix_fmt rgb24 -s {shape[1]}x{shape[0]} -r {rate} -i -".split()
    output = [*_FORMATS[path.suffix.lower()], "-y", f"file:{path}"]
    command = [get_ffmpeg_exe(), "-loglevel", "error", *frames, *output]
    with (
        contextlib.suppress(BrokenPipeError),
        subprocess.Popen(command, stdin=subprocess.PIPE) as encoder,
    ):
        pipe: Any = encoder.stdin
        yield lambda frame: pipe.write(frame.tobytes())
    if encoder.wait():
        raise InputError(f"ffmpeg could not write {path}.")
