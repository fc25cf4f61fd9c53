"""Small random models for testing the search."""

import jax
import jax.numpy as jnp
import mctx
import numpy as np


def random_model(seed, batch, actions, *, sharpness=1.0, width=8):
    """Parameters and a root for `recurrent_fn`."""
    rng = np.random.default_rng(seed)

    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    heads = normal(width, actions + 3) / width**0.5
    heads[:, 3:] *= sharpness
    params = dict(
        state=normal(width, width) / width**0.5, action=normal(actions, width), heads=heads
    )
    root = mctx.RootFnOutput(
        prior_logits=sharpness * normal(batch, actions),
        value=normal(batch),
        embedding=dict(state=normal(batch, width), moves=np.zeros(batch, np.int32)),
    )
    return jax.tree.map(jnp.asarray, (params, root))


def recurrent_fn(params, key, action, embedding):
    """Discounts are 0.9, -0.9 or 0, depending on the state."""
    state = jnp.tanh(embedding["state"] @ params["state"] + params["action"][action])
    heads = state @ params["heads"]
    discount = jnp.where(heads[:, 2] > 1.2, 0.0, jnp.where(heads[:, 2] > 0, -0.9, 0.9))
    output = mctx.RecurrentFnOutput(
        reward=0.3 * heads[:, 0], discount=discount, prior_logits=heads[:, 3:], value=heads[:, 1]
    )
    return output, dict(state=state, moves=embedding["moves"] + 1)


def random_invalid(seed, batch, actions):
    """Masks that range from one legal action to all."""
    rng = np.random.default_rng(seed)
    invalid = rng.random((batch, actions)) < rng.random((batch, 1)) ** 2
    invalid[np.arange(batch), rng.integers(actions, size=batch)] = False
    return jnp.asarray(invalid, jnp.float32)


def same_trees(ours, theirs):
    """`[B]` whether two batches of mctx trees have the same edges, grown in the same order."""
    return np.all(np.asarray(ours.children_index == theirs.children_index), axis=(1, 2)) & np.all(
        np.asarray(ours.children_visits == theirs.children_visits), axis=(1, 2)
    )
