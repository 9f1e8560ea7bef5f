"""Plausible wrong answers to the OpenCL exercises."""

import pytest
from answers import attempt

from course.checking.feedback import as_text

pytestmark = pytest.mark.opencl


def test_a_global_size_in_groups():
    assert "work-items" in attempt("opencl-translate", ("(320, 24)", "(10, 3)")).slip


def test_a_thumbnail_without_a_guard():
    verdict = attempt("opencl-thumbnail", ("row < height / 2 && col < width / 2", "1"))
    assert "past the end" in as_text(verdict)


def test_a_thumbnail_with_swapped_axes():
    verdict = attempt("opencl-thumbnail", ("SHRINK, global_size", "SHRINK, global_size[::-1]"))
    assert verdict.cause == "wrong output"


def test_a_thumbnail_that_assumes_an_even_width():
    verdict = attempt("opencl-thumbnail", ("row * (width / 2)", "row * width / 2"))
    assert verdict.failed_tier == "output"


def test_a_thumbnail_summed_in_a_byte():
    assert "overflowed" in attempt("opencl-thumbnail", ("int sum", "uchar sum")).slip


def test_a_mistake_in_the_c_shows_the_compilers_complaint():
    verdict = attempt("opencl-thumbnail", ("= sum / 4", "= total / 4"))
    assert verdict.cause == "error" and "total" in as_text(verdict)


@pytest.mark.parametrize(
    "edit",
    [
        ("__local float", "float"),
        ("barrier(CLK_LOCAL_MEM_FENCE);", ""),
        ("(groups * 128,)", "(groups,)"),
        ("i < n ?", "1 ?"),
    ],
)
def test_peaks_with_one_fault_left(edit):
    assert attempt("opencl-peaks", edit).failed_tier == "output"


def test_listening_to_complex128():
    verdict = attempt("opencl-chain", ("samples.astype(np.complex64)", "samples"))
    assert verdict.cause == "wrong output"


def test_listening_without_the_first_kernel():
    verdict = attempt("opencl-chain", ("None, d_angles, d_sound", "None, d_heard, d_sound"))
    assert verdict.cause == "wrong output"
