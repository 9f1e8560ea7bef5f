"""How much longer a launch takes when profiled: `python benchmarks/profiler.py`.

Both sides run on the simulator with the hazard checks on. Each figure is the least CPU time of
several runs, plain and profiled in turn.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numba import float32, int32

import course
from course import cuda

N = 1 << 20
RUNS = 7


@cuda.jit
def gather(a, index, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = a[index[i]]


@cuda.jit
def transpose(a, out):
    tile = cuda.shared.array((32, 32), float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    x0, y0 = cuda.blockIdx.x * 32, cuda.blockIdx.y * 32
    tile[ty, tx] = a[y0 + ty, x0 + tx]
    cuda.syncthreads()
    out[x0 + ty, y0 + tx] = tile[tx, ty]


@cuda.jit
def tree_sum(a, out):
    s = cuda.shared.array(256, float32)
    t = cuda.threadIdx.x
    s[t] = a[cuda.grid(1)]
    cuda.syncthreads()
    step = 1
    while step < 256:
        if t % (2 * step) == 0:
            s[t] += s[t + step]
        cuda.syncthreads()
        step *= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


@cuda.jit
def matmul(a, b, out):
    col, row = cuda.grid(2)
    total = float32(0)
    for k in range(a.shape[1]):
        total += a[row, k] * b[k, col]
    out[row, col] = total


@cuda.jit
def histogram(image, bins):
    cuda.atomic.add(bins, image[cuda.grid(1)], 1)


@cuda.jit
def lookup(image, out):
    table = cuda.shared.array(256, float32)
    table[cuda.threadIdx.x] = cuda.threadIdx.x
    cuda.syncthreads()
    out[cuda.grid(1)] = table[image[cuda.grid(1)]]


@cuda.jit
def collatz(out):
    n, steps = cuda.grid(1) + 1, int32(0)
    while n != 1:
        n = 3 * n + 1 if n % 2 else n // 2
        steps += 1
    out[cuda.grid(1)] = steps


@cuda.jit
def serial_sum(a, out):
    total = float32(0)
    for i in range(a.size):
        total += a[i]
    out[0] = total


@cuda.jit
def chase(index, out):
    at = cuda.grid(1)
    for _ in range(1000):
        at = index[at]
    out[cuda.grid(1)] = at


def cases() -> Iterator[tuple[str, Any, tuple[Any, ...], int]]:
    """A label, a configured kernel, its arguments, and how many times to launch it."""
    rng = np.random.default_rng(0)
    line, square, small = np.ones(N, "f4"), np.ones((1024, 1024), "f4"), np.ones((128, 128), "f4")
    image = rng.integers(0, 256, N, np.uint8)
    yield "gather in order", gather[N // 256, 256], (line, np.arange(N), line), 1
    yield "gather at random", gather[N // 256, 256], (line, rng.permutation(N), line), 1
    yield "gather from a table", gather[N // 256, 256], (line[:256], image, line), 1
    yield "transpose, conflicts", transpose[(32, 32), (32, 32)], (square, square), 1
    yield "tree sum, divergent", tree_sum[N // 256, 256], (line, line[: N // 256]), 1
    yield "matrix product", matmul[(8, 8), (16, 16)], (small, small, small), 1
    yield "histogram, atomics", histogram[N // 256, 256], (image, np.zeros(256, "i4")), 1
    yield "ragged loop", collatz[128, 256], (np.zeros(128 * 256, "i4"),), 1
    yield "one thread", serial_sum[1, 1], (line[:65536], line[:1]), 1
    yield "one warp", matmul[1, (32, 1)], (square, square, square), 1
    yield "four blocks, long loop", matmul[(2, 2), (16, 16)], (square, square, square), 1
    yield "four blocks, at random", chase[4, 256], (rng.permutation(N), line), 1
    yield "random shared table", lookup[N // 256, 256], (image, line), 1
    yield "scattered atomics", histogram[N // 256, 256], (rng.permutation(N), line), 1
    yield "300 tiny launches", gather[1, 32], (line[:32], np.arange(32), line[:32]), 300


def seconds(
    context: Callable[[], AbstractContextManager[Any]], kernel: Any, args: list[Any], times: int
) -> float:
    start = time.process_time()
    with context():
        for _ in range(times):
            kernel(*args)
    return time.process_time() - start


def main() -> None:
    print(f"{'':22}{'plain ms':>10}{'profiled ms':>13}{'ratio':>7}")
    for label, kernel, arrays, times in cases():
        with course.simulate():
            args = [cuda.to_device(array) for array in arrays]
        runs = [
            [seconds(context, kernel, args, times) for context in (course.simulate, course.profile)]
            for _ in range(RUNS)
        ]
        plain, profiled = np.min(runs, axis=0) * 1e3
        print(f"{label:22}{plain:10.1f}{profiled:13.1f}{profiled / plain:7.2f}")


if __name__ == "__main__":
    main()
