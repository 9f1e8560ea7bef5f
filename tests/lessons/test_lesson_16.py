"""Plausible wrong answers to the exercises on the matrix product."""

import pytest
from answers import attempt, attempt_with

SECOND_BARRIER = "cuda.syncthreads()  # everyone has finished with them"

UNTILED = """
@cuda.jit
def cheapest(first, second, out):
    col, row = cuda.grid(2)
    if row < out.shape[0] and col < out.shape[1]:
        best = np.inf
        for k in range(first.shape[1]):
            best = min(best, first[row, k] + second[k, col])
        out[row, col] = best
"""


def test_counting_the_blocks_down_the_result():
    assert "How wide" in attempt("product-predict", ('of a": 16', 'of a": 8')).slip


@pytest.mark.parametrize("name", ["product-gram", "product-cheapest"])
def test_without_the_second_barrier(name):
    verdict = attempt(name, (SECOND_BARRIER, "pass"))
    assert (verdict.failed_tier, verdict.cause) == ("hazards", "race")


def test_gram_with_threads_that_leave_early():
    leave = "if row >= out.shape[0] or col >= out.shape[1]:\n        return\n    for start"
    assert attempt("product-gram", ("for start", leave)).failed_tier == "output"


def test_gram_without_tiles_is_right_but_slow():
    direct = "fetch(x, start + k, row) * fetch(x, start + k, col)"
    assert attempt("product-gram", ("left[k, ty] * right[k, tx]", direct)).failed_tier == "budget"


def test_cheapest_padded_with_zeros():
    verdict = attempt("product-cheapest", ("else float32(np.inf)", "else float32(0)"))
    assert "free" in verdict.slip


def test_cheapest_with_swapped_axes():
    verdict = attempt("product-cheapest", ("col, row = cuda.grid(2)", "row, col = cuda.grid(2)"))
    assert verdict.failed_tier == "output"


def test_cheapest_without_tiles_is_right_but_slow():
    assert attempt_with("product-cheapest", UNTILED).failed_tier == "budget"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("R = 4", "R = 2"),
        ("PADDED = TILE + 1", "PADDED = TILE"),
        ("from_q[j])", "q_tile[tx + TILE * j, k])"),
    ],
    ids=["small tiles", "no padding", "no reuse"],
)
def test_distances_right_but_slow(old, new):
    assert attempt("product-distances", (old, new)).failed_tier == "budget"


def test_distances_without_the_second_barrier():
    edit = ("cuda.syncthreads()  # before the tiles are refilled", "pass")
    assert attempt("product-distances", edit).cause == "race"
