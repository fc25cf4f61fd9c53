"""Planning where chance has a say: in the true rules."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from tiny import TINY

import muzero
from muzero_envs.pgx_env import make_pgx
from muzero_envs.probes import Coin

START = np.arange(3) == 2


class Lottery(Coin):
    """The gamble ends at once, and pays 2 one time in five."""

    def step(self, state, action, key):
        reward = jnp.where(action == 1, 2.0 * jax.random.bernoulli(key, 0.2), 0.6)
        return state, self.turn(state), reward, jnp.bool_(True)


def gamble(tree):
    """Its Q, and its outcomes' nodes, most visited first."""
    (node,) = np.flatnonzero((tree.parent == 0) & (tree.action == 1))
    outcomes = np.flatnonzero(tree.parent == node)
    return tree.q[node], outcomes[np.argsort(-tree.visits[outcomes])]


def test_uct_reacts_to_a_coin_that_it_has_not_seen():
    tree = muzero.load("uct", env=Coin).tree(START, state=np.int32(2))
    q, sides = gamble(tree)
    assert q == pytest.approx(1, abs=0.06) and tree.principal_variation()[0] == 1
    np.testing.assert_allclose(tree.prior[sides], [0.5, 0.5], atol=0.12)


def test_uct_averages_over_a_lottery_and_is_not_lured_by_a_lucky_draw():
    uct = muzero.load("uct", env=Lottery).with_search(draws=256, simulations=60)
    assert {uct.act(START, state=np.int32(2)) for _ in range(4)} == {0}
    assert gamble(uct.tree(START, state=np.int32(2)))[0] == pytest.approx(0.4, abs=0.2)


def test_a_state_that_holds_the_real_draws_is_refused(tmp_path):
    class Leaky(Coin):
        def reset(self, key):
            return key, self.turn(key)

        def step(self, state, action, key):
            return state, self.turn(state), jnp.float32(0), jnp.bool_(True)

        def turn(self, state):
            return super().turn(2)

    with pytest.raises(muzero.InputError, match="holds a random key"):
        muzero.train(Leaky, TINY | {"algorithm": "alphazero"}, out=tmp_path, progress=False)


def test_2048s_symmetries_commute_with_its_moves():
    game, rng = make_pgx("2048"), np.random.default_rng(0)
    start, _ = game.reset(jax.random.key(0))
    board = rng.integers(1, 4, 16).astype(np.int32)

    @jax.jit
    def reward(board, action):
        state = start._replace(
            game=start.game.replace(_board=board, legal_action_mask=jnp.ones(4, bool))
        )
        return game.step(state, action, jax.random.key(0))[2]

    rewards = np.array([reward(board, action) for action in range(4)])
    assert rewards[0] != rewards[1]
    for cells, actions in zip(*game.symmetries, strict=True):
        assert [reward(board[cells], action) for action in range(4)] == rewards[actions].tolist()
        moves = np.array([-1, -4, 1, 4])
        assert (cells[5 + moves] - cells[5] == moves[actions]).all()
