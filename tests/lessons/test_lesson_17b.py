"""Plausible wrong answers to stage 2 of the histogram lab."""

import pytest
from answers import attempt, attempt_with


def test_a_broadcast_taken_for_a_conflict():
    verdict = attempt("lab-predict-banks", ('"tile[7]": 1', '"tile[7]": 32'))
    assert "served together" in verdict.slip


def test_mending_only_the_zeroing_leaves_a_race():
    verdict = attempt("lab-repair-bins", ("cuda.syncthreads()  # all have counted", "pass"))
    assert (verdict.failed_tier, verdict.cause) == ("hazards", "race")


def test_mending_only_the_barrier_leaves_garbage():
    assert attempt("lab-repair-bins", ("bins[level] = 0", "bins[t] = 0")).failed_tier == "output"


def test_giving_up_the_private_bins_misses_the_budget():
    edit = ("add(bins, samples[i], 1)", "add(counts, samples[i], 1)")
    assert attempt("lab-repair-bins", edit).failed_tier == "budget"


def test_colours_without_the_first_barrier():
    verdict = attempt("lab-colour", ("cuda.syncthreads()  # the bins are ready", "pass"))
    assert verdict.cause == "race"


def test_colours_with_a_thread_for_each_pixel_are_uncoalesced():
    verdict = attempt(
        "lab-colour",
        ("samples.size,", "samples.size // 3,"),
        (
            "cuda.atomic.add(bins, (i % 3, samples[i]), 1)",
            "for c in range(3): cuda.atomic.add(bins, (c, samples[3 * i + c]), 1)",
        ),
    )
    assert verdict.failed_tier == "budget"


def test_colours_chosen_by_thread():
    assert attempt("lab-colour", ("i % 3", "t % 3")).failed_tier == "output"


def test_changes_without_the_last_pixels():
    verdict = attempt("lab-changes", ("if loose < before.size:", "if False:"))
    assert "last whole word" in verdict.slip


@pytest.mark.parametrize(
    "edits",
    [
        [
            ("whole = before.size - before.size % 8", "whole = 0"),
            ("loose = whole + cuda.grid(1)\n", "\n"),
            (
                "if loose < before.size:",
                "for loose in range(cuda.grid(1), before.size, cuda.gridsize(1)):",
            ),
        ],
        [("& 255), lane), 1)", "& 255), 0), 1)")],
    ],
    ids=["columns without words", "words without columns"],
)
def test_half_of_the_tuning_misses_the_budget(edits):
    assert attempt("lab-changes", *edits).failed_tier == "budget"


def test_counting_unchanged_pixels_in_a_register_also_passes():
    cell = """
@cuda.jit
def count_changes(before, after, counts):
    bins = cuda.shared.array(64, int32)
    t, still = cuda.threadIdx.x, 0
    if t < 64:
        bins[t] = 0
    cuda.syncthreads()
    whole = before.size // 8 * 8
    a, b = before[:whole].view(np.int64), after[:whole].view(np.int64)
    for i in range(cuda.grid(1), a.size, cuda.gridsize(1)):
        old, new = a[i], b[i]
        for k in range(8):
            change = band((old >> 8 * k) & 255, (new >> 8 * k) & 255)
            if change == 0:
                still += 1
            else:
                cuda.atomic.add(bins, change, 1)
    for i in range(whole + cuda.grid(1), before.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, band(before[i], after[i]), 1)
    cuda.atomic.add(bins, 0, still)
    cuda.syncthreads()
    if t < 64:
        cuda.atomic.add(counts, t, bins[t])
"""
    assert attempt_with("lab-changes", cell).passed
