"""Host code that strays from the lessons' path."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba import float32

import course
from course import cuda


@cuda.jit(launch_bounds=64)
def increment(a):
    a[cuda.grid(1)] += 1


def test_python_threads_can_launch_at_once():
    def work(_):
        a = cuda.to_device(np.zeros(6400))
        for _ in range(40):
            increment[100, 64](a)
        return set(a.copy_to_host())

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(4))) == [{40}] * 4
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize(
    ("duplicate", "shares"),
    [(copy.copy, True), (copy.deepcopy, False), (lambda a: pickle.loads(pickle.dumps(a)), False)],
)
def test_kernels_reach_a_copied_device_array(duplicate, shares):
    first = cuda.to_device(np.zeros(8))[::2]
    increment[1, 4](second := duplicate(first))
    assert isinstance(second, cuda.devicearray.DeviceNDArray)
    assert (first[3], second[3]) == (shares, 1)


@pytest.mark.parametrize(
    ("slip", "advice"),
    [
        (lambda: increment[1, (16, 8)](np.zeros(128)), "launch_bounds of 64"),
        (
            lambda: cuda.jit(increment.py_func, device=True)[1, 1](np.zeros(1)),
            "only a kernel can call",
        ),
        (lambda: cuda.device_array(3, float32), "np.float32"),
        (lambda: cuda.device_array_like([1, 2]), "np.array"),
        (lambda: cuda.pinned_array_like([1, 2]), "np.array"),
        (lambda: cuda.device_array(2).copy_to_host([0, 0]), "np.array"),
    ],
)
def test_slips_get_advice(slip, advice):
    with pytest.raises(course.KernelError, match=advice):
        slip()
