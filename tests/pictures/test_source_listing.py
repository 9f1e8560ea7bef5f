import functools
from types import SimpleNamespace

import pytest

import course
from course import cuda
from course.errors import CourseError

SIDE = 4
AREA = SIDE * SIDE  # of a tile
UNUSED = 1


@cuda.jit(device=True)
def twice(x):
    return 2 * x


@cuda.jit
def fill(out):
    if cuda.grid(1) < AREA:
        out[cuda.grid(1)] = twice(1)


@functools.cache
def factory(value):
    @cuda.jit
    def made(out):
        out[0] = value

    return made


def test_a_kernel_comes_after_the_constants_that_it_needs():
    text = course.source(fill).text
    assert text.startswith("SIDE = 4\nAREA = SIDE * SIDE  # of a tile\n\n\n@cuda.jit\ndef fill")
    assert course.source(fill, constants=False).text.startswith("@cuda.jit\ndef fill")


def test_device_functions_factories_and_what_they_make():
    text = course.source(twice, factory).text
    assert text.startswith(
        "@cuda.jit(device=True)\ndef twice(x):\n    return 2 * x\n\n\n@functools"
    )
    assert course.source(factory(3)).text == "@cuda.jit\ndef made(out):\n    out[0] = value"


def test_a_real_dispatcher_reads_the_same():
    assert course.source(SimpleNamespace(py_func=fill.py_func)).text == course.source(fill).text


def test_the_page_is_highlighted_and_escaped():
    data, _ = course.source(fill).bundle()
    assert "keyword-color" in data["text/html"] and "&lt;" in data["text/html"]
    assert data["text/plain"] == course.source(fill).text


@pytest.mark.parametrize("given", [(), (3,), (len,), (eval("lambda: 1"),)])
def test_what_has_no_source_is_refused(given):
    with pytest.raises(CourseError):
        course.source(*given)
