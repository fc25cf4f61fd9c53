"""A random game held in tables, and a slow, obvious search of it with every variant."""

import functools
import math
from typing import NamedTuple

import jax.numpy as jnp
import mctx
import numpy as np
from references import softmax

STATES, ACTIONS = 60, 4


class Embedding(NamedTuple):
    state: object
    moves: object


class TableGame:
    """Moves lead to higher states, and only the last one pays. Some keep the turn."""

    def __init__(self, seed):
        rng, shape = np.random.default_rng(seed), (STATES, ACTIONS)
        after = np.arange(STATES)[:, None] + rng.integers(1, 12, shape)
        ends = (after >= STATES) | (rng.random(shape) < 0.1)
        self.after = np.minimum(after, STATES - 1)
        self.reward = np.where(ends, rng.choice([-1.0, -1.0, 0.0, 1.0], shape), 0.0)
        self.discount = np.where(ends, 0.0, rng.choice([-1.0, -1.0, 1.0], shape))
        self.logits = rng.normal(size=shape)
        self.logits[rng.random(STATES) < 0.3, 2] = -np.inf
        self.value = rng.uniform(-0.8, 0.8, STATES)
        self.moves = rng.integers(-1, 2, shape)

    def root(self, states):
        embedding = Embedding(states, self.moves[states])
        root = mctx.RootFnOutput(
            prior_logits=self.logits[states], value=self.value[states], embedding=embedding
        )
        return root, self.logits[states] > -np.inf

    def step(self, key, action, embedding):
        at = embedding.state, action
        state, discount = jnp.asarray(self.after)[at], jnp.asarray(self.discount)[at]
        output = mctx.RecurrentFnOutput(
            reward=jnp.asarray(self.reward)[at],
            discount=discount,
            prior_logits=jnp.asarray(self.logits)[state],
            value=jnp.asarray(self.value)[state] * abs(discount),
        )
        return output, Embedding(state, jnp.asarray(self.moves)[state])

    @functools.cache  # noqa: B019
    def minimax(self, state, action=None):
        if action is None:
            return max(self.minimax(state, a) for a in self.legal(state))
        discount = self.discount[state, action]
        rest = discount and discount * self.minimax(self.after[state, action])
        return self.reward[state, action] + rest

    def legal(self, state):
        """Best prior first."""
        return [a for a in np.argsort(-self.logits[state]) if self.logits[state, a] > -np.inf]


class Node:
    def __init__(self, state, reward=0.0, discount=1.0):
        self.state, self.reward, self.discount = state, reward, discount
        self.returns, self.amaf, self.children = [], [], {}
        self.exact, self.under_way = None, 0

    @property
    def q(self):
        return self.reward + self.discount * np.mean(self.returns) if self.returns else 0.0


def search(game, state, simulations, *, c, rave, widening, leaves):
    """Textbook PUCT with RAVE, progressive widening, proofs and virtual loss. Returns the root."""
    root, seen_q = Node(state), []
    root.returns.append(game.value[state])

    def solution(node):
        proven = [child.exact for child in node.children.values() if child.exact is not None]
        return max(proven) if 1 in proven or len(proven) == len(game.legal(node.state)) else None

    def choose(node):
        children, prior = node.children, softmax(game.logits[node.state])
        if (value := solution(node)) is not None:
            return next(a for a, child in children.items() if child.exact == value)
        total = len(node.returns) + sum(child.under_way for child in children.values())
        best = max([-1, *(child.exact for child in children.values() if child.exact is not None)])

        def score(action):
            bonus = c * prior[action] * math.sqrt(total - (node is root))
            if (child := children.get(action)) is None:
                return bonus if len(children) < widening * math.sqrt(total) else -1e9
            visits = len(child.returns) + child.under_way
            loss = min(seen_q, default=np.mean(node.returns))
            q = (child.q * len(child.returns) + loss * child.under_way) / visits
            if child.amaf:
                beta = math.sqrt(rave / (3 * visits + rave))
                q = (1 - beta) * q + beta * np.mean(child.amaf)
            if child.exact is not None and (child.exact == -1 or child.exact < best):
                return -math.inf
            return (q if child.exact is None else child.exact) + bonus / (1 + visits)

        return max(game.legal(node.state)[: len(children) + 1], key=score)

    def descend():
        """The path as (parent, action, child), and whether it ended on another's leaf."""
        path, node = [], root
        while node is root or (node.returns and node.discount):
            at = node.state, (action := choose(node))
            if is_new := action not in node.children:
                node.children[action] = Node(game.after[at], game.reward[at], game.discount[at])
            path.append((node, action, node := node.children[action]))
        for *_, child in path:
            child.under_way += 1
        return path, not (is_new or node.returns)

    def back_up(path):
        leaf = path[-1][2]
        value, moves = game.value[leaf.state] * abs(leaf.discount), game.moves[leaf.state]
        leaf.returns.append(value)
        exact = None if leaf.discount else 0.0
        for parent, action, child in reversed(path):
            seen_q.append(child.q)
            value, moves = child.reward + child.discount * value, moves * child.discount
            moves[action] = 1
            parent.returns.append(value)
            for other, sibling in parent.children.items():
                sibling.amaf += [value] * int(moves[other] > 0)
            if exact is not None:
                child.exact = child.reward + child.discount * exact
                exact = solution(parent)

    for done in range(0, simulations, leaves):
        descents = [descend() for _ in range(min(leaves, simulations - done))]
        for path, collided in descents:
            for *_, child in path:
                child.under_way -= 1
            if not collided:
                back_up(path)
    return root
