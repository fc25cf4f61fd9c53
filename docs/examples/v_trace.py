"""A value target of your own: V-trace (Espeholt et al., 2018), which corrects for exploration.

muzero train cartpole algorithm=v_trace --import docs/examples/v_trace.py
"""

import dataclasses

import jax
import jax.numpy as jnp

import muzero


@dataclasses.dataclass(frozen=True)
class Settings:
    largest_weight: float = 1.0  # ρ̄, which bounds the weight of each step's error.
    largest_trace: float = 1.0  # c̄, which bounds how much of the later errors passes back.


def build(config, spec, simulator):
    settings = config.v_trace

    def v_trace(window):
        """The value of the search's policy π, from moves that were chosen by μ.

        z_t = v_t + ρ_t·δ_t + d_t·c_t·(z_{t+1} - v_{t+1}), with δ_t = r_t + d_t·v_{t+1} - v_t.
        """
        values = window.target_network().value  # [B, T + 1]
        policies = window.search_policies[:, :-1]  # [B, T, A]
        taken = jnp.take_along_axis(policies, window.actions[..., None], -1)[..., 0]
        ratios = jnp.where(window.in_episode, taken / window.action_probabilities, 0.0)

        errors = window.rewards + window.discounts * values[:, 1:] - values[:, :-1]
        errors *= jnp.minimum(ratios, settings.largest_weight)
        traces = window.discounts * jnp.minimum(ratios, settings.largest_trace)

        def back_one_step(later, step):
            error, trace = step
            return error + trace * later, error + trace * later

        nothing = jnp.zeros_like(errors[:, 0])
        _, corrections = jax.lax.scan(back_one_step, nothing, (errors.T, traces.T), reverse=True)
        return values[:, :-1] + corrections.T

    return dataclasses.replace(muzero.algorithms.muzero(config, spec), value_target=v_trace)


muzero.register("v_trace", build, settings=Settings)

if __name__ == "__main__":
    print(muzero.train("cartpole", {"algorithm": "v_trace"}).summary["eval_return"])
