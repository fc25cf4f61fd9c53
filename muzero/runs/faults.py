"""Failures of a run's storage, as errors that name their cause."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from muzero.locations import is_local, reason
from muzero_envs.errors import InputError, TrainingError


class FolderLost(TrainingError):
    """The run folder is no longer this process's to write to."""

    def __init__(self, folder: Path):
        super().__init__(
            f"{folder} was moved or removed during training, or another process took it over. "
            "If it was moved, resume it in its new place."
        )


@contextlib.contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turns a failure to write inside a run folder into a `TrainingError`."""
    failure = OSError if is_local(folder) else Exception  # Drivers share no error type.
    try:
        yield
    except (InputError, TrainingError, MemoryError):
        raise
    except failure as error:
        if is_local(folder) and not folder.is_dir():
            raise FolderLost(folder) from error
        raise TrainingError(f"Cannot write to {folder}: {reason(error)}.") from error
