"""Search over Python states. Every search has the same sizes, so that they compile once."""

import itertools
import math
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

import muzero

TARGET = "cabd"
EXAMPLES = Path(__file__).parents[2] / "docs/examples"


def propose(words):
    return [[word + letter for letter in "abcde" if letter not in word] for word in words]


def score(words):
    return [1000.0 * sum(map(str.__eq__, word, TARGET)) - 5000 for word in words]


def start(propose=propose, score=score, **options):
    options = {"batch": 4, "max_children": 5, "max_nodes": 300} | options
    return muzero.StateSearch("", propose, score, lambda word: len(word) == 4, **options)


def test_every_ending_is_scored_once_in_batches_and_then_the_search_stops():
    batches = []
    search = start(score=lambda words: batches.append(words) or score(words)).run(10_000)
    scored = list(itertools.chain(*batches))
    assert search.is_solved and search.best == (TARGET, -1000)
    assert len(search.finals) == math.perm(5, 4) and search.proposed == 1 + 5 + 20 + 60
    assert len(scored) == len(set(scored)) == search.scored and max(map(len, batches)) == 4


def test_scores_of_any_size_guide_the_search():
    search = start().run(60)
    assert search.best.state == TARGET and not search.is_solved
    assert search.principal_variation[:2] == ["c", "ca"]
    assert search.play(2).tree.labels[0] == "c"
    assert all(final.state[0] == "c" for final in search.run(1000).finals)


def test_a_sampler_is_asked_again_only_when_a_node_widens():
    rng = np.random.default_rng(0)
    search = start(lambda words: [[word + rng.choice(list("aab"))] for word in words], sampled=True)
    assert search.run(200).proposed == search.scored - 1 == 200
    search.run(2000)
    assert len(search.tree.labels) <= 300 and search.scored > 600
    letters = [final.state[1] for final in search.finals]
    commonest = max("ab", key=letters.count)
    assert search.vote(lambda word: word[1]) == (commonest, letters.count(commonest) / len(letters))


def test_dead_ends_are_no_answers():
    def only_b_goes_on(words):
        return [[word + "a", word + "b"] * ("a" not in word) for word in words]

    search = start(only_b_goes_on).run(100)
    assert search.is_solved and {final.state for final in search.finals} == {"bbba", "bbbb"}
    assert start(lambda words: [[] for _ in words]).run(100).best is None


def test_adaptive_widening_deepens_a_child_that_keeps_its_parents_promise():
    def widths(change):
        search = start(score=lambda words: [change * len(word) for word in words], **options)
        return (search.run(4).tree.parent == 0).sum()

    options = {"widening": "adaptive", "batch": 1, "c": 0.01}
    assert (widths(1), widths(-1)) == (1, 4)


def test_a_search_outlives_an_error_in_the_users_function():
    calls = itertools.count()
    search = start(score=lambda words: [1 / 0] if next(calls) == 5 else score(words))
    with pytest.raises(ZeroDivisionError):
        search.run(10_000)
    assert len(search.run(10_000).finals) == math.perm(5, 4)


@pytest.mark.parametrize(
    ("functions", "message"),
    [
        (dict(propose=lambda words: [word + "a" for word in words]), "one list of next states"),
        (dict(propose=lambda words: [list("abcdef")]), "6 next states, and max_children is 5"),
        (dict(score=lambda words: [math.nan] * len(words)), "score gave nan for ''"),
        (dict(score=lambda words: [0.0]), r"returned 1 numbers for \d states"),
    ],
)
def test_wrong_answers_from_the_users_functions_are_named(functions, message):
    with pytest.raises(muzero.InputError, match=message):
        start(**functions).run(20)


def test_a_states_text_stays_text_in_dot():
    search = start(lambda words: [['"];\\N&lt;'] for _ in words]).run(1)
    assert r'label="\"];\\N&amp;lt;\nN 1' in search.tree.to_dot()


def test_the_travelling_salesman_finds_the_shortest_tour_of_seven_cities():
    places = np.random.default_rng(0).random((7, 2))
    tours = places[list(itertools.permutations(range(7)))]
    shortest = np.linalg.norm(tours - np.roll(tours, 1, 1), axis=-1).sum(-1).min()
    example = runpy.run_path(EXAMPLES / "travelling_salesman.py")
    assert example["main"](cities=7) == pytest.approx(shortest)


def test_the_arithmetic_puzzle_is_solved_given_enough_calls():
    example = runpy.run_path(EXAMPLES / "arithmetic.py")
    puzzle = example["puzzle"](random.Random(1))
    end = example["by_search"](example["NoModel"](), puzzle, calls=5000)
    assert end.numbers == (puzzle.target,) == (eval(end.steps[-1]),)
