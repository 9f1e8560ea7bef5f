"""Plausible wrong answers to lesson 01's exercises."""

import numpy as np
import pytest
from answers import attempt, attempt_with

TABLE_GUARD = "row < u.size and col < v.size"
GRID = "((rows + 15) // 16, (cols + 15) // 16)"


def written_twice(rows, cols):
    row, col = np.ogrid[: -(-rows // 16) * 16, : -(-cols // 16) * 16]
    i = (row * cols + col).ravel()
    return np.count_nonzero(np.bincount(i[i < rows * cols]) == 2)


def test_the_screens_answers_agree_with_a_count():
    verdict = attempt(
        "cover-the-screen",
        ('"written twice": 0', f'"written twice": {written_twice(1080, 1920)}'),
        ("8 * 1919", f"{written_twice(1920, 1080)}"),
    )
    assert verdict.passed


@pytest.mark.parametrize(
    ("edit", "words"), [(("68", "67"), "Round up"), (("8 * 1919", "8 * 1920"), "last row")]
)
def test_miscounting_the_screen(edit, words):
    assert words in attempt("cover-the-screen", edit).slip


@pytest.mark.parametrize("guard", ["True", "row * v.size + col < out.size", "row < u.size"])
def test_times_table_with_a_weak_guard(guard):
    assert attempt("times-table", (TABLE_GUARD, guard)).cause == "out-of-bounds"


@pytest.mark.parametrize("edit", [("row * v.size", "row * u.size"), ("row, col =", "col, row =")])
def test_times_table_with_the_axes_mixed_up(edit):
    assert attempt("times-table", edit).failed_tier == "output"


def test_times_table_with_the_columns_on_x():
    assert "swapped" in attempt("times-table", ("row, col =", "col, row =")).slip


def test_times_table_stored_by_columns():
    assert "by columns" in attempt("times-table", ("row * v.size + col", "col * u.size + row")).slip


def test_times_table_clamping_in_place_of_a_guard():
    verdict = attempt(
        "times-table",
        (
            f"if {TABLE_GUARD}:",
            "row, col = min(row, u.size - 1), min(col, v.size - 1)\n    if True:",
        ),
    )
    assert verdict.failed_tier == "budget"


def test_dark_frame_with_only_the_grid_repaired():
    verdict = attempt("dark-frame", ("row < rows and col < cols", "i < rows * cols"))
    assert (verdict.cause, verdict.earned) == ("race", 0)


def test_dark_frame_with_only_the_guard_repaired():
    verdict = attempt("dark-frame", (GRID, "((max(rows, cols) + 15) // 16,) * 2"))
    assert (verdict.failed_tier, verdict.earned) == ("budget", 3)


def test_dark_frame_with_the_grid_the_wrong_way_round():
    assert attempt("dark-frame", (GRID, f"{GRID}[::-1]")).cause == "wrong output"


def any_grid(body):
    head = "@cuda.jit\ndef difference(before, after, out):\n    x, y = cuda.grid(2)\n"
    return attempt_with("any-grid", head + body)


def test_any_grid_with_a_guard_and_no_loop():
    verdict = any_grid("""
    if x < out.shape[0] and y < out.shape[1]:
        out[x, y] = abs(after[x, y] - before[x, y])
""")
    assert "one element and stops" in verdict.slip


def test_any_grid_along_the_diagonal():
    verdict = any_grid("""
    step_x, step_y = cuda.gridsize(2)
    while x < out.shape[0] and y < out.shape[1]:
        out[x, y] = abs(after[x, y] - before[x, y])
        x, y = x + step_x, y + step_y
""")
    assert verdict.cause == "wrong output"


@pytest.mark.parametrize(
    "edits",
    [
        [("cuda.gridsize(2)", "cuda.blockDim.x, cuda.blockDim.y")],
        [("range(y, out.shape[1], threads_y)", "range(out.shape[1])")],
        [("range(y, out.shape[1], threads_y)", "range(out.shape[1] if y == 0 else 0)")],
    ],
    ids=["striding by a block", "every thread does whole rows", "one thread a row"],
)
def test_any_grid_right_but_wasteful(edits):
    assert attempt("any-grid", *edits).failed_tier == "budget"
