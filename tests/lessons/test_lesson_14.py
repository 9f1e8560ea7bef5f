"""Plausible wrong answers to the exercises on scans."""

import pytest
from answers import attempt, attempt_with


def test_counting_only_the_way_up():
    assert "way down" in attempt("scan-predict", (": 30", ": 15")).slip


def test_records_with_zero_for_an_identity():
    assert attempt("scan-records", ("-np.inf", "0")).cause == "wrong output"


def test_records_with_one_barrier_a_step():
    verdict = attempt("scan-records", ("cuda.syncthreads()  # everyone has read", "pass"))
    assert (verdict.failed_tier, verdict.cause) == ("hazards", "race")


def test_records_with_each_thread_alone_is_right_but_slow():
    cell = """
@cuda.jit
def records(levels, out):
    t, row = cuda.threadIdx.x, cuda.blockIdx.x
    highest = -np.inf
    for day in range(t + 1):
        highest = max(highest, levels[row, day])
    out[row, t] = highest
"""
    assert attempt_with("scan-records", cell).failed_tier == "budget"


@pytest.mark.parametrize(
    ("old", "new"),
    [(" + flags[a.size - 1]", ""), ("a[i] < pivot", "a[i] <= pivot")],
    ids=["forgets the last flag", "counts the pivot as small"],
)
def test_partition_off_by_one(old, new):
    assert attempt("scan-partition", (old, new)).failed_tier == "output"


def test_partition_filling_the_large_side_from_the_end():
    verdict = attempt("scan-partition", ("small + i - before", "a.size - 1 - (i - before)"))
    assert "reverse order" in verdict.slip


def test_partition_counting_by_a_loop_is_right_but_slow():
    loop = "before = 0\n        for j in range(i):\n            before += flags[j]"
    assert attempt("scan-partition", ("before = places[i]", loop)).failed_tier == "budget"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("factor *= factor", "factor *= decay", "wrong output"),
        ("value += decay * carry", "pass", "wrong output"),
        ("if row < a.shape[0]:", "if True:", "out-of-bounds"),
    ],
    ids=["wrong powers", "no carry", "no guard"],
)
def test_spoilt_echo(old, new, cause):
    verdict = attempt("scan-echo", (old, new))
    assert (verdict.failed_tier, verdict.cause) == ("output", cause)
