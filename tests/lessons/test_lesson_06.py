"""Plausible wrong answers to the exercises of lesson 06."""

import numpy as np
import pytest
from answers import attempt, attempt_with, run_cells

import course

LOADS = {
    "A": ("a[3 * tx]", np.zeros(128, np.float32), 32),
    "B": ("a[31 - tx]", np.zeros(128, np.uint8), 32),
    "C": ("a[tx + 1]", np.zeros(128, np.float64), 32),
    "D": ("a[tx // 2]", np.zeros(128, np.float32), 32),
    "E": ("a[ty, tx]", np.zeros((64, 64), np.float32), (8, 4)),
    "F": ("a[tx, ty]", np.zeros((64, 64), np.float32), (8, 4)),
}
LOADER = """
from course import cuda

@cuda.jit
def kernel(a, out):
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    out[cuda.laneid] = {}
"""
LOOP = "range(cuda.grid(1), out.size, cuda.gridsize(1))"
GRID = "((cols + 31) // 32, (rows + 7) // 8)"


def test_the_predicted_sectors_are_the_profilers():
    counts = {}
    for name, (load, a, threads) in LOADS.items():
        with course.profile() as report:
            run_cells([LOADER.format(load)])["kernel"][1, threads](a, np.zeros(32))
        counts[name] = report["global_load_sectors"]
    assert attempt_with("count-the-sectors", f"sector_counts = {counts}").passed


def test_forgetting_the_offset_is_named():
    assert "within its sector" in attempt("count-the-sectors", ('"C": 9', '"C": 8')).slip


@pytest.mark.parametrize(
    ("name", "edits", "tier", "cause"),
    [
        pytest.param(
            "interleave-the-work",
            [(LOOP, "range(cuda.grid(1), min(cuda.grid(1) + 1, out.size))")],
            "output",
            "wrong output",
            id="one sample a thread",
        ),
        pytest.param(
            "interleave-the-work",
            [("cuda.gridsize(1)", "cuda.blockDim.x")],
            "budget",
            "over budget",
            id="stepping by the block",
        ),
        pytest.param(
            "interleave-the-work",
            [("cuda.grid(1)", "cuda.threadIdx.x * 4 + cuda.blockIdx.x")],
            "budget",
            "over budget",
            id="dealt to blocks first",
        ),
        pytest.param(
            "star-trails",
            [("row < out.shape[0] and col < out.shape[1]", "True")],
            "output",
            "out-of-bounds",
            id="no guard",
        ),
        pytest.param(
            "star-trails",
            [(GRID, "((rows + 31) // 32, (cols + 7) // 8)")],
            "output",
            "wrong output",
            id="grid swapped",
        ),
        pytest.param(
            "star-trails",
            [(GRID, "((rows + 31) // 32, (cols + 7) // 8)"), ("col, row =", "row, col =")],
            "budget",
            "over budget",
            id="rows on x",
        ),
        pytest.param(
            "star-trails",
            [(GRID, "(cols, (rows + 255) // 256)"), ("(32, 8)", "(1, 256)")],
            "budget",
            "over budget",
            id="blocks one column wide",
        ),
        pytest.param(
            "colour-gains",
            [("i % 3", "cuda.threadIdx.x % 3")],
            "output",
            "wrong output",
            id="channel from the thread in its block",
        ),
        pytest.param(
            "colour-gains",
            [("i = cuda.grid(1)", "i = cuda.threadIdx.x * cuda.gridDim.x + cuda.blockIdx.x")],
            "budget",
            "over budget",
            id="flat but scattered",
        ),
    ],
)
def test_a_wrong_answer_loses_its_tier(name, edits, tier, cause):
    verdict = attempt(name, *edits)
    assert (verdict.failed_tier, verdict.cause) == (tier, cause)


def test_a_maximum_that_starts_at_zero_is_named():
    verdict = attempt("star-trails", ("frames[0, row, col]", "max(0, frames[0, row, col])"))
    assert "first frame" in verdict.slip


def test_square_blocks_are_good_enough_for_star_trails():
    square = (GRID, "((cols + 15) // 16, (rows + 15) // 16)"), ("(32, 8)", "(16, 16)")
    assert attempt("star-trails", *square).passed


def test_blending_as_the_reference_is_written_is_good_enough():
    twice = (
        ("first = a[i]", "pass"),
        ("first + share * (b[i] - first)", "a[i] + share * (b[i] - a[i])"),
    )
    assert attempt("interleave-the-work", *twice).passed


def test_an_if_in_place_of_max_is_good_enough():
    with_if = "if frames[frame, row, col] > best: best = frames[frame, row, col]"
    assert attempt("star-trails", ("best = max(best, frames[frame, row, col])", with_if)).passed
