"""The models that the benchmark searches. All have random weights."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import mctx
import numpy as np
from jax import Array

Priors = Literal["flat", "peaked"]
_LOGIT_SCALE = {"flat": 1.0, "peaked": 8.0}
_BOARD = (6, 7)
_RESIDUAL_BLOCKS = 2


class Shape(NamedTuple):
    batch: int
    simulations: int
    actions: int  # Ignored for a game.
    width: int
    model: str = "mlp"  # Or "residual", or a pgx game to plan in.


GRID = [
    Shape(1, 50, 4, 64),
    Shape(1, 800, 7, 64),
    Shape(64, 16, 6, 64),
    Shape(64, 50, 18, 64),
    Shape(256, 32, 7, 128),
    Shape(256, 50, 18, 64),
    Shape(64, 200, 82, 64),
    Shape(32, 800, 7, 64),
]
MODELS = [
    Shape(32, 32, 7, 32, "residual"),
    Shape(128, 64, 7, 64, "connect_four"),
    Shape(16, 50, 4672, 64, "chess"),
]
LARGE_BATCHES = [
    shape._replace(batch=batch)
    for shape in (Shape(0, 50, 18, 128), Shape(0, 200, 82, 64), *MODELS[:2])
    for batch in (128, 1024, 4096)
] + [MODELS[2]._replace(batch=1024)]
SUITES = {"grid": GRID, "models": MODELS, "large": LARGE_BATCHES}


class Workload(NamedTuple):
    params: Any
    root: mctx.RootFnOutput
    invalid_actions: Array | None
    recurrent_fn: mctx.RecurrentFn

    def as_afterstates(self) -> tuple[Callable[..., Any], Callable[..., Any]]:
        """The model as Stochastic MuZero's two functions, with as many outcomes as actions."""

        def decide(*inputs: Any) -> tuple[Any, Any]:
            output, embedding = self.recurrent_fn(*inputs)
            fields = dict(chance_logits=output.prior_logits, afterstate_value=output.value)
            return mctx.DecisionRecurrentFnOutput(**fields), embedding

        def happen(*inputs: Any) -> tuple[Any, Any]:
            output, embedding = self.recurrent_fn(*inputs)
            fields = dict(output)
            fields["action_logits"] = fields.pop("prior_logits")
            return mctx.ChanceRecurrentFnOutput(**fields), embedding

        return decide, happen


def make_workload(shape: Shape, priors: Priors) -> Workload:
    rng = np.random.default_rng(0)

    def weights(*size: int, fan_in: int | None = None) -> np.ndarray:
        return (rng.normal(size=size) / (fan_in or size[0]) ** 0.5).astype(np.float32)

    build = {"mlp": _mlp, "residual": _residual}.get(shape.model, _simulator)
    params, embedding, recurrent_fn = build(shape, weights, _LOGIT_SCALE[priors])
    # One step from the start gives each root a different state and prior.
    legal = getattr(embedding, "legal_action_mask", np.ones((shape.batch, shape.actions), bool))
    action = np.argmax(legal * rng.random(legal.shape), -1).astype(np.int32)
    output, embedding = jax.jit(recurrent_fn)(params, jax.random.key(0), action, embedding)
    root = mctx.RootFnOutput(
        prior_logits=output.prior_logits, value=output.value, embedding=embedding
    )
    invalid = ~embedding.legal_action_mask if build is _simulator else None
    return Workload(jax.device_put(params), root, invalid, recurrent_fn)


Weights = Callable[..., np.ndarray]
Model = tuple[Any, Any, mctx.RecurrentFn]


def _predict(features: Array, heads: Array, logit_scale: float) -> mctx.RecurrentFnOutput:
    outputs = features @ heads
    return mctx.RecurrentFnOutput(
        reward=0.1 * outputs[:, 0],
        discount=jnp.full_like(outputs[:, 0], 0.997),
        prior_logits=logit_scale * outputs[:, 2:],
        value=outputs[:, 1],
    )


def _mlp(shape: Shape, weights: Weights, logit_scale: float) -> Model:
    def recurrent_fn(params: Any, key: Array, action: Array, state: Array) -> tuple[Any, Array]:
        state = jnp.tanh(state @ params["state"] + params["action"][action])
        return _predict(state, params["heads"], logit_scale), state

    params = dict(
        state=weights(shape.width, shape.width),
        action=weights(shape.actions, shape.width, fan_in=1),
        heads=weights(shape.width, shape.actions + 2),
    )
    return params, weights(shape.batch, shape.width, fan_in=1), recurrent_fn


def _residual(shape: Shape, weights: Weights, logit_scale: float) -> Model:
    def convolve(planes: Array, kernel: Array) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        return jax.lax.conv_general_dilated(planes, kernel, (1, 1), "SAME", None, None, layout)

    def recurrent_fn(params: Any, key: Array, action: Array, state: Array) -> tuple[Any, Array]:
        state += params["action"][action]
        for first, second in params["blocks"]:
            state += convolve(jax.nn.relu(convolve(state, first)), second)
        state = jnp.tanh(state)
        return _predict(state.reshape(len(state), -1), params["heads"], logit_scale), state

    planes = (*_BOARD, shape.width)
    kernel = dict(fan_in=9 * shape.width)
    params = dict(
        action=weights(shape.actions, *planes, fan_in=1),
        blocks=[
            [weights(3, 3, shape.width, shape.width, **kernel) for _ in range(2)]
            for _ in range(_RESIDUAL_BLOCKS)
        ],
        heads=weights(int(np.prod(planes)), shape.actions + 2),
    )
    return params, weights(shape.batch, *planes, fan_in=1), recurrent_fn


def _simulator(shape: Shape, weights: Weights, logit_scale: float) -> Model:
    """A pgx game's true rules, with a two-layer network on its observations."""
    import pgx

    game = pgx.make(shape.model)

    def recurrent_fn(params: Any, key: Array, action: Array, state: Any) -> tuple[Any, Any]:
        mover = state.current_player
        state = jax.vmap(game.step)(state, action)
        features = state.observation.reshape(len(action), -1).astype(jnp.float32)
        guess = _predict(jnp.tanh(features @ params["torso"]), params["heads"], logit_scale)
        lowest = jnp.finfo(jnp.float32).min
        output = mctx.RecurrentFnOutput(
            reward=state.rewards[jnp.arange(len(action)), mover],
            discount=jnp.where(state.terminated, 0.0, -1.0),
            prior_logits=jnp.where(state.legal_action_mask, guess.prior_logits, lowest),
            value=jnp.tanh(guess.value),
        )
        return output, state

    state = jax.jit(jax.vmap(game.init))(jax.random.split(jax.random.key(0), shape.batch))
    # Few of a board's features are set, so these weights are not scaled by their number.
    params = dict(
        torso=weights(state.observation[0].size, shape.width, fan_in=2),
        heads=weights(shape.width, state.legal_action_mask.shape[1] + 2),
    )
    return params, state, recurrent_fn
