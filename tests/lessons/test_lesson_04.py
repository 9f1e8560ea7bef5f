"""Plausible answers to the exercises of lesson 04, and the marks that each loses."""

import pytest
from answers import attempt, attempt_with

GRID = "((cols + 31) // 32, (rows + 7) // 8)"
TINT = """
@cuda.jit
def other(a, out):
{body}

def tint(a, out):
    other[{blocks}, 128](a, out)
"""


@pytest.mark.parametrize(
    ("edit", "slip"),
    [
        (('"i < 700": 1', '"i < 700": 11'), "all fail"),
        (('"ty < 5": 4', '"ty < 5": 0'), "two rows"),
        (('"ty < 5": 4', '"ty < 5": 1'), "four blocks"),
    ],
)
def test_a_miscounted_split_is_named(edit, slip):
    verdict = attempt("predict-divergence", edit)
    assert verdict.failed_tier == "output"
    assert slip in verdict.slip


def test_savings_with_two_rows_in_a_warp_are_right_but_slow():
    square = "((cols + 15) // 16, (rows + 15) // 16)"
    verdict = attempt("savings-table", ("(32, 8)", "(16, 16)"), (GRID, square))
    assert verdict.failed_tier == "budget"


def test_savings_with_the_axes_swapped_only_in_the_kernel():
    verdict = attempt("savings-table", (GRID, "((rows + 31) // 32, (cols + 7) // 8)"))
    assert verdict.failed_tier == "output"


def test_savings_without_a_guard():
    verdict = attempt("savings-table", (" and col < out.shape[1]", ""))
    assert verdict.cause == "out-of-bounds"


def test_a_colour_for_each_block_passes():
    body = """
    colour = cuda.blockIdx.y
    i = 3 * cuda.grid(1) + colour
    if i < out.size:
        if colour == 0:
            out[i] = red(a[i])
        elif colour == 1:
            out[i] = green(a[i])
        else:
            out[i] = blue(a[i])
"""
    cell = TINT.format(body=body, blocks="((out.size // 3 + 127) // 128, 3)")
    assert attempt_with("three-channels", cell).passed


def test_all_three_curves_without_a_branch_are_right_but_slow():
    body = """
    i = cuda.grid(1)
    if i < out.size:
        x, c = a[i], i % 3
        out[i] = (c == 0) * red(x) + (c == 1) * green(x) + (c == 2) * blue(x)
"""
    cell = TINT.format(body=body, blocks="(out.size + 127) // 128")
    assert attempt_with("three-channels", cell).failed_tier == "budget"


def test_pixels_that_overlap():
    verdict = attempt("three-channels", ("3 * cuda.grid(1)", "cuda.grid(1)"))
    assert verdict.failed_tier == "output"


def test_a_cube_root_on_every_turn_is_right_but_slow():
    cell = """
@cuda.jit
def echo_sizes(samples, out):
    i = cuda.grid(1)
    if i < out.size:
        size = float32(0)
        for moment in range(samples.shape[0]):
            size = max(size, cube_root(samples[moment, i]))
        out[i] = size
"""
    assert attempt_with("one-echo-each", cell).failed_tier == "budget"


def test_leaving_the_loop_at_the_echo_passes():
    found = "echo = samples[moment, i]"
    assert attempt("one-echo-each", (found, f"{found}\n                break")).passed


def test_echoes_with_swapped_axes():
    verdict = attempt("one-echo-each", ("if samples[moment, i]", "if samples[i, moment]"))
    assert verdict.cause == "out-of-bounds"
