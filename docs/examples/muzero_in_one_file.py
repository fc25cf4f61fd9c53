"""Gumbel MuZero on CartPole, from top to bottom, out of our search, replay and targets.

Nothing else of the package is used, so this is a start for an idea that needs its own loop.
"""

import functools

import flax.linen as nn
import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import optax

import muzero
from muzero import search

ENVS, ACTIONS, WIDTH, SIMULATIONS = 8, 2, 64, 8
DISCOUNT, UNROLL, N_STEP, BATCH = 0.99, 3, 10, 64
BINS = np.linspace(0, 10, 41, dtype=np.float32) ** 2  # Returns reach 1 / (1 - γ) = 100.


class Networks(nn.Module):
    """The paper's three functions: h represents, g imagines a move, and f predicts."""

    def setup(self):
        self.h = nn.Sequential([nn.Dense(WIDTH), nn.relu, nn.Dense(WIDTH), nn.LayerNorm()])
        self.g = nn.Sequential([nn.Dense(WIDTH), nn.relu, nn.Dense(WIDTH)])
        self.f = nn.Sequential([nn.Dense(WIDTH), nn.relu, nn.Dense(ACTIONS + 1 + len(BINS))])

    def representation(self, observation):
        return self.h(observation * jnp.array([1, 1, 10, 1]))  # The angle is in small radians.

    def dynamics(self, latent, action):
        change = self.g(jnp.hstack([latent, 3 * jax.nn.one_hot(action, ACTIONS)]))
        return jax.nn.standardize(latent + change)

    def prediction(self, latent):
        """The policy's logits, the reward that led here, and the value's logits."""
        outputs = self.f(latent)
        return outputs[:, :ACTIONS], outputs[:, ACTIONS], outputs[:, ACTIONS + 1 :]

    def __call__(self, observation, action):
        return self.prediction(self.dynamics(self.representation(observation), action))


h, g, f = (
    functools.partial(Networks().apply, method=name)
    for name in ("representation", "dynamics", "prediction")
)
optimizer = optax.chain(
    optax.clip_by_global_norm(5), optax.adam(optax.linear_schedule(5e-3, 5e-4, 2000))
)


def mean(logits):
    return jax.nn.softmax(logits) @ BINS


def two_hot(x):
    return jax.vmap(lambda one_hot: jnp.interp(x, BINS, one_hot), out_axes=-1)(jnp.eye(len(BINS)))


@jax.jit
def plan(params, key, observation, noise):
    """Searches the learned model. Gives the actions, the improved policies and the values."""

    def recurrent_fn(params, key, action, latent):
        latent = g(params, latent, action)
        logits, reward, value = f(params, latent)
        discount = jnp.full_like(reward, DISCOUNT)
        return search.RecurrentFnOutput(
            reward=reward, discount=discount, prior_logits=logits, value=mean(value)
        ), latent

    latent = h(params, observation)
    logits, _, value = f(params, latent)
    root = search.RootFnOutput(prior_logits=logits, value=mean(value), embedding=latent)
    # Gaps in Q below `epsilon` are not stretched into a confident policy.
    scale_q = functools.partial(search.qtransform_completed_by_mix_value, epsilon=2.0)
    result = search.gumbel_muzero_policy(
        params, key, root, recurrent_fn, SIMULATIONS, qtransform=scale_q, gumbel_scale=noise
    )
    return result.action, result.action_weights, root.value


def loss(params, key, replay):
    """Unrolls the model along stored actions, against the policies, rewards and n-step returns."""
    windows, is_usable = replay.sample(key, BATCH, length=UNROLL + N_STEP + 1)
    observations, actions, policies = map(windows.read, ("observation", "action", "policy"))
    rewards, terminated, truncated = (
        windows.read(x)[:, :-1] for x in ("reward", "terminated", "truncated")
    )
    latents = jax.lax.stop_gradient(jax.vmap(h, (None, 0))(params, observations))
    values = jax.lax.stop_gradient(mean(jax.vmap(f, (None, 0))(params, latents)[2]))
    ends = {"terminated": terminated, "truncated": truncated, "final_values": values[:, 1:]}
    returns = muzero.n_step_targets(rewards, values, discount=DISCOUNT, n=N_STEP, **ends)

    # After a termination everything is worth 0. After a truncation nothing is known.
    is_over, is_cut = (jnp.pad(x.cumsum(1) > 0, ((0, 0), (1, 0))) for x in (terminated, truncated))
    latent, total = h(params, observations[:, 0]), 0.0
    for k in range(UNROLL + 1):
        logits, reward, value = f(params, latent)
        goes_on = ~is_over[:, k]
        terms = optax.softmax_cross_entropy(value, two_hot(returns[:, k] * goes_on))
        terms += goes_on * optax.softmax_cross_entropy(logits, 0.8 * policies[:, k] + 0.2 / ACTIONS)
        if k > 0:
            terms += jnp.square(reward - rewards[:, k - 1] * ~is_over[:, k - 1])
            terms += goes_on * 5 * jnp.square(latent - latents[:, k]).mean(-1)
        total += (terms * (is_usable & ~is_cut[:, k])).mean() / (UNROLL if k else 1)
        latent = g(params, optax.scale_gradient(latent, 0.5) if k else latent, actions[:, k])
    return total


@jax.jit
def update(params, state, key, replay):
    updates, state = optimizer.update(jax.grad(loss)(params, key, replay), state)
    return optax.apply_updates(params, updates), state


@functools.partial(jax.jit, donate_argnums=0)
def store(replay, row):
    return replay.append(jax.tree.map(lambda x: x[:, None], row), jnp.ones((ENVS, 1), bool))


def train(steps=16_000, seed=0):
    envs, key = gym.make_vec("CartPole-v1", ENVS), jax.random.key(seed)
    observation, _ = envs.reset(seed=seed)
    params = jax.jit(Networks().init)(key, observation, np.zeros(ENVS, int))
    state, replay, has_ended = optimizer.init(params), None, np.zeros(ENVS, bool)
    for step in range(steps // ENVS):
        key, search_key, sample_key = jax.random.split(key, 3)
        action, policy, value = plan(params, search_key, observation, 3.0)
        following, reward, terminated, truncated, _ = envs.step(np.asarray(action))
        # Gymnasium spends a step on each reset. Its row holds the episode's `final` observation.
        player = np.zeros(ENVS, np.int32)
        row = muzero.Row(
            observation, player, action, reward, terminated, truncated, has_ended, policy, value
        )
        replay = replay or muzero.Replay.empty(
            jax.tree.map(lambda x: jnp.asarray(x[0]), row), ENVS, steps // ENVS
        )
        replay, observation, has_ended = store(replay, row), following, terminated | truncated
        if step > UNROLL + N_STEP:
            params, state = update(params, state, sample_key, replay)
    return params


def evaluate(params):
    """The mean return of one episode in each of the environments, with no noise."""
    envs, returns, is_on = gym.make_vec("CartPole-v1", ENVS), np.zeros(ENVS), np.ones(ENVS, bool)
    observation, _ = envs.reset(seed=1000)
    while is_on.any():
        action = plan(params, jax.random.key(0), observation, 0.0)[0]
        observation, reward, terminated, truncated, _ = envs.step(np.asarray(action))
        returns, is_on = returns + reward * is_on, is_on & ~(terminated | truncated)
    return returns.mean()


if __name__ == "__main__":
    print(evaluate(train()))
