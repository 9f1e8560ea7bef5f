import pytest
from answers import attempt


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("find-the-edges", "clamp(row - 1, rows)", "row - 1", "wrong output"),
        ("find-the-edges", "clamp(col + 1, cols)", "col + 1", "out-of-bounds"),
        ("find-the-edges", "col, row = cuda.grid(2)", "row, col = cuda.grid(2)", "wrong output"),
        ("find-the-edges", "if row < rows and col < cols:", "if True:", "out-of-bounds"),
        (
            "find-the-edges",
            "down = falling -",
            "down = image[below, right] - image[above, left] -",
            "over budget",
        ),
        ("forest-fire", "now, later = later, now", "pass", "wrong output"),
        ("highest-ground", "clamp(top + y, rows)", "top + y", "out-of-bounds"),
        ("highest-ground", "range(ty, TILE_ROWS, 8)", "range(ty, 8, 8)", "wrong output"),
    ],
)
def test_a_slip_loses_marks(name, old, new, cause):
    assert attempt(name, (old, new)).cause == cause


def test_a_halo_without_corners():
    assert "corners" in attempt("count-the-halo", ("400", "384")).slip


def test_the_last_step_left_in_the_spare():
    assert "one step behind" in attempt("forest-fire", ("if steps % 2:", "if False:")).slip


@pytest.mark.parametrize("barrier", ["the tile is whole", "so are the columns"])
def test_each_barrier_is_needed(barrier):
    verdict = attempt("highest-ground", (f"cuda.syncthreads()  # {barrier}", "pass"))
    assert verdict.failed_tier in ("output", "hazards")


def test_a_maximum_that_starts_at_zero():
    verdict = attempt("highest-ground", ("best = tile[ty, x]", "best = max(tile[ty, x], 0)"))
    assert "below zero" in verdict.slip


def test_a_tile_without_separating_is_right_but_slow():
    whole_square = "for j in range(TAPS): best = max(best, tile[ty + j, tx + k])"
    verdict = attempt("highest-ground", ("best = max(best, columns[ty, tx + k])", whole_square))
    assert verdict.failed_tier == "budget"
