"""The sizes of a network's weights and layers, read from its traced program.

Only the results of matrix products and convolutions are counted. XLA fuses most of what lies
between them, and so the count needs to know nothing of how the network is put together.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import jax
from jax.extend.core import Jaxpr, JaxprEqn, jaxprs_in_params

from muzero.memory import bytes_of
from muzero.models.learned import LearnedModel


class NetworkBytes(NamedTuple):
    weights: int
    # For one sample:
    representation: list[int]  # The layers from an observation to its latent state.
    step: list[int]  # All other layers, which run at each step of an unroll.
    latent: int


def network_bytes(model: LearnedModel, on_cpu: bool) -> NetworkBytes:
    # Initialising runs every part of the networks once, on one sample.
    whole, params = jax.make_jaxpr(lambda: model.init(0), return_shape=True)()
    observation = jax.ShapeDtypeStruct((1, *model.input_shape), model.spec.observations.dtype)
    root, latent = jax.make_jaxpr(lambda *inputs: model.root(*inputs).embedding, return_shape=True)(
        params, observation
    )
    representation = list(_layers(_needed_for_outputs(root.jaxpr), on_cpu))
    step = Counter(_layers(whole.eqns, on_cpu)) - Counter(representation)
    return NetworkBytes(bytes_of(params), representation, list(step.elements()), bytes_of(latent))


def _layers(equations: Iterable[JaxprEqn], on_cpu: bool) -> Iterator[int]:
    """The bytes of each product's result, once for each turn of a scan."""
    for equation in equations:
        name = equation.primitive.name
        if name in ("dot_general", "conv_general_dilated"):
            result: Any = equation.outvars[0].aval
            # A CPU computes in float32, and convolves by way of shifted copies of the planes.
            on_a_cpu = 4 if name == "dot_general" else 8
            yield result.size * (on_a_cpu if on_cpu else result.dtype.itemsize)
        turns = equation.params["length"] if name == "scan" else 1
        for inner in jaxprs_in_params(equation.params):
            yield from turns * list(_layers(inner.eqns, on_cpu))


def _needed_for_outputs(program: Jaxpr) -> Iterator[JaxprEqn]:
    needed = set(map(id, program.outvars))
    for equation in reversed(program.eqns):
        if needed.intersection(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
            yield equation
