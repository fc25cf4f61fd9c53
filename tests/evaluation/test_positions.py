import pytest

from muzero.evaluation.positions import find_mistakes, read_positions
from muzero_envs.errors import InputError
from muzero_envs.pgx_env import make_pgx


def mistakes(tmp_path, contents):
    path = tmp_path / "positions.txt"
    path.write_bytes(contents.encode())
    first_legal = lambda turn: turn.legal.argmax(-1)  # noqa: E731
    return find_mistakes(first_legal, make_pgx("tic_tac_toe"), read_positions(path, 9)).tolist()


@pytest.mark.parametrize(
    "contents", ["0 4\n0314 2\n1 0247\n", "\ufeff0\t4\r\n\r\n# A win.\r\n  0314   2 \r\n1 0247"]
)
def test_a_mistake_is_any_move_that_is_not_listed(tmp_path, contents):
    assert mistakes(tmp_path, contents) == [True, False, False]


def test_files_longer_than_one_batch(tmp_path):
    assert mistakes(tmp_path, "0 4\n1 0247\n0314 2\n" * 100) == [True, False, False] * 100


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        ("", "holds no positions"),
        ("0 4\n1\n", "line 2: expected the moves played"),
        ("9 4\n", "digits from 0 to 8"),
        ("0 4\n\n00 4\n", "line 3: move 2 is illegal"),
        ("03142 5\n", "the game is over after move 5"),
        ("0 04\n", "best moves is illegal"),
    ],
)
def test_a_bad_line_is_named(tmp_path, contents, message):
    with pytest.raises(InputError, match=message):
        mistakes(tmp_path, contents)
