"""Plausible answers to the exercises of lesson 05, and the marks that each loses."""

import pytest
from answers import attempt

from course.checking.feedback import as_text

GRID = "((out.shape[1] + 31) // 32, (out.shape[0] + 3) // 4)"


def launched(x, y, grid=None):
    grid = grid or f"(-(-out.shape[1] // {x}), -(-out.shape[0] // {y}))"
    return attempt("fill-the-gpu", ("(32, 4)", f"({x}, {y})"), (GRID, grid))


@pytest.mark.parametrize(
    ("edit", "slip"),
    [
        (('"A": 32', '"A": 64'), "32 blocks"),
        (('"B": 63', '"B": 70'), "7 whole warps"),
        (('"B": 63', '"B": 9'), "number of blocks"),
        (('"C": 48', '"C": 64'), "whole blocks"),
        (('"D": 24', '"D": 32'), "whole blocks"),
    ],
)
def test_a_forgotten_limit_is_named(edit, slip):
    verdict = attempt("predict-occupancy", edit)
    assert verdict.failed_tier == "output"
    assert slip in verdict.slip


@pytest.mark.parametrize(
    "edit",
    [
        ("threads * shared_per_thread", "shared_per_thread"),
        (", gpu=gpu", ""),
        ("threads, registers,", "threads, 32,"),
        ("range(32, 1025, 32)", "range(1024, 0, -32)"),
        ("range(32, 1025, 32)", "[32, 64, 128, 256, 512, 1024]"),
        (".percent", ".blocks_per_sm"),
    ],
)
def test_a_careless_search_for_the_best_block(edit):
    assert attempt("best-block", edit).failed_tier == "output"


@pytest.mark.parametrize("block", [(16, 16), (32, 8), (32, 3), (128, 1)])
def test_other_good_launches_pass(block):
    assert launched(*block).passed


@pytest.mark.parametrize(
    ("launch", "advice"),
    [
        ((25, 5), "Use whole warps"),
        ((32, 1), "registers=40"),
        ((32, 16), "more and smaller"),
        ((32, 4, "(32, 64)"), "Size the grid"),
        ((32, 4, "((out.shape[0] + 31) // 32, (out.shape[1] + 3) // 4)"), "Size the grid"),
    ],
)
def test_each_bad_launch_is_right_but_misses_its_own_limit(launch, advice):
    verdict = launched(*launch)
    assert verdict.failed_tier == "budget"
    assert advice in as_text(verdict)
