"""An agent's weights in a run folder of any format, or exported by themselves."""

from pathlib import Path
from typing import Any, Literal

import chex
import jax
import numpy as np
from flax import traverse_util

from muzero.agent import Agent
from muzero.learning.learner import Weights
from muzero.locations import Place, local_copy, locate, make_folder, names_in, streaming
from muzero.networks.networks import Params
from muzero.networks.own import OwnNetworks
from muzero.runs.archives import from_arrays, read_archive, reading_checkpoint
from muzero.runs.checkpoints import AGENTS, CHECKPOINTS, newest_checkpoint, way_back
from muzero.runs.run_folder import EXPORTED, Manifest, read_manifest, write_settings
from muzero_envs.errors import InputError

Which = Literal["latest", "best"]


def export(agent: Agent, folder: Place, note: str) -> None:
    """Writes a small folder that `load` opens: the settings, and the parameters as float16."""
    path = locate(folder)
    make_folder(path, parents=True)
    manifest = Manifest(env=agent.spec, own_networks=agent.networks.names)
    write_settings(path, agent.config, manifest, note)
    arrays: dict[str, Any] = {
        name: np.asarray(array, np.float16 if name.startswith("params/") else np.float32)
        for name, array in traverse_util.flatten_dict(agent.params, sep="/").items()
    }
    with streaming(path / EXPORTED) as file:
        np.savez_compressed(file, return_scale=agent.weights.return_scale, **arrays)


def check_networks(path: Path, networks: OwnNetworks) -> None:
    """A folder holds no code, so those who trained their own modules must bring them again."""
    stored = read_manifest(path).own_networks
    if stored != networks.names:
        made = f"your own {' and '.join(stored)}" if stored else "the built-in networks"
        raise InputError(
            f"{path} was trained with {made}. From Python, pass the same networks= "
            "that muzero.train had."
        )


def read_weights(path: Path, checkpoint: Which, params: Params | None = None) -> Weights:
    """A folder's weights. If `params` is given, they must have its shapes."""
    expected = None if params is None else Weights(params, params, np.zeros((), np.float32))  # type: ignore[arg-type]
    if (path / EXPORTED).is_file() and not (path / CHECKPOINTS).exists():
        source, read, advice = path / EXPORTED, _read_exported, ""
    elif read_manifest(path).format < 3:
        steps = [name for name in names_in(path / CHECKPOINTS / checkpoint) if name.isdecimal()]
        if not steps:
            raise InputError(f"{path} has no {checkpoint} checkpoint.")
        source = path / CHECKPOINTS / checkpoint / max(steps, key=int)
        read, advice = _read_orbax, ""
    else:
        newest = newest_checkpoint(path)
        if newest is None or (checkpoint == "best" and not (newest / AGENTS["best"]).exists()):
            raise InputError(f"{path} has no {checkpoint} checkpoint yet.")
        source, read, advice = newest / AGENTS[checkpoint], _read_agent, way_back(newest)
    with reading_checkpoint(source, advice):
        weights = read(source, expected)
        if expected is not None:
            chex.assert_trees_all_equal_shapes(weights, expected)
    return jax.device_put(weights)


def _read_agent(source: Path, expected: Weights | None) -> Weights:
    arrays = read_archive(source)
    if expected is None:
        return Weights(**traverse_util.unflatten_dict(arrays, sep="/"))
    return from_arrays(arrays, expected)


def _read_orbax(source: Path, expected: Weights | None) -> Weights:
    """Formats 1 and 2."""
    import orbax.checkpoint as ocp

    blank = expected and jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), expected._asdict())
    with local_copy(source) as folder, ocp.StandardCheckpointer() as checkpointer:
        return Weights(**checkpointer.restore(folder.resolve() / "default", blank))


def _read_exported(source: Path, expected: Weights | None) -> Weights:
    arrays: dict[str, Any] = {
        name: array.astype(np.float32) for name, array in read_archive(source).items()
    }
    scale = arrays.pop("return_scale")
    params = traverse_util.unflatten_dict(arrays, sep="/")
    return Weights(params, params, scale)
