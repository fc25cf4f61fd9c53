"""Forms of the engine: ways to descend and back up that grow the same tree."""

import jax

from muzero.search.forms.base import Form
from muzero.search.forms.lockstep import Lockstep
from muzero.search.forms.scalar import Scalar
from muzero.search.forms.sweep import Sweep
from muzero.search.tree import at_most

FORMS: dict[str, Form] = {"scalar": Scalar(), "sweep": Sweep(), "lockstep": Lockstep()}

_MOST_SWEPT_SLOTS = 2**16
"""A sweep reads every child slot in every simulation, so large trees walk their paths instead."""


def choose_form(name: str, num_simulations: int, num_actions: int, sweeps: bool = True) -> Form:
    """The form called `name`; for "auto", the one meant for JAX's default backend.

    Without `sweeps` it is one that can back up a leaf long after the descent that found it.
    """
    if name != "auto":
        return FORMS[name]
    if jax.default_backend() == "cpu":
        return FORMS["scalar"]
    slots = num_simulations * at_most(num_actions, num_simulations)
    return FORMS["sweep" if sweeps and slots <= _MOST_SWEPT_SLOTS else "lockstep"]
