"""Slow, obvious readings of the papers, in plain Python."""

import math


def n_step_target(t, rewards, values, terminated, truncated, final_values, players, gamma, n, lam):
    """The weighted mean of the 1- to n-step returns, each summed forwards."""

    def plain_return(steps):
        total = 0.0
        for i in range(t, t + steps):
            sign = 1 if players[i] == players[t] else -1
            total += sign * gamma ** (i - t) * rewards[i]
            if terminated[i]:
                return total
            if truncated[i]:
                return total + sign * gamma ** (i - t + 1) * final_values[i]
        sign = 1 if players[t + steps] == players[t] else -1
        return total + sign * gamma**steps * values[t + steps]

    n = min(n, len(rewards) - t)
    shorter = sum((1 - lam) * lam ** (k - 1) * plain_return(k) for k in range(1, n))
    return shorter + lam ** (n - 1) * plain_return(n)


def softmax(logits):
    odds = [math.exp(logit - max(logits)) for logit in logits]
    return [x / sum(odds) for x in odds]


class Node:
    """`model(state, action)` gives (state, reward, discount, logits, value)."""

    def __init__(self, state, reward, discount, logits, value):
        self.state, self.reward, self.discount = state, reward, discount
        self.logits, self.raw_value = logits, value
        self.returns = [value]
        self.children = {}

    @property
    def q(self):
        return self.reward + self.discount * sum(self.returns) / len(self.returns)

    def visits(self, action):
        return len(self.children[action].returns) if action in self.children else 0

    def simulate(self, action, choose, model, seen_q):
        if action in self.children:
            child = self.children[action]
            below = child.simulate(choose(child), choose, model, seen_q)
        else:
            child = self.children[action] = Node(*model(self.state, action))
            below = child.raw_value
        seen_q.append(child.q)
        self.returns.append(child.reward + child.discount * below)
        return self.returns[-1]


def puct_with_tree_range(root, model, simulations):
    """MuZero, appendix B: Q is scaled by the extremes seen anywhere in the tree."""
    seen_q = []

    def choose(node):
        total = len(node.returns)
        c = 1.25 + math.log((total + 19652 + 1) / 19652)

        def score(action):
            value = 0.0
            if action in node.children:
                value = (node.children[action].q - min(seen_q)) / max(
                    max(seen_q) - min(seen_q), 1e-8
                )
            return value + c * softmax(node.logits)[action] * math.sqrt(total) / (
                1 + node.visits(action)
            )

        return max(range(len(node.logits)), key=score)

    for _ in range(simulations):
        root.simulate(choose(root), choose, model, seen_q)


def sigma_of_completed_q(node):
    """Gumbel MuZero, equations 8, 10 and 33, with Q scaled to [0, 1] as in its appendix F."""
    prior, actions = softmax(node.logits), range(len(node.logits))
    total = sum(map(node.visits, actions))
    mixed = node.raw_value
    if total:
        weighted = sum(prior[a] * child.q for a, child in node.children.items())
        mixed = (mixed + total * weighted / sum(prior[a] for a in node.children)) / (1 + total)
    q = [node.children[a].q if a in node.children else mixed for a in actions]
    gain = (50 + max(map(node.visits, actions))) * 0.1
    return [gain * (x - min(q)) / max(max(q) - min(q), 1e-8) for x in q]


def improved_policy(node):
    return softmax([x + y for x, y in zip(node.logits, sigma_of_completed_q(node), strict=True)])


def sequential_halving(root, model, gumbel, legal, simulations, considered):
    """Gumbel MuZero, algorithm 2. Returns the chosen action."""

    def choose(node):
        policy = improved_policy(node)
        return max(range(len(policy)), key=lambda a: policy[a] - node.visits(a) / len(node.returns))

    def ranked(actions):
        sigma = sigma_of_completed_q(root)
        return sorted(actions, key=lambda a: -(gumbel[a] + root.logits[a] + sigma[a]))

    survivors = [a for a, allowed in enumerate(legal) if allowed]
    width, left = min(considered, len(survivors)), simulations
    phases = max(1, math.ceil(math.log2(width)))
    while left > 0:
        survivors = ranked(survivors)[:width]
        for _ in range(max(1, simulations // (phases * width))):
            if left > 0:
                survivors = ranked(survivors)[:left]
                for action in survivors:
                    root.simulate(action, choose, model, [])
                left -= len(survivors)
        width = max(2, width // 2)
    return ranked(survivors)[0]
