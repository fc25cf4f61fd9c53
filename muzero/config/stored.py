"""The config of a stored run, which may be older than some of today's settings."""

from muzero.config.loading import Settings, flatten, validate
from muzero.config.schema import Config
from muzero_envs.base import EnvSpec

_BEFORE_THE_KEY_EXISTED = {"network.value_mean": "transformed"}
"""What runs did before each key was added, where that is not the key's default."""


def stored_config(settings: Settings, spec: EnvSpec) -> Config:
    """A key that the run lacks has the value that the run behaved by, never its environment's."""
    return validate(flatten(Config().model_dump()) | _BEFORE_THE_KEY_EXISTED | settings)
