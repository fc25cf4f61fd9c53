"""The errors that the command line reports without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message says what, and what would do."""


class TrainingError(RuntimeError):
    """Training cannot go on. The run folder keeps its last good checkpoint."""


class EnvironmentFault(TrainingError):
    """An environment's own code failed. What it raised is the `__cause__`."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM ended a run, after it was saved."""

    def __init__(self, signal: int, message: str):
        super().__init__(message)
        self.signal = signal


def nearest(name: str, choices: Iterable[str]) -> str:
    """A sentence that names the choice most like `name`."""
    by_folded = {choice.casefold(): choice for choice in choices}
    (closest,) = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return f"The nearest is '{by_folded[closest]}'."
