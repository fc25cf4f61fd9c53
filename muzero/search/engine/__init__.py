"""The engine, which grows a batch of trees by any rule. Start with `simulation.py`."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from muzero.search.engine.simulation import Engine, Step

__all__ = ["Engine", "Step"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: the engine imports the rules, which import helpers from this package.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from muzero.search.engine import simulation

    return getattr(simulation, name)
