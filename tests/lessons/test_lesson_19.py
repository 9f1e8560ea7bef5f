"""Plausible wrong answers to the exercises on the signal filter."""

import pytest
from answers import attempt, attempt_with

STEPPING = "range(m % up, taps.size, up)"
FRACTION = "(turns - math.floor(turns))"


def test_predicting_as_for_complex_samples():
    verdict = attempt("fir-predict", ('"sectors": 16', '"sectors": 32'))
    assert "4 bytes each" in verdict.slip


@pytest.mark.parametrize(
    "edit",
    [
        ("if m < out.size:", "if True:"),
        ("0 <= n < samples.size", "0 <= n"),
        ("0 <= n < samples.size", "n < samples.size"),
        (STEPPING, "range(0, taps.size, up)"),
    ],
)
def test_interpolating_with_a_wrong_guard_or_first_tap(edit):
    assert attempt("fir-interpolate", edit).failed_tier == "output"


def test_interpolating_by_testing_every_tap_is_right_but_slow():
    verdict = attempt(
        "fir-interpolate",
        (STEPPING, "range(taps.size)"),
        ("if 0 <= n <", "if (m - k) % up == 0 and 0 <= n <"),
    )
    assert verdict.failed_tier == "budget"


def test_interpolating_with_the_taps_reversed():
    verdict = attempt("fir-interpolate", ("taps[k]", "taps[taps.size - 1 - k]"))
    assert "reverse order" in verdict.slip


def test_a_buffer_with_no_history():
    verdict = attempt("fir-next-buffer", ("before[before.size + n]", "complex64(0)"))
    assert "`before`" in verdict.slip


def test_a_buffer_whose_angle_begins_again():
    verdict = attempt("fir-next-buffer", ("(start + newest)", "newest"))
    assert "`start`" in verdict.slip


def test_a_buffer_whose_whole_turns_reach_float32():
    assert "float32" in attempt("fir-next-buffer", (FRACTION, "turns")).slip


def test_loudness_without_a_barrier():
    verdict = attempt("fir-loudness", ("cuda.syncthreads()", "pass"))
    assert (verdict.failed_tier, verdict.earned) == ("hazards", 0)


def test_loudness_without_a_guard_on_the_tile():
    verdict = attempt("fir-loudness", ("min(16 * 131, sound.size - first)", "16 * 131"))
    assert verdict.cause == "out-of-bounds"


def test_loudness_from_a_tile_in_order_is_right_but_slow():
    verdict = attempt(
        "fir-loudness",
        ("(16, 131)", "(131, 16)"),
        ("tile[j % 16, j // 16]", "tile[j // 16, j % 16]"),
        ("tile[row, t + col]", "tile[t + col, row]"),
    )
    assert verdict.failed_tier == "budget"


def test_loudness_from_a_padded_tile_is_as_good_as_a_dealt_one():
    verdict = attempt(
        "fir-loudness",
        ("(16, 131)", "(131, 17)"),
        ("tile[j % 16, j // 16]", "tile[j // 16, j % 16]"),
        ("tile[row, t + col]", "tile[t + col, row]"),
    )
    assert verdict.passed


def test_the_lessons_decimating_filter_does_not_interpolate():
    cell = """
@cuda.jit
def interpolate(samples, taps, out, up):
    m = cuda.grid(1)
    if m < out.size:
        total = float32(0)
        for k in range(taps.size):
            if 0 <= m * up - k < samples.size:
                total += taps[k] * samples[m * up - k]
        out[m] = total
"""
    assert attempt_with("fir-interpolate", cell).cause == "wrong output"
