"""Plausible wrong answers to lesson 00's exercises."""

import pytest
from answers import attempt, attempt_with

from course.checking.feedback import as_text


def test_fahrenheit_without_a_guard():
    verdict = attempt("fahrenheit", ("if i < out.size:", "if True:"))
    assert verdict.cause == "out-of-bounds"
    assert as_text(verdict).lower().count("guard") == 1


def test_fahrenheit_forgetting_the_block():
    assert attempt("fahrenheit", ("cuda.grid(1)", "cuda.threadIdx.x")).failed_tier == "output"


def test_fahrenheit_adding_before_multiplying():
    verdict = attempt("fahrenheit", ("celsius[i] * 1.8 + 32", "(celsius[i] + 32) * 1.8"))
    assert "Multiply first" in verdict.slip


def test_fahrenheit_keeping_the_loop():
    edits = ("i = cuda.grid(1)", "pass"), ("if i < out.size:", "for i in range(out.size):")
    assert attempt("fahrenheit", *edits).cause == "one thread"


def test_fahrenheit_by_nine_fifths_passes():
    assert attempt("fahrenheit", ("* 1.8", "* 9 / 5")).passed


@pytest.mark.parametrize(
    ("edit", "words"),
    [(('"blocks": 11', '"blocks": 10'), "Round"), (('"warps": 33', '"warps": 32'), "spare")],
)
def test_miscounting_the_launch(edit, words):
    assert words in attempt("find-the-thread", edit).slip


def test_backwards_with_only_the_index_repaired():
    assert attempt("play-backwards", ("i < n", "i <= n")).cause == "out-of-bounds"


def test_backwards_with_only_the_guard_repaired():
    assert "overlap" in attempt("play-backwards", ("blockDim", "gridDim")).slip


def test_backwards_one_sample_out():
    assert attempt("play-backwards", ("n - 1 - i", "n - i")).cause == "out-of-bounds"


def test_cross_fade_rounding_the_blocks_down():
    verdict = attempt("cross-fade", ("(a.size + threads - 1) // threads", "a.size // threads or 1"))
    assert verdict.failed_tier == "output"


def test_cross_fade_with_the_weights_swapped():
    assert "swapped" in attempt("cross-fade", ("(d_a, d_b, d_out,", "(d_b, d_a, d_out,")).slip


@pytest.mark.parametrize(
    "edit",
    [
        ("cuda.device_array_like(d_a)", "cuda.to_device(np.zeros_like(a))"),
        ("(d_a, d_b, d_out,", "(a, b, d_out,"),
    ],
)
def test_cross_fade_with_needless_copies(edit):
    assert attempt("cross-fade", edit).failed_tier == "budget"


def test_cross_fade_that_leaves_its_result_on_the_device():
    assert "still on the device" in as_text(attempt("cross-fade", (".copy_to_host()", "")))


def test_cross_fade_on_the_host():
    cell = "def cross_fade(a, b, weight):\n    return (1 - weight) * a + weight * b"
    assert attempt_with("cross-fade", cell).earned == 0
