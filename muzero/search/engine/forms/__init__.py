"""Forms of the engine: ways to descend and back up that grow the same tree."""

import jax

from muzero.search.engine.forms.base import Form
from muzero.search.engine.forms.lockstep import Lockstep
from muzero.search.engine.forms.pallas import Pallas
from muzero.search.engine.forms.scalar import Scalar
from muzero.search.engine.forms.sweep import Sweep
from muzero.search.tree import at_most

FORMS: dict[str, Form] = {
    "scalar": Scalar(),
    "sweep": Sweep(),
    "lockstep": Lockstep(),
    "pallas": Pallas(),
}

_MOST_SWEPT_SLOTS = 2**16
"""A sweep reads every child slot in every simulation, so large trees walk their paths instead."""


def choose_form(name: str, num_simulations: int, num_actions: int, sweeps: bool = True) -> Form:
    """Chooses the form in which the engine runs.

    Args:
        name: a key of `FORMS`, or "auto" for the form that suits JAX's default backend.
        num_simulations: the size of the search.
        num_actions: the edges of a node.
        sweeps: False if leaves are backed up long after their descent, which a sweep cannot do.

    Returns:
        The form.
    """
    if name != "auto":
        return FORMS[name]
    if jax.default_backend() == "cpu":
        return FORMS["scalar"]
    slots = num_simulations * at_most(num_actions, num_simulations)
    return FORMS["sweep" if sweeps and slots <= _MOST_SWEPT_SLOTS else "lockstep"]
