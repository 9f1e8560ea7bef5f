"""One thread doing it all is caught even when the job touches little of its arrays."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course import cuda
from course.checking.judging import judge
from course.checking.spec import Case, OnHost, Out, floats, host_exercise, kernel_exercise

N = 200
EVERYONE = 256


def places_in(rng, n, spacing):
    return (rng.permutation(n) * spacing).astype(np.int32)


def scattering(spacing=50, start="zeros"):
    @kernel_exercise("t-sparse-scatter", sizes=[N])
    def exercise(rng, n):
        a, places = floats(rng, n, 1, 2), places_in(rng, n, spacing)
        size = n * spacing
        before = floats(rng, size) if start == "data" else np.zeros(size, np.float32)
        expected = before.copy()
        expected[places] = a
        out = Out(expected, where=expected != 0) if start == "masked" else Out(expected, before)
        return Case(a=a, places=places, out=out).launch(4, 64)

    return exercise


def gathering(spacing=50):
    @kernel_exercise("t-sparse-gather", sizes=[N])
    def exercise(rng, n):
        a, places = floats(rng, n * spacing), places_in(rng, n, spacing)
        return Case(a=a, places=places, out=Out(a[places])).launch(4, 64)

    return exercise


def answers(workers=0):
    """A scatter and a gather, shared out or else done whole by each of `workers` threads."""
    shared_out = workers == 0

    @cuda.jit(device=True)
    def turns(n):
        i = cuda.grid(1)
        if shared_out:
            return i, min(i + 1, n)
        return 0, n if i < workers else 0

    @cuda.jit
    def scatter(a, places, out):
        first, last = turns(places.size)
        for k in range(first, last):
            out[places[k]] = a[k]

    @cuda.jit
    def gather(a, places, out):
        first, last = turns(places.size)
        for k in range(first, last):
            out[k] = a[places[k]]

    return scatter, gather


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(1, 300), st.sampled_from([1, EVERYONE]))
def test_the_verdict_does_not_depend_on_how_sparse_the_job_is(spacing, workers):
    exercises = scattering(spacing), gathering(spacing)
    for exercise, serial, parallel in zip(exercises, answers(workers), answers(), strict=True):
        assert judge(exercise, serial).cause == "one thread"
        assert judge(exercise, parallel).passed


@pytest.mark.parametrize("workers", [1, EVERYONE])
@pytest.mark.parametrize("start", ["zeros", "data", "masked"])
def test_whatever_the_rest_of_the_output_holds(start, workers):
    assert judge(scattering(start=start), answers(workers)[0]).cause == "one thread"
    assert judge(scattering(start=start), answers()[0]).passed


@pytest.mark.parametrize(
    ("workers", "cause"), [(0, ""), (1, "one thread"), (EVERYONE, "one thread")]
)
def test_filling_the_background_in_parallel_does_not_hide_it(workers, cause):
    @host_exercise("t-sparse-returned", sizes=[N])
    def exercise(rng, n):
        a, places = floats(rng, n, 1, 2), places_in(rng, n, 50)
        expected = np.full(n * 50, -1, np.float32)
        expected[places] = a
        return Case(a=OnHost(a), places=OnHost(places)).returns(expected)

    @cuda.jit
    def fill(out):
        if cuda.grid(1) < out.size:
            out[cuda.grid(1)] = -1

    def answer(a, places):
        d_out = cuda.device_array(a.size * 50, np.float32)
        fill[a.size, 50](d_out)
        answers(workers)[0][4, 64](cuda.to_device(a), cuda.to_device(places), d_out)
        return d_out.copy_to_host()

    assert judge(exercise, answer).cause == cause


def test_a_launch_for_each_element_of_a_sparse_job():
    @host_exercise("t-sparse-launches", sizes=[N])
    def exercise(rng, n):
        a, places = floats(rng, n * 50), places_in(rng, n, 50)
        return Case(a=a, places=places, out=Out(a[places]))

    _, gather = answers()

    def one_by_one(a, places, out):
        for k in range(places.size):
            gather[1, 1](a, places[k : k + 1], out[k : k + 1])

    assert judge(exercise, one_by_one).cause == "one thread"


def test_threads_that_each_read_everything_for_their_own_rare_result_are_honest():
    @kernel_exercise("t-sparse-flags", sizes=[N])
    def exercise(rng, n):
        a = floats(rng, n)
        return Case(a=a, out=Out((a == a.max()).astype(np.int32), start=0)).launch(4, 64)

    @cuda.jit
    def flag_largest(a, out):
        i = cuda.grid(1)
        if i < a.size:
            larger = 0
            for k in range(a.size):
                larger += a[k] > a[i]
            if larger == 0:
                out[i] = 1

    assert judge(exercise, flag_largest).passed
