"""Arithmetic at the edges of its types, where C, NumPy and a GPU each go their own way.

CASES has the form of semantic_cases.py, and edges.json holds the outputs from an H100.
"""

import math

import numpy as np
from numba import cuda, float32, int32, int64, uint32, uint64

CASES = {}
REALS = [0.0, -0.7, 2.5, -1.0, 300.0, -200.0, 7e4, -7e4, 5e9, -5e9, 1e19, 1e30, np.inf, np.nan]
PAIRS = [(7, 0), (-7, 0), (-7, 2), (7, -2), (-(2**31), -1), (0, 0), (2, -1), (-1, -3), (1, 40)]


def case(values, dtype, columns, out="f8"):
    def register(function):
        args = np.array(values, dtype), np.zeros((len(values), columns), out)
        CASES[f"{function.__name__}_{dtype}_{out}"] = (cuda.jit(function), 1, len(values), args)
        return function

    return register


def stored(a, out):
    out[cuda.threadIdx.x, 0] = a[cuda.threadIdx.x]


for source in ("f4", "f8"):
    for target in ("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"):
        case(REALS, source, 1, target)(stored)


@case(REALS, "f4", 6)
@case(REALS, "f8", 6)
def extremes(a, out):
    t = cuda.threadIdx.x
    x, y = a[t], a[-1]
    out[t, 0], out[t, 1], out[t, 2], out[t, 3] = min(x, y), min(y, x), max(x, y), max(y, x)
    out[t, 4], out[t, 5] = bool(x), x != x


@case([(x, y) for x in (5.5, -5.5, 0.0, np.inf) for y in (2.0, -2.0, 0.0, np.inf)], "f8", 4)
def float_division(a, out):
    t = cuda.threadIdx.x
    x, y = a[t]
    out[t, 0], out[t, 1], out[t, 2], out[t, 3] = x // y, x % y, x / y, math.fmod(x, y)


@case(PAIRS, "i4", 5)
@case(PAIRS, "i8", 5)
def integer_division(a, out):
    t = cuda.threadIdx.x
    x, y = a[t]
    out[t, 0], out[t, 1], out[t, 2] = x // y, x % y, x / y
    out[t, 3], out[t, 4] = abs(x), -x


@case([(2, 10), (-3, 3), (2, -1), (-1, -3), (1, -2), (0, 0), (3, 39)], "i8", 1, "i8")
def integer_power(a, out):
    out[cuda.threadIdx.x, 0] = a[cuda.threadIdx.x, 0] ** a[cuda.threadIdx.x, 1]


@case([0, 1, 31, 32, 40, 63], "i4", 6, "i8")
def shifts(a, out):
    t = cuda.threadIdx.x
    n = a[t]
    out[t, 0], out[t, 1], out[t, 2] = int32(-5) << n, int32(-5) >> n, uint32(5) << n
    out[t, 3], out[t, 4], out[t, 5] = ~uint32(n), -uint32(n), (uint64(n) - uint64(9)) >> 60


@case([0, 1, -1, 96, -128], "i1", 3, "i8")
@case([0, 1, 255, 96], "u2", 3, "i8")
@case([0, 1, -1, 2**40], "i8", 3, "i8")
def bit_counts(a, out):
    t = cuda.threadIdx.x
    out[t, 0], out[t, 1], out[t, 2] = cuda.popc(a[t]), cuda.clz(a[t]), cuda.ffs(a[t])


@case([16777217, 3], "i4", 8)
def result_precision(a, out):
    t = cuda.threadIdx.x
    x = float32(1) / float32(3)
    out[t, 0], out[t, 1], out[t, 2] = min(a[t], float32(1e9)), x * uint32(a[t]), x * np.int16(3)
    out[t, 3], out[t, 4] = math.floor(x) + x, math.copysign(x, 1) * x
    out[t, 5], out[t, 6], out[t, 7] = x**2, float(x) * x, int64(a[t]) * x


@case([1, 2, 3, 4], "i8", 2, "i8")
def a_failed_assert_ends_the_thread(a, out):
    t = cuda.threadIdx.x
    out[t, 0] = 1
    assert a[t] % 2
    out[t, 1] = 1
