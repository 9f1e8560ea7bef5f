"""Exercises of lesson 02: reading clocks, timing fairly, and the three rules."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    OnHost,
    Out,
    at_most,
    floats,
    function_exercise,
    host_exercise,
    value_exercise,
)


@value_exercise(
    "read-the-clocks",
    tolerance=0.03,
    hints=[
        "Draw two rows, one for the host and one for the device, and put each line of the program "
        "on them. Which lines make the host wait?",
        "The copy can't start until both kernels have ended, and the host waits for all of that.",
        "The device works through its queue while the host sleeps. For the bandwidth, count two "
        "arrays of 4-byte elements, and the time of one kernel.",
    ],
)
def readings() -> Case:
    return (
        Case()
        .returns({"A": 0.04, "B": 13.0, "C": 5.0, "GB/s": 160.0})
        .slip("A launch returns without waiting for its kernel.", {"A": 10.0})
        .slip("The copy waits for the kernels that are ahead of it in the queue.", {"B": 3.0})
        .slip("The device works while the host sleeps.", {"C": 9.0})
        .slip("Count the bytes written as well as those read.", {"GB/s": 80.0})
    )


@function_exercise(
    "honest-stopwatch",
    sizes=[0, 1, 2, 3, 4],
    marks=3,
    tolerance=0.01,
    hints=[
        "The lesson's stopwatch went wrong in three ways: one to do with the first launch, one "
        "with waiting, and one with trusting a single sample.",
        "Launch once before you start timing. Call `gpu.synchronize()` before you read the clock, "
        "at both ends of a sample.",
        "Collect nine samples in a list, and return `np.median` of them.",
    ],
)
def try_timer(rng: Generator, slow_launch: int) -> Case:
    """One of the first few launches is interrupted, so no single sample can be trusted."""
    kernel_ms = round(float(rng.uniform(3, 9)), 2)
    compile_ms = round(float(rng.uniform(200, 400)))
    return (
        Case(kernel_ms=kernel_ms, compile_ms=compile_ms, slow_launch=slow_launch)
        .returns(kernel_ms)
        .slip("That includes compiling.", compile_ms + 0.01)
        .slip("That is the time to queue a launch, not to run it.", 0.01)
    )


@host_exercise(
    "square-roots",
    sizes=[(1, 3), (300, 1), (256, 2), (1500, 6)],
    marks=(0, 0, 4),
    budget=[
        at_most(
            "bytes_to_device",
            8,
            per="element",
            advice="A NumPy array is copied at every launch that it is passed to.",
        ),
        at_most(
            "bytes_to_host",
            4,
            per="element",
            advice="Only the last guess needs to come back.",
        ),
    ],
    hints=[
        "There is no copy to be seen in the starter. What kind of arrays does the kernel get?",
        "Copy to the device before the loop, and back after it.",
        "Make `d_a` and `d_guess` with `cuda.to_device`, pass those to `improve`, and return "
        "`d_guess.copy_to_host()`.",
    ],
)
def square_roots(rng: Generator, size: tuple[int, int]) -> Case:
    n, steps = size
    a = floats(rng, n, 1, 5000)
    guess = np.ones_like(a)
    for _ in range(steps):
        guess = (guess + a / guess) / 2
    return Case(a=OnHost(a), steps=steps).returns(guess)


@host_exercise(
    "wettest-day",
    sizes=[(1, 1), (3, 300), (7, 256), (20, 1100)],
    marks=(0, 0, 4),
    budget=[
        at_most("launches", 1, advice="Move the loop over the days into the kernel."),
        at_most(
            "global_accesses",
            1.15,
            per="element",
            label="Loads and stores for each element of rain",
            advice="Keep the largest value so far in a variable, and store it once.",
        ),
        at_most(
            "busiest_thread_percent",
            1,
            label="The busiest thread's share of the work (%)",
            advice="Give each gauge a thread of its own.",
        ),
    ],
    hints=[
        "Keep a thread for each gauge, and let it go through all the days by itself.",
        "`out[i] = max(out[i], ...)` in a loop loads and stores `out[i]` at every turn. A variable "
        "costs neither.",
        "Begin with `most = rain[0, i]`, loop over the other days, and end with `out[i] = most`.",
    ],
)
def wettest_day(rng: Generator, shape: tuple[int, int]) -> Case:
    rain = floats(rng, shape, 1, 255)
    return Case(rain=rain, out=Out(rain.max(axis=0)))
