"""Translates the arguments of mctx's policies into the engine's rules, Q transforms and forms."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import mctx

from muzero.search.edges import Edges, Score
from muzero.search.engine.forms import FORMS, Form, choose_form
from muzero.search.mctx_compat.mirrored import Mirrored
from muzero.search.qtransforms import (
    AlreadyTransformed,
    CompletedQ,
    FixedRange,
    Number,
    QTransform,
    SiblingRange,
)
from muzero.search.rules import Puct, Rule

MctxQTransform = Callable[..., Any]

_EQUIVALENTS: dict[MctxQTransform, Callable[..., QTransform]] = {
    mctx.qtransform_by_min_max: FixedRange,
    mctx.qtransform_by_parent_and_siblings: SiblingRange,
    mctx.qtransform_completed_by_mix_value: CompletedQ,
}
_FLAGS = "rescale_values", "use_mixed_value"


def root(given: Any) -> mctx.RootFnOutput:
    """Reads a root as JAX arrays, from any object that has mctx's three fields."""
    fields = {name: getattr(given, name) for name in ("prior_logits", "value", "embedding")}
    return mctx.RootFnOutput(**jax.tree.map(jnp.asarray, fields))


def recurrent_output(given: Any) -> mctx.RecurrentFnOutput:
    """Reads a model's predictions as JAX arrays, from any object that has mctx's four fields."""
    names = "reward", "discount", "prior_logits", "value"
    return mctx.RecurrentFnOutput(**{name: jnp.asarray(getattr(given, name)) for name in names})


def qtransform(given: MctxQTransform) -> tuple[QTransform, MctxQTransform | None]:
    """Finds our version of one of mctx's Q transforms.

    Args:
        given: a function from an `mctx.Tree` and a node to scores `[A]`.

    Returns:
        Our version and None. Where we have none, `AlreadyTransformed` and the function, which
        the `Mirrored` form must then apply.
    """
    function, keywords = given, {}
    if isinstance(given, functools.partial) and not given.args:
        function, keywords = given.func, dict(given.keywords)
    for known, ours in _EQUIVALENTS.items():
        if function is known and not _any_by_action(*keywords.values()):
            keywords |= {flag: bool(keywords[flag]) for flag in _FLAGS if flag in keywords}
            renamed = {"min_range" if k == "epsilon" else k: v for k, v in keywords.items()}
            return ours(**renamed), None
    return AlreadyTransformed(), given


def as_mctx_qtransform(ours: Any) -> MctxQTransform:
    """Returns mctx's version of one of our Q transforms."""
    (function,) = (known for known, kind in _EQUIVALENTS.items() if kind is type(ours))
    keywords = {"epsilon" if k == "min_range" else k: v for k, v in ours._asdict().items()}
    return functools.partial(function, **keywords)


def puct_rule(
    given: MctxQTransform, c_init: Number, c_base: Number
) -> tuple[Rule, MctxQTransform | None]:
    """Builds the PUCT rule.

    Args:
        given: the Q transform, as mctx takes it.
        c_init: c₁, a scalar or `[A]`.
        c_base: c₂, a scalar or `[A]`.

    Returns:
        The rule, and the function that the `Mirrored` form must apply, if any.
    """
    if _any_by_action(c_init, c_base):
        constants = jax.lax.stop_gradient((c_init, c_base))
        return _ByAction(Puct(AlreadyTransformed(), *constants)), given
    ours, mirrored = qtransform(given)
    return Puct(ours, c_init, c_base), mirrored


def form(
    name: str, simulations: int, root: mctx.RootFnOutput, mirrored: MctxQTransform | None
) -> Form:
    """Returns the form called `name`, inside a `Mirrored` if there is a function to apply."""
    chosen = choose_form(name, simulations, root.prior_logits.shape[-1])
    if mirrored is None:
        return chosen
    return Mirrored(mirrored, FORMS["lockstep"] if chosen is FORMS["sweep"] else chosen)


def _any_by_action(*settings: Any) -> bool:
    """Whether any setting is an array, which mctx broadcasts against a node's actions."""
    return any(jnp.ndim(setting) for setting in settings)


@dataclass(frozen=True)
class _ByAction:
    """Hides a rule's arrays from the engine, which would read them as one entry for each root."""

    rule: Rule

    def at_root(self, edges: Edges) -> Score:
        return self.rule.at_root(edges)

    def below_root(self, edges: Edges) -> Score:
        return self.rule.below_root(edges)
