"""A planner of your own: the regularised policy of Grill et al. (2020) in place of visit counts.

muzero train cartpole algorithm=rpo rpo.c=1.5 --import docs/examples/regularised_policy.py
"""

import dataclasses
import functools

import jax
import jax.numpy as jnp

import muzero
from muzero.search import muzero_policy, qtransform_by_parent_and_siblings


@dataclasses.dataclass(frozen=True)
class Settings:
    c: float = 1.25  # How strongly the policy is held to the prior.


def regularised_policy(prior, q, weight):
    """Maximises q·π - λ·KL(prior, π). That is λ·prior / (α - q), for the α that sums it to 1."""
    q = jnp.where(prior > 0, q, -jnp.inf)
    low, high = (q + weight * prior).max(-1, keepdims=True), q.max(-1, keepdims=True) + weight
    for _ in range(16):
        alpha = (low + high) / 2
        is_low = (weight * prior / (alpha - q)).sum(-1, keepdims=True) > 1
        low, high = jnp.where(is_low, alpha, low), jnp.where(is_low, high, alpha)
    policy = weight * prior / (high - q)
    return policy / policy.sum(-1, keepdims=True)


def build(config, spec, simulator):
    simulations = config.search.simulations

    def plan(key, root, context):
        search_key, action_key = jax.random.split(key)
        floor = config.search.min_q_range * context.return_scale + 1e-8
        scale_q = functools.partial(qtransform_by_parent_and_siblings, epsilon=floor)
        problem = context.params, search_key, root, context.model.step, simulations, ~context.legal
        noise = config.search.dirichlet_fraction * context.exploration
        tree = muzero_policy(*problem, qtransform=scale_q, dirichlet_fraction=noise).search_tree

        q = jax.vmap(scale_q, (0, None))(tree, tree.ROOT_INDEX)
        weight = (
            config.rpo.c * simulations**0.5 / (context.legal.sum(-1, keepdims=True) + simulations)
        )
        policy = regularised_policy(
            jax.nn.softmax(root.prior_logits, where=context.legal), q, weight
        )
        drawn = jax.random.categorical(action_key, jnp.log(policy))
        action = jnp.where(context.exploration > 0, drawn, policy.argmax(-1))
        return muzero.Plan(action, policy, tree.summary().value, tree)

    return dataclasses.replace(muzero.algorithms.muzero(config, spec), planner=plan)


muzero.register("rpo", build, settings=Settings)

if __name__ == "__main__":
    print(muzero.train("cartpole", {"algorithm": "rpo"}).summary["eval_return"])
