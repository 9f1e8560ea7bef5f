"""Plausible wrong answers to lesson 02's exercises."""

import pytest
from answers import attempt, attempt_starter, attempt_with

from course.checking.feedback import as_text

WARM_UP = '["launch", "synchronize"]'


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (('"A": 0.04', '"A": 10'), "without waiting"),
        (('"B": 13', '"B": 3'), "ahead of it"),
        (('"C": 5', '"C": 9'), "sleeps"),
        (("160", "80"), "written"),
    ],
)
def test_misreading_the_clocks(edit, words):
    assert words in attempt("read-the-clocks", edit).slip


def test_exact_readings_pass():
    assert attempt("read-the-clocks", ('"B": 13', '"B": 12.98'), ('"C": 5', '"C": 5.02')).passed


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (('"synchronize", "stop"', '"stop"'), "queue a launch"),
        (('"synchronize", "stop"', '"stop", "synchronize"'), "queue a launch"),
        ((WARM_UP, "[]"), "compiling"),
        ((WARM_UP, '["launch"]'), "more than one kernel"),
        (('"median"', '"mean"'), "interrupted"),
        ((": 3", ": 1"), "interrupted"),
        ((": 3", ": 2"), "interrupted"),
        ((": 3", ": 10**12"), "budget is 4"),
        ((": 3", ": 0"), "1 or more"),
        ((WARM_UP, '"launch"'), "should be a list"),
        (('"synchronize", "stop"', '"sync", "stop"'), "other steps"),
        (('"start", "launch"', '"start"'), "needs a launch"),
        (('"median"', "5"), '"mean"'),
        (('"report"', '"result"'), "form"),
    ],
)
def test_a_faulty_stopwatch_is_told_why(edit, words):
    verdict = attempt("honest-stopwatch", edit)
    assert verdict.earned == 0
    assert words in as_text(verdict)


def test_a_stopwatch_that_waits_before_each_sample_passes():
    edits = (WARM_UP, '["launch"]'), ('["start"', '["synchronize", "start"')
    assert attempt("honest-stopwatch", *edits).passed


@pytest.mark.parametrize(
    "edit",
    [
        ("(d_a, d_guess)", "(a, d_guess)"),
        ("(d_a, d_guess)", "(d_a, d_guess)\n        d_guess.copy_to_host()"),
        ("return d_guess.copy_to_host()", "return d_guess"),
    ],
    ids=["one array left on the host", "fetching every guess", "never fetching"],
)
def test_square_roots_with_the_wrong_copies(edit):
    assert attempt("square-roots", edit).failed_tier == "budget"


def test_guesses_that_only_pass_through_the_host_are_slow_but_honest():
    assert attempt_starter("square-roots").failed_tier == "budget"


def test_square_roots_with_all_but_the_last_step_on_the_host():
    cell = """
def square_roots(a, steps):
    guess = np.ones_like(a)
    for _ in range(steps - 1):
        guess = (guess + a / guess) / 2
    improve[(a.size + 255) // 256, 256](a, guess)
    return guess
"""
    assert attempt_with("square-roots", cell).cause == "host work"


def test_square_roots_by_numpy():
    cell = "def square_roots(a, steps):\n    return np.sqrt(a)"
    assert attempt_with("square-roots", cell).failed_tier == "output"


def test_wettest_day_in_one_launch_without_reuse():
    verdict = attempt(
        "wettest-day",
        ("most = rain[0, i]", "out[i] = rain[0, i]"),
        ("most = max(most,", "out[i] = max(out[i],"),
        ("out[i] = most", "pass"),
    )
    assert verdict.failed_tier == "budget"


def test_wettest_day_starting_from_zero_passes():
    assert attempt("wettest-day", ("= rain[0, i]", "= 0"), ("range(1, ", "range(")).passed


def test_wettest_day_without_a_guard():
    assert attempt("wettest-day", ("if i < out.size:", "if True:")).cause == "out-of-bounds"


def test_wettest_day_with_a_thread_for_every_element():
    cell = """
@cuda.jit
def raise_record(rain, out):
    day, i = cuda.grid(2)
    if day < rain.shape[0] and i < out.size:
        out[i] = max(out[i], rain[day, i])

def wettest_day(rain, out):
    out.copy_to_device(np.zeros(out.size, np.float32))
    raise_record[((rain.shape[0] + 15) // 16, (out.size + 15) // 16), (16, 16)](rain, out)
"""
    verdict = attempt_with("wettest-day", cell)
    assert verdict.cause in ("race", "wrong output")
    assert verdict.earned == 0
