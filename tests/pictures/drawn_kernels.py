"""Small launches of the patterns that the pictures must draw."""

import numpy as np
from numba import float32, int32

import course
from course import cuda


def traced(kernel, grid, block, /, *args, **options):
    with course.trace(**options) as trace:
        kernel[grid, block](*args)
    return trace


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) * 5 % 9).astype(dtype).reshape(shape)


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


@cuda.jit
def strided(a, out, stride, offset):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i * stride + offset]


@cuda.jit
def grid_stride(out):
    for i in range(cuda.grid(1), out.size, cuda.gridsize(1)):
        out[i] = 1


@cuda.jit
def flat_matrix(out, n):
    j, i = cuda.grid(2)
    if i * n + j < n * n:
        out[i * n + j] = 1


@cuda.jit
def gather(a, index, out):
    i = cuda.grid(1)
    out[i] = a[index[i]]


@cuda.jit
def scatter(a, index, out):
    i = cuda.grid(1)
    out[index[i]] = a[i]


@cuda.jit
def histogram(a, bins):
    cuda.atomic.add(bins, a[cuda.grid(1)], 1)


@cuda.jit
def blur(a, out):
    i = cuda.grid(1)
    if 0 < i < a.size - 1:
        out[i] = a[i - 1] + a[i] + a[i + 1]


@cuda.jit
def five_point(a, out):
    x, y = cuda.grid(2)
    if 0 < y < a.shape[0] - 1 and 0 < x < a.shape[1] - 1:
        out[y, x] = a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1] + a[y, x]


@cuda.jit
def transpose(a, out):
    tile = cuda.shared.array((4, 4), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * 4, cuda.blockIdx.y * 4
    tile[ty, tx] = a[y0 + ty, x0 + tx]
    cuda.syncthreads()
    out[x0 + ty, y0 + tx] = tile[tx, ty]


def make_tree(size):
    @cuda.jit
    def tree(a, out):
        s = cuda.shared.array(size, float32)
        t = cuda.threadIdx.x
        s[t] = a[cuda.grid(1)]
        cuda.syncthreads()
        step = cuda.blockDim.x // 2
        while step > 0:
            if t < step:
                s[t] += s[t + step]
            cuda.syncthreads()
            step //= 2
        if t == 0:
            out[cuda.blockIdx.x] = s[0]

    return tree


@cuda.jit
def scan(a):
    t, step = cuda.threadIdx.x, 1
    while step < a.size:
        left = a[t - step] if t >= step else float32(0)
        cuda.syncthreads()
        a[t] += left
        cuda.syncthreads()
        step *= 2


@cuda.jit
def buffered_scan(a, out):
    s = cuda.shared.array((2, 8), int32)
    t = cuda.threadIdx.x
    s[0, t] = a[t]
    cuda.syncthreads()
    side, step = 0, 1
    while step < cuda.blockDim.x:
        value = s[side, t]
        if t >= step:
            value += s[side, t - step]
        side = 1 - side
        s[side, t] = value
        cuda.syncthreads()
        step *= 2
    out[t] = s[side, t]


@cuda.jit
def bitonic_step(a, size, gap):
    i = cuda.grid(1)
    partner = i ^ gap
    if partner > i and (a[i] > a[partner]) == (i & size == 0):
        a[i], a[partner] = a[partner], a[i]


def bitonic_sort(values):
    with course.trace() as trace:
        a = cuda.to_device(values)
        for size, gap in [(2, 1), (4, 2), (4, 1), (8, 4), (8, 2), (8, 1)]:
            bitonic_step[1, 8](a, size, gap)
    return trace


def make_shared_stride(dtype):
    @cuda.jit
    def shared_stride(out, stride):
        s = cuda.shared.array(1024, dtype)
        t = cuda.threadIdx.x
        for i in range(t, 1024, cuda.blockDim.x):
            s[i] = i
        cuda.syncthreads()
        out[t] = s[t * stride % 1024]

    return shared_stride


@cuda.jit
def by_lane(out):
    i = cuda.grid(1)
    if i % 2 == 0:
        out[i] = 1
    else:
        out[i] = 2


@cuda.jit
def by_warp(out):
    i = cuda.grid(1)
    if i // 32 % 2 == 0:
        out[i] = 1
    else:
        out[i] = 2


@cuda.jit
def ragged(counts, out):
    i = cuda.grid(1)
    total = 0
    for k in range(counts[i]):
        total += k
    out[i] = total
