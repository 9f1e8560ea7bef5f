"""Exercises of lesson 03: when a GPU pays."""

import math

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    Out,
    at_most,
    blocks,
    floats,
    function_exercise,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "predict-intensity",
    marks=3,
    tolerance=0.02,
    hints=[
        "Work on one element. Count each `+`, `-` and `*` on floats, and each byte that is read "
        "or written. A variable such as `x` costs no bytes.",
        "A float32 is 4 bytes and a float64 is 8. An element that is read and then written "
        "crosses twice.",
        "For the time, work out bytes / bandwidth and operations / peak, and take the larger.",
    ],
)
def intensities() -> Case:
    return (
        Case()
        .returns({"blend": 0.25, "cubic": 0.375, "chaos": 37.5, "chaos, ms": 4.48})
        .slip("The store moves bytes too.", {"blend": 4 / 12})
        .slip("The elements of `cubic` are float64: 8 bytes each.", {"cubic": 0.75})
        .slip("`chaos` reads each element and writes it back, which is 8 bytes.", {"chaos": 75.0})
        .slip("That is the time for the bytes. The operations take longer.", {"chaos, ms": 2.39})
    )


@kernel_exercise(
    "stay-in-float32",
    sizes=[1, 100, 1000],
    budget=[
        at_most(
            "float64_operations",
            0,
            advice="A Python float is a float64, and so is a float32 combined with an integer.",
        )
    ],
    marks=(0, 0, 4),
    hints=[
        "Profile it: the column of float64 operations shows the guilty lines.",
        "A variable has one type for the whole loop. If it starts as `1.0`, that is float64.",
        "`k` is an int64, and a float32 divided by an int64 is a float64. Use `float32(k)`.",
    ],
)
def bell(rng: Generator, n: int) -> Case:
    a = floats(rng, n, -1.5, 1.5)
    x = -0.5 * a.astype(np.float64) ** 2
    expected = sum(x**k / math.factorial(k) for k in range(12))
    return Case(a=a, out=Out(np.asarray(expected, np.float32))).launch(blocks(n, 128), 128)


@function_exercise(
    "break-even",
    sizes=[
        (8, 128, 30),
        (8, range(20, 60), range(20, 40)),
        (12, 1, 30),
        (8, range(40_000, 90_000), 9_000),
        (8, 100_000, 64_000),
        (range(4, 17), range(200, 900), range(100, 300)),
    ],
    marks=3,
    hints=[
        "Work out the seconds that one element costs on the CPU, and on the GPU.",
        "The copies and the kernel take turns, so their times add. Inside the kernel, memory and "
        "arithmetic overlap, so take the larger.",
        "Divide the fixed price by the time saved on each element, if any is saved.",
    ],
)
def break_even(rng: Generator, size: tuple[int, int, int]) -> Case:
    nbytes, operations, cpu_rate = size[0], size[1], size[2] * 1e9
    kernel = max(nbytes / 3.35e12, operations / 66.9e12)
    saving = operations / cpu_rate - nbytes / 50e9 - kernel
    case = Case(nbytes=nbytes, operations=operations, cpu_rate=cpu_rate)
    if saving <= 0:
        return case.returns(math.inf).slip(
            "Here the GPU saves nothing, at any size.", 2e-4 / saving
        )
    return (
        case.returns(2e-4 / saving)
        .slip("The kernel takes time too, after the copies.", 2e-4 / (saving + kernel))
        .slip("Each element's bytes must cross the bus.", 2e-4 / (saving + nbytes / 50e9))
    )


@kernel_exercise(
    "widening-gaps",
    sizes=[(1, 2, 1), (6, 1, 1), (100, 3, 0), (130, range(2, 9), 3), (1000, range(2, 9), 1)],
    budget=[
        at_most(
            "integer_operations",
            20,
            per="global_stores",
            label="Integer operations for each value placed",
            advice="A thread should work out its place by a formula, not by replaying the loop.",
        ),
        at_most("busiest_thread_accesses", 8, advice="Give each turn a thread of its own."),
    ],
    picture="grid",
    picture_size=(6, 1, 1),
    hints=[
        "Write down `n` at the store for k = 0, 1, 2 and 3, in terms of `gap` and `growth`.",
        "By the store of turn `k`, the loop has added `k + 1` gaps. They have grown by 0, 1, ..., "
        "`k` times `growth`.",
        "0 + 1 + ... + k is `k * (k + 1) // 2`. Guard with `values.size`, not `out.size`.",
    ],
)
def spread(rng: Generator, size: tuple[int, int, int]) -> Case:
    count, gap, growth = size
    values = floats(rng, count, 1, 2)
    places = np.cumsum(gap + growth * np.arange(count))
    expected, early = np.zeros((2, places[-1] + 1), np.float32)
    expected[places] = values
    early[np.r_[0, places[:-1]]] = values
    return (
        Case(values=values, out=Out(expected, start=0), gap=gap, growth=growth)
        .launch(blocks(count, 32), 32)
        .slip("Each value is one place early: the loop steps first and stores afterwards.", early)
    )
