"""Plausible wrong answers to stage 1 of the histogram lab."""

import pytest
from answers import attempt, attempt_starter, attempt_with


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (('"blocks": 62', '"blocks": 61'), "short part"),
        (('"blocks": 62', '"blocks": 63'), "1,024 bytes"),
        (("256_000_000", "10**6"), "each pixel"),
    ],
)
def test_a_wrong_prediction_is_named(edit, words):
    verdict = attempt("lab-predict-scan", edit)
    assert not verdict.passed
    assert words in verdict.slip


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (("image.shape[1] - 1", "image.shape[1]"), "out-of-bounds"),
        (("row < image.shape[0] and ", ""), "out-of-bounds"),
        (("col, row =", "row, col ="), "wrong output"),
        (("cuda.atomic.add(counts, step, 1)", "counts[step] += 1"), "wrong output"),
    ],
)
def test_wrong_steps(edit, cause):
    verdict = attempt("lab-steps", edit)
    assert (verdict.failed_tier, verdict.cause) == ("output", cause)


@pytest.mark.parametrize(
    "step",
    [
        "np.uint8(image[row, col + 1] - image[row, col])",
        "abs(image[row, col + 1] - image[row, col])",
        "abs(int(image[row, col]) - int(image[row, col + 1]))",
    ],
)
def test_steps_that_wrap_round_are_named(step):
    right = "abs(int32(image[row, col + 1]) - int32(image[row, col]))"
    verdict = attempt("lab-steps", (right, step))
    assert "wraps round" in verdict.slip


def test_bands_counted_in_global_memory_are_right_but_slow():
    verdict = attempt(
        "lab-row-bands",
        ("    out[row, band] = count\n", ""),
        ("count = 0", "out[row, band] = 0"),
        ("count += 1", "out[row, band] += 1"),
    )
    assert verdict.failed_tier == "budget"


def test_bands_counted_with_atomics_miss_the_budget():
    cell = """
@cuda.jit
def row_bands(image, out):
    row, t = cuda.blockIdx.x, cuda.threadIdx.x
    out[row, t] = 0
    cuda.syncthreads()
    for col in range(t, image.shape[1], 32):
        cuda.atomic.add(out, (row, image[row, col] // 8), 1)
"""
    assert attempt_with("lab-row-bands", cell).failed_tier == "budget"


def test_bands_added_to_unwritten_memory():
    verdict = attempt("lab-row-bands", ("out[row, band] = count", "out[row, band] += count"))
    assert verdict.failed_tier == "output"


def test_the_commonest_starter_fails_for_its_race():
    assert attempt_starter("lab-commonest").cause == "race"


def test_a_fence_does_not_mend_the_commonest():
    cell = """
@cuda.jit
def fenced(pixels, counts, out):
    i = cuda.grid(1)
    if i < pixels.size:
        cuda.atomic.add(counts, pixels[i], 1)
    cuda.threadfence()
    cuda.syncthreads()
    if i == pixels.size - 1:
        out[0] = fullest_bin(counts)

def commonest(pixels, out):
    fenced[(pixels.size + 255) // 256, 256](pixels, cuda.to_device(np.zeros(256, np.int32)), out)
"""
    assert attempt_with("lab-commonest", cell).cause == "race"


def test_choosing_on_the_host_does_not_pass():
    on_host = "out[0] = counts.copy_to_host().argmax()"
    verdict = attempt("lab-commonest", ("choose[1, 1](counts, out)", on_host))
    assert verdict.cause in ("host work", "over budget")
