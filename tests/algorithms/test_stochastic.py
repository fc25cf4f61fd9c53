"""Stochastic MuZero: its losses against numbers worked by hand, and a coin that it must learn."""

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
import pytest
from toy_model import loss_and_gradients, one_move, toy_model

import muzero
from muzero.algorithms.stochastic import (
    StochasticModel,
    afterstate_loss,
    chance_loss,
    commitment_loss,
)
from muzero_envs.probes import Coin

LN3 = np.log(3)


class Encoder(nn.Module):
    @nn.compact
    def __call__(self, afterstate, observed, reward_and_sign):
        return (
            self.param("scale", nn.initializers.ones, ())
            * (observed - afterstate)
            * np.float32([0, LN3])
        )


def worked(term, **fields):
    """The state 1 leads to the afterstate 2, and 3 is observed. So e = (1/4, 3/4), c = (0, 1)."""
    model = toy_model(StochasticModel, chance_encoder=Encoder())
    batch = one_move([[[1], [3]]], **fields)
    losses, gradients = loss_and_gradients(
        term, model, batch, chance_encoder={"scale": jnp.float32(1)}
    )
    return losses[0], gradients["h"], gradients["g"], gradients["chance_encoder"]["scale"]


def test_an_afterstates_value_has_the_target_of_the_state_before_it():
    # Its bins have the probabilities (1/4, 3/4), and the target 0 is (1/2, 1/2).
    losses, h, g, encoder = worked(afterstate_loss, values=[[0.0, 1.0]])
    np.testing.assert_allclose(losses, [0, -np.log(0.25 * 0.75) / 2], rtol=1e-5)
    np.testing.assert_allclose([h, *g, encoder], [LN3 / 8, LN3 / 8, 0, 0, 0, 0], rtol=1e-5)


def test_the_chance_loss_moves_the_prediction_and_not_the_code():
    # The afterstate predicts (4/5, 1/5).
    losses, h, g, encoder = worked(chance_loss)
    np.testing.assert_allclose(losses, [0, np.log(5)], rtol=1e-5)
    slope = 0.8 * np.log(2)
    np.testing.assert_allclose([h, *g, encoder], [slope, slope, 0, 0, 0, 0], rtol=1e-5)


def test_the_commitment_loss_moves_only_the_encoder():
    # 2·(1 - e₁)² has the slope -4·(1/4) in e₁, and e₁ has the slope (3/16)·ln 3 in the scale.
    losses, h, g, encoder = worked(commitment_loss)
    np.testing.assert_allclose(losses, [0, 0.125], rtol=1e-5)
    np.testing.assert_allclose([h, *g, encoder], [0, 0, 0, 0, 0, -3 / 16 * LN3], rtol=1e-5)


def test_the_next_state_takes_the_hard_code_and_passes_its_gradient_straight_through():
    states, h, g, encoder = worked(lambda unrolled, _: unrolled.latents[..., 0] * jnp.array([0, 1]))
    np.testing.assert_allclose(states, [0, 2 + 2])
    np.testing.assert_allclose(
        [h, *g, encoder], [1, 1, 0, 0, 1, (2 - 0.5) * 3 / 16 * LN3], rtol=1e-5
    )


@pytest.mark.parametrize("term", [afterstate_loss, chance_loss, commitment_loss])
def test_nothing_is_learned_past_a_truncation(term):
    assert not worked(term, known=[[True, False]])[0].any()


@pytest.mark.parametrize(
    ("target", "setting", "message"),
    [
        ("2048", "targets.value_prefix=true", "chance branches it"),
        ("backgammon", "search.backend=mctx", "cannot be used with chance nodes"),
    ],
)
def test_parts_that_do_not_combine_are_refused(target, setting, message, tmp_path):
    with pytest.raises(muzero.InputError, match=message):
        muzero.train(target, [setting], out=tmp_path)


def test_stochastic_muzero_learns_both_sides_of_the_coin(tmp_path):
    settings = [
        "algorithm=gumbel_stochastic_muzero",
        "env_steps=8000",
        "search.simulations=8",
    ]
    settings += ["discount=1", "network.width=32", "network.max_return=2"]
    settings += ["network.bins=21", "targets.unroll=2", "targets.n=2", "evaluation.count=1"]
    start = np.arange(3) == 2
    run = muzero.train(Coin, settings, out=tmp_path, progress=False)
    tree = run.agent.with_search(rule="puct", simulations=200).tree(start)
    (gamble,) = np.flatnonzero((tree.parent == 0) & (tree.action == 1))
    codes = np.flatnonzero(tree.parent == gamble)
    assert tree.q[gamble] == pytest.approx(1, abs=0.1) and run.summary["eval_return"] == 1
    # Several codes may stand for one side, which shows in the reply that the search prefers.
    codes = [code for code in codes if tree.visits[code] > 3]
    replies = [max(np.flatnonzero(tree.parent == code), key=tree.q.take) for code in codes]
    sides = np.bincount(tree.action[replies], tree.prior[codes])
    np.testing.assert_allclose(sides, [0.5, 0.5], atol=0.1)

    # The model's own steps follow the likeliest side, after which one of the two replies pays.
    latent = run.agent.initial_inference(np.stack([start] * 2)).latent
    shown = run.agent.recurrent_inference(latent, [1, 1])
    rewards = run.agent.recurrent_inference(shown.latent, [0, 1]).reward
    assert shown.policy_logits.shape == (2, 2)
    np.testing.assert_allclose(np.sort(rewards), [0, 1], atol=0.15)
