"""A dozen varied kernels and three heavy ones, each with a way to set it up for about `n` threads.

The same text runs on both simulators: Numba's when NUMBA_ENABLE_CUDASIM is set, else ours.
"""

import math
import os

import numpy as np
from numba import float32, int32

if os.environ.get("NUMBA_ENABLE_CUDASIM"):
    from numba import cuda
else:
    from course import cuda

rng = np.random.default_rng(0)
CASES, HEAVY_CASES = {}, {}


def floats(*shape):
    return rng.random(shape, np.float32)


def case(setup, among=CASES):
    """`setup(n)` gives the grid, the block and the arguments."""

    def register(function):
        among[function.__name__] = cuda.jit(function), setup

    return register


def square(n, block, arrays):
    side = max(math.isqrt(n) // 32, 1) * 32
    return (side // block[0], side // block[1]), block, [floats(side, side) for _ in range(arrays)]


@case(lambda n: (n // 256, 256, [floats(n - 5) for _ in range(3)]))
def vector_add(a, b, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[i] + b[i]


@case(lambda n: (n // 256, 256, [np.float32(2), floats(n), floats(n)]))
def saxpy_in_place(alpha, x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] += alpha * x[i]


@case(lambda n: (n // 256, 256, [floats(n), rng.permutation(n), floats(n)]))
def random_gather(a, index, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[index[i]]


@case(lambda n: (n // 128, 128, [floats(n), floats(n)]))
def divergent_maths(a, out):
    i = cuda.grid(1)
    x = a[i]
    if x < 0.5:
        out[i] = math.sin(x) * math.exp(x)
    else:
        out[i] = math.sqrt(x) + math.log(x)


@case(lambda n: square(n, (32, 8), 2))
def five_point_stencil(a, out):
    x, y = cuda.grid(2)
    if 0 < y < a.shape[0] - 1 and 0 < x < a.shape[1] - 1:
        out[y, x] = a[y - 1, x] + a[y + 1, x] + a[y, x - 1] + a[y, x + 1] + a[y, x]


@case(lambda n: square(n, (16, 16), 2))
def tiled_transpose(a, out):
    tile = cuda.shared.array((16, 17), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x, y = cuda.blockIdx.x * 16, cuda.blockIdx.y * 16
    tile[ty, tx] = a[y + ty, x + tx]
    cuda.syncthreads()
    out[x + ty, y + tx] = tile[tx, ty]


@case(lambda n: (n // 256, 256, [rng.integers(0, 256, n, np.uint8), np.zeros(256, np.int32)]))
def atomic_histogram(image, counts):
    i = cuda.grid(1)
    if i < image.size:
        cuda.atomic.add(counts, image[i], 1)


@case(lambda n: (n // 256, 256, [rng.integers(0, 256, 4 * n, np.uint8), np.zeros(256, np.int32)]))
def private_histogram(image, counts):
    bins = cuda.shared.array(256, int32)
    t = cuda.threadIdx.x
    bins[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), image.size, cuda.gridsize(1)):
        cuda.atomic.add(bins, image[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(counts, t, bins[t])


@case(lambda n: (n // 256, 256, [floats(n), floats(n // 256)]))
def tree_reduction(a, out):
    s = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    s[t] = a[cuda.grid(1)]
    cuda.syncthreads()
    step = 128
    while step > 0:
        if t < step:
            s[t] += s[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@case(lambda n: (n // 128, 128, [floats(n), floats(n)]))
def block_scan(a, out):
    s = cuda.shared.array(128, float32)
    t = cuda.threadIdx.x
    s[t] = a[cuda.grid(1)]
    step = 1
    while step < 128:
        cuda.syncthreads()
        left = s[t - step] if t >= step else float32(0)
        cuda.syncthreads()
        s[t] += left
        step *= 2
    out[cuda.grid(1)] = s[t]


def product(n):
    grid, block, (out,) = square(n, (16, 16), 1)
    return grid, block, [floats(len(out), 32), floats(32, len(out)), out]


@case(product)
def tiled_product(a, b, out):
    tile_a = cuda.shared.array((16, 16), float32)
    tile_b = cuda.shared.array((16, 16), float32)
    x, y = cuda.grid(2)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    total = float32(0)
    for start in range(0, a.shape[1], 16):
        tile_a[ty, tx] = a[y, start + tx]
        tile_b[ty, tx] = b[start + ty, x]
        cuda.syncthreads()
        for k in range(16):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    out[y, x] = total


@case(lambda n: square(n, (16, 16), 1))
def mandelbrot(out):
    x, y = cuda.grid(2)
    real, imag = 3.0 * x / out.shape[1] - 2.0, 3.0 * y / out.shape[0] - 1.5
    a = b = 0.0
    turns = 0
    while turns < 20 and a * a + b * b < 4.0:
        a, b = a * a - b * b + real, 2.0 * a * b + imag
        turns += 1
    out[y, x] = turns


@case(product, HEAVY_CASES)
def naive_product(a, b, out):
    x, y = cuda.grid(2)
    total = float32(0)
    for k in range(a.shape[1]):
        total += a[y, k] * b[k, x]
    out[y, x] = total


@case(lambda n: (n // 256, 256, [np.sort(floats(10_000)), floats(n), floats(n)]), HEAVY_CASES)
def binary_search(table, a, out):
    i = cuda.grid(1)
    low, high, wanted = 0, table.size, a[i]
    while low < high:
        middle = (low + high) // 2
        if table[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    out[i] = low


@case(lambda n: (n // 256, 256, [rng.integers(1, 10**6, n), floats(n)]), HEAVY_CASES)
def collatz(starts, out):
    i = cuda.grid(1)
    n, turns = int(starts[i]), 0
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        turns += 1
    out[i] = turns


@cuda.jit
def running_sum(a, out, turns):
    t = cuda.threadIdx.x
    for i in range(turns):
        out[t] += a[(i + t) % a.size]


@cuda.jit
def long_loop(a, out, turns):
    t = cuda.threadIdx.x
    total = 0.0
    for i in range(turns):
        total += a[(i + t) % a.size]
    out[t] = total
