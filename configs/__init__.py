"""The presets, as YAML files beside this one."""

from pathlib import Path

FOLDER = Path(__file__).parent


def presets() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.yaml"))}
