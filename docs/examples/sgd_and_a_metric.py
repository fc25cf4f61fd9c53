"""An optimiser and a metric of your own: SGD with a falling rate, and the value's error."""

import dataclasses

import jax.numpy as jnp
import optax

import muzero


def value_error(unrolled, batch):
    return jnp.abs(unrolled.support.mean(unrolled.prediction.value[:, 0]) - batch.values[:, 0])


def build(config, spec, simulator):
    rate = optax.piecewise_constant_schedule(0.05, {800: 0.3})
    optimizer = optax.chain(optax.clip_by_global_norm(2.0), optax.sgd(rate, momentum=0.9))
    algorithm = muzero.algorithms.gumbel_muzero(config, spec)
    return dataclasses.replace(algorithm, optimizer=optimizer, metrics={"value_error": value_error})


muzero.register("sgd_muzero", build)

if __name__ == "__main__":
    print(muzero.train("cartpole", {"algorithm": "sgd_muzero"}).metrics[-1])
