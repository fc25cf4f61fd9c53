"""Typed settings, and how presets, files and overrides combine into them."""

from muzero.config.loading import make_config
from muzero.config.schema import Config

__all__ = ["Config", "make_config"]
