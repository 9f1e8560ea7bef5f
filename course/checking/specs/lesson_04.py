"""Exercises of lesson 04: divergence."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    Out,
    at_least,
    at_most,
    blocks,
    floats,
    host_exercise,
    integers,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "predict-divergence",
    marks=3,
    hints=[
        "A warp splits only if the test is true for some of its lanes and false for others.",
        "In launch A, warp `w` holds `i` from `32 * w` to `32 * w + 31`.",
        "Threads are numbered with x fastest. In a 16 × 16 block, a warp is two whole rows.",
    ],
)
def split_warps() -> Case:
    i = np.arange(1024)
    ty, tx = np.divmod(i % 256, 16)
    tests = {
        "i < 700": i < 700,
        "i % 64 < 32": i % 64 < 32,
        "i % 48 < 24": i % 48 < 24,
        "i % 100 == 0": i % 100 == 0,
        "tx == 0": tx == 0,
        "ty % 4 < 2": ty % 4 < 2,
        "ty < 5": ty < 5,
    }
    votes = {test: lanes.reshape(-1, 32).sum(axis=1) for test, lanes in tests.items()}
    return (
        Case()
        .returns({test: int(np.count_nonzero(ayes % 32)) for test, ayes in votes.items()})
        .slip("A warp whose lanes all fail the test does not split.", {"i < 700": 11})
        .slip("A warp of a 16 × 16 block holds two rows, not one.", {"ty < 5": 0})
        .slip("Count the warps of all four blocks.", {"ty < 5": 1})
    )


@host_exercise(
    "savings-table",
    sizes=[(1, 1), (5, 70), (33, 17), (48, 128)],
    budget=[
        at_least(
            "active_lanes",
            31,
            advice="Which threads loop equally often? Fill each warp with those.",
        )
    ],
    marks=(0, 0, 4),
    picture="lanes",
    hints=[
        "All the accounts in a row run for the same number of years.",
        "A warp's lanes differ in x first. Let x choose the column, in the grid too.",
        "In a 16 × 16 block a warp still holds two rows. Make the block 32 wide.",
    ],
)
def grow(rng: Generator, shape: tuple[int, int]) -> Case:
    rates, years = floats(rng, shape, 1, 1.1), integers(rng, shape[0], 0, 40)
    expected = rates.astype(np.float64) ** years[:, None]
    return Case(rates=rates, years=years, out=Out(expected.astype(np.float32)))


@host_exercise(
    "three-channels",
    sizes=[1, 50, 333, 2000],
    budget=[
        at_least("active_lanes", 30, advice="Let all the lanes of a warp work on one colour."),
        at_most(
            "float_operations",
            40,
            per="element",
            advice="Work out only the curve that an element needs.",
        ),
    ],
    marks=(0, 0, 4),
    picture="lanes",
    picture_size=128,
    hints=[
        "Nothing says that thread `i` must take element `i`, or only one element.",
        "If a thread takes a whole pixel, it calls all three functions, and so do its neighbours.",
        "Launch `out.size // 3` threads. Pixel `p` is elements `3 * p`, `3 * p + 1`, `3 * p + 2`.",
    ],
)
def tint(rng: Generator, pixels: int) -> Case:
    a = floats(rng, 3 * pixels, 0.1, 0.9)
    red, green, blue = a.reshape(-1, 3).T.astype(np.float64)
    for _ in range(10):
        red = red + 0.1 * (1 - red)
        green = green * (1.1 - 0.1 * green)
        blue = blue - 0.1 * blue * blue
    return Case(a=a, out=Out(np.stack([red, green, blue], axis=1).ravel().astype(np.float32)))


@kernel_exercise(
    "one-echo-each",
    sizes=[(1, 1), (4, 32), (7, 100), (24, 1000)],
    budget=[
        at_most(
            lambda report: report["warp_steps"] / (report["threads"] / 32),
            200,
            label="Steps for each warp",
            advice="A warp should go through `cube_root` once, with all its lanes together.",
        )
    ],
    marks=(0, 0, 4),
    picture="lanes",
    picture_size=(4, 32),
    hints=[
        "Every thread calls `cube_root` once. How many times does a *warp* call it?",
        "The lanes come together again after the loop.",
        "In the loop, only remember the echo in a variable. Do the arithmetic afterwards.",
    ],
)
def echo_sizes(rng: Generator, shape: tuple[int, int]) -> Case:
    moments, n = shape
    echoes, samples = floats(rng, n, 1, 1000), np.zeros(shape, np.float32)
    samples[rng.integers(moments, size=n), np.arange(n)] = echoes
    return Case(samples=samples, out=Out(np.cbrt(echoes))).launch(blocks(n, 128), 128)
