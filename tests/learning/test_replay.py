import collections

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rows import filled, row

WORDS = jax.random.bits(jax.random.key(0), (3000, 2), jnp.uint32)


def sampled(replay, length):
    windows, usable = replay.pick(WORDS, length)
    values = np.asarray(windows.read("value"), int)
    return collections.Counter(map(tuple, values[np.asarray(usable)].tolist()))


def test_windows_never_cross_the_write_position():
    counts = sampled(filled([row(i) for i in range(7)], capacity=5), 3)
    assert set(counts) == {(2, 3, 4), (3, 4, 5), (4, 5, 6)}
    assert list(counts.values()) == pytest.approx([1000] * 3, rel=0.1)


def test_counters_stay_below_the_capacity_so_none_can_overflow():
    replay = filled([row(i) for i in range(103)], capacity=5)
    assert (replay.cursor.tolist(), replay.size.tolist()) == ([3], [5])
    assert set(sampled(replay, 5)) == {(98, 99, 100, 101, 102)}


def test_nothing_is_usable_until_a_window_is_whole():
    assert not sampled(filled([row(1), row(2)], capacity=5), 3)


def test_every_move_of_short_episodes_can_start_a_window_and_final_rows_cannot():
    rows = [
        row(1, terminated=True),
        row(2, truncated=True),
        row(3, final=True),
        row(4, terminated=True),
    ]
    counts = sampled(filled(rows + [row(9)] * 15, capacity=40), 16)
    assert {window[0] for window in counts} == {1, 2, 4}


def test_rows_that_are_not_kept_leave_no_gap():
    rows = jax.tree.map(lambda *fields: jnp.stack(fields)[None], row(1), row(2), row(3))
    replay = filled([row(0)], capacity=4).append(rows, jnp.array([[True, False, True]]))
    assert set(sampled(replay, 3)) == {(0, 1, 3)}


@pytest.mark.parametrize(("capacity", "kept"), [(8, (2, 3, 4, 5, 6)), (3, (4, 5, 6))])
def test_a_resized_ring_keeps_its_newest_rows_in_order(capacity, kept):
    replay = jax.device_get(filled([row(i) for i in range(7)], capacity=5)).resized(capacity)
    assert set(sampled(jax.device_put(replay), len(kept))) == {kept}
    assert replay.cursor == len(kept) % capacity and replay.rows.final[0, len(kept) :].all()
