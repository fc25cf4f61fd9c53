import numpy as np

import muzero
from muzero.acting.player import RandomPlayer
from muzero.evaluation.standings import Standings, bradley_terry
from muzero_envs.probes import ExtraTurn, TakeAway


class Scripted(RandomPlayer):
    def __init__(self, rule, game):
        super().__init__(muzero.Config(), game.spec)
        self.rule, self.seen = rule, []

    def choose(self, turn):
        left = turn.observation.argmax(-1)
        self.seen.append(left)
        return np.minimum(self.rule(left), left) - 1


def test_seats_are_swapped_and_the_winner_is_credited():
    # From seven stones, the opener wins with perfect play, and so does anyone who meets "greedy".
    game = TakeAway()
    players = {
        "perfect": Scripted(lambda left: np.maximum(left % 3, 1), game),
        "twin": Scripted(lambda left: np.maximum(left % 3, 1), game),
        "greedy": Scripted(lambda left: 2 + 0 * left, game),
    }
    standings = muzero.arena(players, lambda: game, games=5, opening_moves=0)
    assert standings.results[0, 1].tolist() == [1, -1, 1, -1, 1]
    assert standings.results[2, 0].tolist() == [-1] * 5
    twins, sweep, _ = standings.summary()["matches"]
    assert (twins["wins"], twins["draws"], twins["losses"], twins["score"]) == (3, 0, 2, 0.6)
    assert 0.4 < sweep["score_interval"][0] < 0.9 and sweep["score_interval"][1] == 1


def test_equal_players_split_every_shared_opening_also_when_turns_do_not_alternate():
    game = ExtraTurn(12)
    players = {name: Scripted(lambda left: 1 + left % 2, game) for name in "ab"}
    results = muzero.arena(players, lambda: game, games=600).results[0, 1].reshape(-1, 2)
    assert not results.sum(-1).any() and set(results[:, 0]) == {-1, 1}
    assert len(set(players["a"].seen[0])) > 2


def test_elo_of_known_shares():
    # 3 to 1 is 400·log₁₀ 3 = 190.85 points, and odds multiply along a chain.
    points = np.array([[0, 75, 90], [25, 0, 75], [10, 25, 0.0]])
    np.testing.assert_allclose(bradley_terry(points), [381.70, 190.85, 0], atol=0.01)


def test_intervals_cover_the_true_elo_when_an_openings_two_games_agree():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(100):
        games = np.repeat(np.where(rng.random(50) < 0.75, 1, -1), 2)
        results = np.array([[0 * games, games], [-games, 0 * games]])
        low, high = Standings(("a", "b"), results).summary()["players"][0]["elo_interval"]
        covered += low <= 190.85 <= high
    assert 90 <= covered <= 99  # Taking the games as independent would cover about 83.
