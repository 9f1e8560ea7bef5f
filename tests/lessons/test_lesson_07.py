"""Plausible wrong answers to the exercises of lesson 07."""

import numpy as np
import pytest
from answers import attempt, attempt_with, run_cells

import course

LOADS = {
    "A": ("s[12 * lane]", "512, float32"),
    "B": ("s[7 * lane + 5]", "512, float32"),
    "C": ("s[lane // 2]", "512, float32"),
    "D": ("s[32 * (lane % 2)]", "512, float32"),
    "E": ("s[lane, 0]", "(32, 40), float32"),
    "F": ("s[lane]", "512, float64"),
}
LOADER = """
from numba import float32, float64
from course import cuda

@cuda.jit
def kernel(out):
    s = cuda.shared.array({1})
    lane = cuda.threadIdx.x
    out[lane] = {0}
"""
TALLIES = """
@cuda.jit
def district_winners(votes, out):
    district, t = cuda.grid(1), cuda.threadIdx.x
    counts = {array}
    if district < out.size:
        for c in range(16):
            counts[{own}c] = 0
        for voter in range(votes.shape[0]):
            counts[{own}votes[voter, district]] += 1
        winner = 0
        for c in range(16):
            if counts[{own}c] > counts[{own}winner]:
                winner = c
        out[district] = winner
"""


def test_the_predicted_wavefronts_are_the_profilers():
    counts = {}
    for name, load in LOADS.items():
        with course.profile() as report:
            run_cells([LOADER.format(*load)])["kernel"][1, 32](np.zeros(32))
        counts[name] = report["shared_load_wavefronts"]
    assert attempt_with("count-the-wavefronts", f"wavefront_counts = {counts}").passed


def test_counting_lanes_instead_of_words_is_named():
    assert "not lanes" in attempt("count-the-wavefronts", ('"D": 2', '"D": 32')).slip


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("finishing-places", "cuda.syncthreads()", "pass", "race"),
        (
            "finishing-places",
            "    cuda.syncthreads()",
            "        cuda.syncthreads()",
            "barrier-divergence",
        ),
        (
            "finishing-places",
            "if t < runners:\n        sprint",
            "if True:\n        sprint",
            "out-of-bounds",
        ),
        ("finishing-places", "sprint[rival]", "times[i - t + rival]", "over budget"),
        ("district-winners", "counts[c, t] = 0", "pass", "uninitialized"),
        ("best-so-far", "cuda.syncthreads()  # the tile is full", "pass", "race"),
        ("best-so-far", "cuda.syncthreads()  # every row is done", "pass", "race"),
        ("best-so-far", "min(ROWS, out.shape[0] - first)", "ROWS", "out-of-bounds"),
        ("best-so-far", "pitch = width | 1", "pitch = width", "over budget"),
        ("best-so-far", "(out.shape[1] | 1) * 4", "out.shape[1] * 4", "out-of-bounds"),
    ],
)
def test_a_wrong_answer_is_caught(name, old, new, cause):
    verdict = attempt(name, (old, new))
    assert not verdict.passed
    assert verdict.cause == cause


def test_racing_against_unwritten_slots_fails():
    verdict = attempt("finishing-places", ("range(runners)", "range(RUNNERS)"))
    assert verdict.failed_tier in ("output", "hazards")


def test_ties_given_the_worse_place_are_named():
    edits = ("sprint[t], 1", "sprint[t], 0"), ("< mine", "<= mine")
    assert "tie" in attempt("finishing-places", *edits).slip


@pytest.mark.parametrize(
    ("array", "own"),
    [("cuda.shared.array((64, 17), int32)", "t, "), ("cuda.local.array(16, int32)", "")],
    ids=["padded", "local"],
)
def test_other_homes_for_the_counters_are_right_but_slow(array, own):
    verdict = attempt_with("district-winners", TALLIES.format(array=array, own=own))
    assert verdict.failed_tier == "budget"


def test_staging_only_the_loads_is_right_but_slow():
    direct = "tile[t * pitch + col] = best", "out[first + t, col] = best"
    no_copy = "out[first + row, col] = tile[row * pitch + col]", "pass"
    verdict = attempt("best-so-far", direct, no_copy, ("range(1, width)", "range(width)"))
    assert verdict.failed_tier == "budget"
