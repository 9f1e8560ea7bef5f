"""Exercises of lesson 14, on scans."""

import numpy as np
from numpy.random import Generator

from course import pictures
from course.checking.spec import (
    Case,
    Out,
    at_least,
    at_most,
    floats,
    host_exercise,
    integers,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "scan-predict",
    hints=[
        "Hillis and Steele's gaps are 1, 2, 4 and 8. In each step, all but `gap` threads add.",
        "Blelloch's tree has one addition for each pair on the way up, and one on the way down.",
        "After the step with a gap of 2, an element holds itself and the three before it.",
    ],
)
def scan_facts() -> Case:
    facts = {
        "Hillis-Steele additions": 49,
        "Blelloch additions": 30,
        "Blelloch steps": 8,
        "part[9] after two steps": 34,
    }
    return (
        Case()
        .returns(facts)
        .slip("The first `gap` threads have nobody to add.", {"Hillis-Steele additions": 64})
        .slip("Count the way down as well as the way up.", {"Blelloch additions": 15})
    )


@kernel_exercise(
    "scan-records",
    sizes=[(1, 8), (2, 1), (5, 33), (6, 100), (8, 256)],
    budget=[at_most("busiest_thread_accesses", 40, advice="Double the reach at each step.")],
    marks=(1, 1, 1),
    hints=[
        "One fault shows in the values: what do the first `gap` threads compare themselves with?",
        "The other is a race. Between one barrier and the next, is any element both read and "
        "written?",
        "Read `part[t - gap]`, wait at a second barrier, then write. A thread with `t < gap` "
        "keeps what it has, but must still reach both barriers.",
    ],
    picture=lambda trace: pictures.dataflow(trace, "part"),
    picture_size=(1, 8),
)
def records(rng: Generator, shape: tuple[int, int]) -> Case:
    levels = np.cumsum(floats(rng, shape, -1, 1.2), axis=1) - np.float32(5)
    highest = np.maximum.accumulate(levels, axis=1)
    return Case(levels=levels, out=Out(highest)).launch(*shape)


@host_exercise(
    "scan-partition",
    sizes=[1, 8, 256, 257, 5000],
    budget=[
        at_most("launches", 6, advice="One scan is enough for both sides."),
        at_most("global_loads", 12, per="element", advice="Let the scan do the counting."),
    ],
    hints=[
        "Flag the elements below the pivot and scan the flags. That places the small ones.",
        "If `places[i]` small elements come before element `i`, how many large ones do?",
        "A large element goes to `small + i - places[i]`, where `small` counts all the small "
        "ones: the last place plus the last flag.",
    ],
)
def partition(rng: Generator, n: int) -> Case:
    a, pivot = integers(rng, n, 0, 100), 40
    a[n // 2], a[-1] = pivot, pivot + (1 if n % 2 else -1)  # the last element on either side
    small, large = a[a < pivot], a[a >= pivot]
    return Case(a=a, out=Out(np.concatenate([small, large])), pivot=pivot).slip(
        "The large elements are in reverse order.", np.concatenate([small, large[::-1]])
    )


@host_exercise(
    "scan-echo",
    sizes=[(1, 1), (2, 32), (3, 45), (40, 200)],
    budget=[
        at_least("bytes_used_percent", 85, advice="Let a warp work along one row."),
        at_most("global_loads", 1.1, per="element", advice="Carry the last value in a register."),
        at_most("busiest_thread_accesses", 40, advice="Share each row among a warp's lanes."),
    ],
    marks=(0, 0, 4),
    hints=[
        "Write it out: `out[i]` is `a[i] + decay * a[i - 1] + decay**2 * a[i - 2] + ...`. A "
        "value that comes from `gap` places back arrives multiplied by `decay**gap`.",
        "So copy `warp_scan`, with `value += factor * earlier`, where `factor` starts as `decay` "
        "and is squared after each step.",
        "Take the row 32 columns at a time. Before each scan, lane 0 adds `decay * carry`. After "
        "it, the new carry is lane 31's value. Lanes past the end must still shuffle.",
    ],
    picture="sectors",
)
def echo(rng: Generator, shape: tuple[int, int]) -> Case:
    from scipy.signal import lfilter

    a, decay = floats(rng, shape, 0, 1), np.float32(rng.uniform(0.8, 0.95))
    out = lfilter([1], [1, -decay], a).astype(np.float32)
    return Case(a=a, out=Out(out), decay=decay)
