"""The prediction network: one hidden layer or more, and a linear head for each prediction."""

from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from muzero.networks.products import dense
from muzero.networks.torsos import MlpBlocks

_HEAD_PLANES = 8


@jax.tree_util.register_pytree_node_class
class Prediction(dict[str, Array]):
    """Each head's float32 logits for a batch of latent states, by name and as attributes.

    `policy` is `[B, A]`, and `value` `[B, bins]` is for the player to move. `reward` `[B, bins]`
    and `turn` `[B, 3]` describe the move that led to the state, so they mean nothing at a root.
    """

    def __getattr__(self, name: str) -> Array:
        if name not in self:
            raise AttributeError(f"The prediction has no '{name}' head, only {', '.join(self)}.")
        return self[name]

    def tree_flatten(self) -> tuple[tuple[Array, ...], tuple[str, ...]]:
        return tuple(self.values()), tuple(self)

    @classmethod
    def tree_unflatten(cls, names: tuple[str, ...], logits: tuple[Array, ...]) -> "Prediction":
        return cls(zip(names, logits, strict=True))


class Heads(nn.Module):
    """Maps latent states to a `Prediction`, whose logits are all zero at first."""

    sizes: tuple[tuple[str, int], ...]  # Each head's name and size. Parameters go by this order.
    width: int
    blocks: int
    dtype: Any
    body: nn.Module | None = None  # In place of the hidden layers.

    @nn.compact
    def __call__(self, latent: Array) -> Prediction:
        if self.body is None:
            vector = as_vector(latent, self.dtype)
            hidden = dense(self.width, self.dtype)(vector)
            hidden = nn.relu(MlpBlocks(self.blocks, self.dtype)(hidden))
        else:
            hidden = lax.collapse(self.body(latent), 1)
        return Prediction({name: head(hidden, size, self.dtype) for name, size in self.sizes})


def as_vector(latent: Array, dtype: Any) -> Array:
    """Flattens latent states, after narrowing planes to a few channels. Call it inside a module."""
    if latent.ndim == 4:
        latent = nn.relu(dense(_HEAD_PLANES, dtype)(latent))
    return lax.collapse(latent, 1)


def head(hidden: Array, size: int, dtype: Any) -> Array:
    """A linear layer whose float32 logits start at zero. Call it inside a module."""
    layer = dense(size, dtype, kernel_init=nn.initializers.zeros)
    return layer(hidden).astype(jnp.float32)
