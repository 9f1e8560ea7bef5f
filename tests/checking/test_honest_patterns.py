"""Honest answers in the shapes that the lessons teach must not be taken for shortcuts."""

import numpy as np
import pytest

from course import cuda
from course.checking.feedback import as_text
from course.checking.judging import judge
from course.checking.spec import (
    Case,
    OnHost,
    Out,
    blocks,
    floats,
    host_exercise,
    integers,
    kernel_exercise,
)

SIZES = [1, 70, 3000]
POINT = np.dtype([("x", "f4"), ("y", "f4")], align=True)


@cuda.jit
def block_sums(a, out):
    tile = cuda.shared.array(64, np.float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    tile[t] = a[i] if i < a.size else np.float32(0)
    step = 32
    while step:
        cuda.syncthreads()
        if t < step:
            tile[t] += tile[t + step]
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = tile[0]


def partial_sums(a):
    out = cuda.device_array(blocks(a.size, 64), np.float32)
    block_sums[out.size, 64](a, out)
    return out


def tree_of_launches(a):
    while (a := partial_sums(a)).size > 1:
        pass
    return a


@host_exercise("t-sum", sizes=SIZES)
def summing(rng, n):
    a = floats(rng, n)
    return Case(a=a).returns(a.sum(dtype=np.float64))


@host_exercise("t-mean", sizes=SIZES)
def averaging(rng, n):
    a = floats(rng, n, dtype=np.float64)
    return Case(a=OnHost(a)).returns(a.mean())


@cuda.jit
def thread_per_bin(pixels, bins):
    count = 0
    for i in range(pixels.size):
        count += pixels[i] == cuda.threadIdx.x
    bins[cuda.threadIdx.x] = count


@kernel_exercise("t-bins", sizes=[1, 1000])
def counting(rng, n):
    pixels = integers(rng, n, 0, 256, np.uint8)
    return Case(pixels=pixels, bins=Out(np.bincount(pixels, minlength=256))).launch(1, 256)


@cuda.jit
def append_positive(a, out, count):
    i = cuda.grid(1)
    if i < a.size and a[i] > 0:
        out[cuda.atomic.add(count, 0, 1)] = a[i]


def pack(a):
    out, count = cuda.device_array_like(a), cuda.to_device(np.zeros(1, np.int32))
    append_positive[blocks(a.size, 64), 64](a, out, count)
    return out.copy_to_host()[: count[0]], count[0]


@host_exercise("t-pack", sizes=SIZES)
def packing(rng, n):
    a = floats(rng, n)
    return Case(a=a).returns((Out(a[a > 0], any_order=True), (a > 0).sum()))


@cuda.jit
def exchange(a, phase):
    i = 2 * cuda.grid(1) + phase
    if i + 1 < a.size and a[i] > a[i + 1]:
        a[i], a[i + 1] = a[i + 1], a[i]


def odd_even_sort(a):
    for step in range(a.size):
        exchange[blocks(a.size, 128), 64](a, step % 2)


@host_exercise("t-sort", sizes=[2, 200])
def sorting(rng, n):
    a = integers(rng, n)
    return Case(a=Out(np.sort(a), start=a))


@cuda.jit
def to_complex(points, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = complex(points[i].x, points[i].y)


@cuda.jit
def to_points(values, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i].x, out[i].y = values[i].real, values[i].imag


@host_exercise("t-complex", sizes=SIZES)
def from_records(rng, n):
    points = floats(rng, 2 * n).view(POINT)
    return Case(points=OnHost(points)).returns(points.view(np.complex64))


def upload_records(points):
    out = cuda.device_array(points.size, np.complex64)
    to_complex[blocks(out.size, 64), 64](cuda.to_device(points), out)
    return out.copy_to_host()


@kernel_exercise("t-records", sizes=SIZES)
def to_records(rng, n):
    values = floats(rng, 2 * n).view(np.complex64)
    return Case(values=values, out=Out(values.view(POINT))).launch(blocks(n, 64), 64)


@cuda.jit
def flip(a, out):
    column, row = cuda.grid(2)
    if row < a.shape[0] and column < a.shape[1]:
        out[column, row] = a[row, column]


@host_exercise("t-flip", sizes=[(1, 1), (40, 70)])
def transposing(rng, shape):
    a = integers(rng, shape, 0, 2, np.uint8)
    return Case(a=OnHost(a)).returns(a.T)


def mapped_transpose(a):
    out = cuda.mapped_array(a.shape[::-1], a.dtype)
    flip[blocks(a.shape[::-1], 16), (16, 16)](a, out)
    cuda.synchronize()
    return out


PATTERNS = {
    "tree of launches": (summing, tree_of_launches),
    "partial sums": (summing, lambda a: partial_sums(a).copy_to_host().sum()),
    "converted upload": (averaging, lambda a: tree_of_launches(a.astype("f4"))[0] / a.size),
    "thread per bin": (counting, thread_per_bin),
    "pack": (packing, pack),
    "many launches in place": (sorting, odd_even_sort),
    "records in": (from_records, upload_records),
    "records out": (to_records, to_points),
    "mapped transpose": (transposing, mapped_transpose),
}


@pytest.mark.parametrize("pattern", PATTERNS)
def test_full_marks_on_any_seed(pattern):
    for seed in (1, 2):
        verdict = judge(*PATTERNS[pattern], seed=seed)
        assert verdict.passed, as_text(verdict)


def test_a_wrong_record_is_shown():
    @cuda.jit
    def swapped(values, out):
        i = cuda.grid(1)
        if i < out.size:
            out[i].y, out[i].x = values[i].real, values[i].imag

    assert "`out[0]` is (" in as_text(judge(to_records, swapped))
