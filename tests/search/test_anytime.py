"""Continuing a search, keeping a subtree, and staying within a cap on nodes."""

import itertools
import json
import re

import numpy as np
import pytest

import muzero
from muzero.acting.anytime import _grown
from muzero.acting.compiled import Actor
from muzero.search.engine import anytime
from muzero_envs.pure import after_move, first_turn

CAP = 200


@pytest.fixture(scope="module")
def uct():
    return muzero.load("uct", env="tic_tac_toe").with_search(solver=True)


def search_after(agent, *moves):
    turn = first_turn(agent.simulator)
    for move in moves:
        turn = after_move(agent.simulator, turn, move)[0]
    return agent.search(turn.observation, state=turn.state, max_nodes=CAP)


def by_path(tree):
    paths = [()]
    for parent, action in zip(tree.parent[1:], tree.action[1:], strict=True):
        paths.append((*paths[parent], int(action)))
    assert len(set(paths)) == len(paths), "An action was added twice."
    return dict(zip(paths, zip(tree.visits, tree.value, strict=True), strict=True))


def test_a_search_goes_on_and_keeps_the_subtree_after_a_move(uct):
    search = search_after(uct).run(100).run(80)
    before = by_path(search.tree)
    assert search.simulations == 180 == before[()][0] - 1
    kept = {path[1:]: node for path, node in before.items() if path[:1] == (4,)}
    assert by_path(search.play(4).tree) == kept
    assert search.run(50).simulations == kept[()][0] + 49 and search.policy[4] == 0
    with pytest.raises(muzero.InputError, match="4 is not a legal move"):
        search.play(4)


def test_a_move_that_was_never_tried_starts_a_new_tree(uct):
    search = search_after(uct, 0, 3, 1).play(8).run(100)
    assert (search.action, search.value, search.is_solved) == (2, 1, True)
    with pytest.raises(muzero.InputError, match="ends the game"):
        search.play(2)


def test_a_full_tree_loses_its_least_visited_branches_and_no_visits(uct):
    search = search_after(uct).run(CAP - 1)
    before = by_path(search.tree)
    search._recycle()
    after = by_path(search.tree)
    cut = {path[:-1] for path in before.keys() - after.keys()}
    grown = {path[:-1] for path in after.keys() & before.keys() if path}
    assert len(after) <= CAP // 2 + 1
    assert max(before[path][0] for path in cut) <= min(before[path][0] for path in grown)
    assert after.items() <= before.items()


def test_many_times_the_cap_in_simulations_still_finds_the_only_reply(uct):
    search = search_after(uct, 0)
    for _ in range(20):
        assert len(by_path(search.run(CAP).tree)) <= CAP
    assert search.principal_variation[0] == 4 and search.simulations > 10 * CAP


def test_the_variation_follows_the_proof(uct):
    search = search_after(uct, 0, 1).run(100_000)
    turn = after_move(uct.simulator, after_move(uct.simulator, first_turn(uct.simulator), 0)[0], 1)
    line = search.principal_variation
    for move in line:
        assert not turn[2]
        turn = after_move(uct.simulator, turn[0], move)
    assert search.value == 1 and turn[1:] == (1, True) and len(line) % 2 == 1


def test_ctrl_c_leaves_a_search_that_can_go_on(uct, monkeypatch):
    def interrupted(*arguments):
        grow(*arguments)
        raise KeyboardInterrupt

    search = search_after(uct).run(10)
    grow = search._grow
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(search, "_grow", interrupted)
        search.run(50)
    tree = search.run(100).tree
    assert tree.visits[tree.parent == 0].sum() == search.simulations and len(by_path(tree)) > 50


@pytest.mark.usefixtures("optimised")
def test_a_simulation_of_one_root_copies_none_of_the_trees_arrays():
    """Such a copy makes a search's time grow with the square of its size."""
    agent = muzero.load("uct", env="connect_four")
    search = search_after(agent)
    inputs = search._key(), search._tree, np.int32(0), np.int32(1)
    program = _grown.lower(Actor.of(agent.algorithm), agent.weights, *inputs).compile().as_text()
    in_loops = program.partition("\nENTRY")[0]
    assert not re.search(rf"= \w+\[1,{CAP}\b\S* copy\(", in_loops)


def test_a_tree_that_cannot_fit_is_refused(uct, monkeypatch):
    monkeypatch.setattr(anytime, "host_memory", lambda: 1000)
    with pytest.raises(muzero.InputError, match="Lower max_nodes"):
        search_after(uct)


def test_a_deadline_is_kept_on_a_clock_that_simulations_move(uct, monkeypatch):
    search, calls = search_after(uct), itertools.count()
    clock = lambda: 1e-3 * search._visits + 1e-5 * next(calls)  # noqa: E731
    monkeypatch.setattr(anytime.time, "perf_counter", clock)
    assert 95 <= search.run(seconds=0.1).simulations <= 100


@pytest.mark.parametrize("limits", [{}, {"simulations": -1}, {"seconds": float("nan")}])
def test_bad_limits_are_refused(uct, limits):
    with pytest.raises(muzero.InputError):
        search_after(uct).run(**limits)


def test_a_tree_is_exported_as_json_and_dot(uct):
    tree = search_after(uct).run(30).tree
    exported = json.loads(tree.to_json())
    root, *others = exported["nodes"]
    assert root["visits"] == 31 and root["parent"] == -1
    assert sum(node["visits"] for node in others if node["parent"] == 0) == 30
    assert exported["principal_variation"] == tree.principal_variation()
    assert tree.to_dot().count("->") == len(others)
    assert tree.to_dot().count("penwidth=3") == len(tree.principal_variation())
