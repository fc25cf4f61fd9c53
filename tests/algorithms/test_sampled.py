"""Sampled MuZero: its prior, its policies, and actions in the environment's own form."""

from types import SimpleNamespace

import gymnasium as gym
import jax
import jax.numpy as jnp
import mctx
import numpy as np
import pytest
import scipy.stats
from tiny import TINY

import muzero
from muzero.algorithms.sampled import SampledEmbedding, SampledModel
from muzero.models.base import merged_logits
from muzero.networks.distributions import Categorical, Gaussian
from muzero.search.planners import Plan
from muzero_envs.actions import describe_actions
from muzero_envs.base import Turn
from muzero_envs.pure import random_action

KEY = jax.random.key(0)


class Aim(gym.Env):
    """One step, which pays more the nearer the action is to the goal."""

    observation_space = gym.spaces.Box(0, 1, (1,))

    def __init__(self, action_space, goal):
        self.action_space, self.goal = action_space, np.array(goal)

    def reset(self, *, seed=None, options=None):
        return np.ones(1, np.float32), {}

    def step(self, action):
        assert action in self.action_space and action.dtype == self.action_space.dtype
        return np.ones(1, np.float32), -float(abs(action - self.goal).sum()), True, False, {}


def test_equal_draws_become_one_edge():
    logits = merged_logits(jnp.array([[[7], [900], [7], [7]]]), jnp.full((1, 4), 0.25))
    np.testing.assert_allclose(np.exp(logits), [[0.75, 0.25, 0, 0]])


def test_a_plan_names_actions_and_not_slots():
    model = SampledModel(None, Categorical((1000,), True), 2, 1.0)
    root = SimpleNamespace(embedding=SampledEmbedding(None, jnp.array([[[7.0], [900.0]]])))
    plan = model.leave(Plan(jnp.array([1]), jnp.array([[0.75, 0.25]]), None, None), root)
    assert plan.action == 900 and plan.policy.tolist() == [[[7, 0.75], [900, 0.25]]]


def test_the_corrected_prior_is_the_policy_though_draws_are_flatter_and_none_is_illegal():
    policy = np.array([0.7, 0.2, 0.5, 0.1])
    logits = jnp.tile(jnp.log(policy), (200, 1))
    root = mctx.RootFnOutput(prior_logits=logits, value=None, embedding=None)
    model = SampledModel(SimpleNamespace(root=lambda *_: root), Categorical((4,), True), 64, 3.0)
    legal = jnp.tile(jnp.arange(4) != 2, (200, 1))
    root, _ = jax.jit(model.enter)(None, KEY, Turn(None, legal, None))
    draws = np.asarray(root.embedding.draws, int).ravel()
    flatter = policy ** (1 / 3) * legal[0]
    np.testing.assert_allclose(np.bincount(draws) / draws.size, flatter / flatter.sum(), atol=0.02)
    prior = np.bincount(draws, jax.nn.softmax(root.prior_logits).ravel()) / 200
    np.testing.assert_allclose(prior, policy * legal[0], atol=0.02)


def test_no_draw_is_illegal_though_a_compiled_sum_is_not_level_over_zeros(monkeypatch):
    rng = np.random.default_rng(0)
    legal = rng.random(6000) < 0.1
    logits = jnp.asarray(np.where(legal, rng.normal(size=6000), -1e30), jnp.float32)[None]
    # The rare draws that matter are those at the sums themselves.
    totals = jax.nn.softmax(logits).cumsum(-1)
    levels = (totals / totals[:, -1:]).clip(1e-7, 1 - 1e-7)[None]
    monkeypatch.setattr("muzero.search.noise.uniform", lambda *_, **__: levels)
    draws = Categorical((6000,), True).draw(logits, KEY, 6000, 1.0)
    assert legal[np.asarray(draws, int)].all()
    assert legal[random_action(jax.nn.softmax(logits), levels[0, 0, ::4])].all()


def test_gaussian_draws_follow_its_density():
    policy, outputs = Gaussian(1), jnp.tile(jnp.array([0.4, -1.0]), (4000, 1))
    draws = policy.draw(outputs, KEY, 3, 1.0)
    fitted = scipy.stats.norm(draws.mean(), draws.std())
    np.testing.assert_allclose(policy.entropy(outputs[0]), fitted.entropy(), atol=0.03)
    logs = policy.log_probability(outputs, draws)
    assert abs(logs - fitted.logpdf(draws[..., 0])).mean() < 0.03


@pytest.mark.parametrize(
    ("space", "action", "own"),
    [
        (
            gym.spaces.Box(np.array([[0.0, -8]]), np.array([[1.0, 0]]), dtype=float),
            [1, 0.5],
            [[1, -2]],
        ),
        (gym.spaces.Box(0, 255, (2,), np.uint8), [-1, 1], [0, 255]),
        (gym.spaces.MultiDiscrete([3, 2], start=[-1, 5]), [0, 1], [-1, 6]),
        (gym.spaces.MultiBinary(2), [1, 0], [1, 0]),
    ],
)
def test_actions_reach_the_environment_in_its_range_and_dtype(space, action, own):
    decoded = describe_actions(space)["vectors"].decode(np.array(action))
    assert decoded.tolist() == own and decoded.dtype == space.dtype


@pytest.mark.parametrize(
    ("space", "goal", "more"),
    [
        (gym.spaces.Box(np.array([0.0, -4]), np.array([2.0, 0]), dtype=float), [1.5, -3], []),
        (gym.spaces.MultiDiscrete([5, 3], start=[1, -1]), [4, -1], ["algorithm=sampled_muzero"]),
    ],
)
def test_it_is_chosen_unasked_learns_and_loads(space, goal, more, tmp_path):
    sizes = ["env_steps=3000", "replay.ratio=2", "optimizer.learning_rate=0.01", "discount=0.1"]
    sizes += ["search.simulations=8", "network.max_return=8", *more]
    config = muzero.make_config(TINY, sizes)
    run = muzero.train(config, env=lambda: Aim(space, goal), out=tmp_path, progress=False)
    action = muzero.load(tmp_path).act(np.ones(1))
    assert (
        run.config.algorithm == ("" if more else "gumbel_") + "sampled_muzero" and action in space
    )
    np.testing.assert_allclose(action, goal, atol=0.5)
    np.testing.assert_allclose(run.agent.with_simulations(0).act(np.ones(1)), goal, atol=0.5)
    latent = run.agent.initial_inference(np.ones((1, 1))).latent
    assert run.agent.recurrent_inference(latent, [goal]).reward > -0.7
    tree = run.agent.tree(np.ones(1))
    assert str(action) in tree.labels
    with pytest.raises(muzero.InputError, match="search.samples cannot change"):
        muzero.resume(tmp_path, ["search.samples=4"], env=lambda: Aim(space, goal))
    diagnosis = muzero.diagnose(run.agent, lambda: Aim(space, goal), steps=5, depth=1)
    assert diagnosis.rewards.errors[1] < 1


def test_a_very_large_discrete_space_is_sampled_too(tmp_path):
    env = lambda: Aim(gym.spaces.Discrete(6000, start=10), 10)  # noqa: E731
    run = muzero.train(
        env, TINY | {"env_steps": 40, "reward_clip": 1}, out=tmp_path, progress=False
    )
    assert run.agent.algorithm.model.policy_shape == (8, 2)
    assert run.agent.act(np.ones(1), legal=np.arange(6000) == 4321) == 4331


@pytest.mark.parametrize(
    ("target", "settings", "message"),
    [
        ("Pendulum-v1", ["algorithm=gumbel_muzero"], "Use algorithm=gumbel_sampled_muzero"),
        ("Pendulum-v1", ["search.rule=puct", "search.rave=5"], "sampled ones differ"),
        ("Pendulum-v1", ["opening_moves=2"], "needs Discrete actions"),
        (lambda: Aim(gym.spaces.Box(0, np.inf), 0), [], "no finite bounds"),
    ],
)
def test_parts_that_do_not_combine_are_refused(target, settings, message, tmp_path):
    with pytest.raises(muzero.InputError, match=message):
        muzero.train(target, settings, out=tmp_path)
