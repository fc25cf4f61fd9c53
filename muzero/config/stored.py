"""The config of a stored run, which may be older than some of today's settings."""

from muzero.config.files import Settings, flatten
from muzero.config.schema import Config, Origin
from muzero.config.validation import validate
from muzero_envs.base import EnvSpec

_BEFORE_THE_KEY_EXISTED = {"network.value_mean": "transformed"}
"""What runs did before each key was added, where that is not the key's default."""


def stored_config(settings: Settings, spec: EnvSpec) -> Config:
    """A key that the run lacks has the value that the run behaved by, never its environment's."""
    settings = flatten(Config().model_dump()) | _BEFORE_THE_KEY_EXISTED | settings
    if settings["search.halving"] == "auto":
        settings["search.halving"] = _halving_on_a_cpu(settings, spec)
    return validate(settings).with_origin(Origin())


def _halving_on_a_cpu(settings: Settings, spec: EnvSpec) -> str:
    """Up to format 3, `auto` was decided by the hardware, which the folder does not record."""
    space, torso = spec.observations, settings["network.torso"]
    is_grid = len(space.encoded_shape) == 3 or space.image_shapes
    has_planes = torso in ("residual", "pixel") or (torso == "auto" and is_grid)
    is_wide = (has_planes or spec.num_actions >= 16) and settings["search.backend"] == "native"
    return "rounds" if is_wide else "sequential"
