"""The true rules of a game with chance, which can only be drawn from."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from mctx import RecurrentFnOutput, RootFnOutput

from muzero.models.base import merged_logits
from muzero.models.simulated import Position, SimulatedModel, play
from muzero.networks.networks import Params
from muzero.search import noise
from muzero.search.variants.chance import actions_or_outcomes
from muzero_envs.errors import InputError


class ChanceEmbedding(NamedTuple):
    position: Position
    action: Array  # The one that waits for chance; -1 at a decision.
    seed: Array  # Of its draws.


@dataclass(frozen=True)
class StochasticSimulatedModel(SimulatedModel):
    """A chance node plays its action `draws` times. Equal results are one outcome, as likely as it
    was frequent. The node's first value is that of its first draw.
    """

    draws: int = 128

    @property
    def outcomes(self) -> int:
        return self.draws

    def root(self, params: Params, observation: Array, state: Any = None) -> RootFnOutput:
        root, none = super().root(params, observation, state), jnp.full(len(observation), -1)
        return root.replace(
            embedding=ChanceEmbedding(root.embedding, none, none.astype(jnp.uint32))
        )

    def step(
        self, params: Params, key: Array, action: Array, embedding: Any
    ) -> tuple[RecurrentFnOutput, Any]:
        edge, (position, waiting, seed) = action, embedding
        decides, rows = waiting < 0, jnp.arange(len(edge))
        action = jnp.where(decides, edge, waiting)
        seed = jnp.where(decides, noise.random_words(key, edge.shape, stream=2**30), seed)
        seeds = noise.scramble(seed[:, None] + jnp.arange(2 * self.draws, dtype=jnp.uint32))

        def draw(seeds: Array) -> Any:
            state, mover, _ = position
            return play(self.simulator, state, mover, action, self.discount, seeds)

        results = jax.vmap(draw, 1, 1)(seeds.reshape(len(edge), self.draws, 2))
        which = jnp.where(decides, 0, edge - self.simulator.spec.num_actions)
        result = jax.tree.map(lambda field: field[rows, which], results)
        output, following = self._arrive(params, key, *result)
        identities = _hashes((results[0].state, *results[1:]))
        odds = merged_logits(identities[..., None], jnp.ones(identities.shape))
        output = RecurrentFnOutput(
            reward=jnp.where(decides, 0.0, output.reward),
            discount=jnp.where(decides, 1.0, output.discount),
            prior_logits=actions_or_outcomes(decides, output.prior_logits, odds),
            value=jnp.where(decides, output.reward + output.discount * output.value, output.value),
        )
        stays = lambda old, new: jax.vmap(jnp.where)(decides, old, new)  # noqa: E731
        position = jax.tree.map(stays, position, following)
        return output, ChanceEmbedding(position, jnp.where(decides, action, -1), seed)


def _hashes(tree: Any) -> Array:
    """`[B, K]` uint32, from leaves `[B, K, ...]`."""
    total = jnp.uint32(0)
    for leaf in jax.tree.leaves(tree):
        if jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            raise InputError(
                "The simulator's state holds a random key, which would show a search the real "
                "draws. Take all randomness from the key that step is given."
            )
        leaf = leaf.reshape(*leaf.shape[:2], -1)
        if jnp.issubdtype(leaf.dtype, jnp.floating):
            leaf = lax.bitcast_convert_type(leaf.astype(jnp.float32), jnp.uint32)
        places = noise.scramble(1 + jnp.arange(leaf.shape[-1], dtype=jnp.uint32))
        words = noise.scramble(leaf.astype(jnp.uint32) + places).sum(-1, dtype=jnp.uint32)
        total = noise.scramble(total + words)
    return total
