"""Exercises of lesson 10, Gather and scatter."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    Out,
    at_most,
    blocks,
    floats,
    host_exercise,
    integers,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "follow-the-arrows",
    hints=[
        "Draw two rows of four boxes, and an arrow for each thread.",
        "In a gather, `index[i]` is where arrow `i` starts. In a scatter it is where it ends.",
        "If the permutation has `j` in place `i`, its inverse has `i` in place `j`.",
    ],
)
def arrows() -> Case:
    return (
        Case()
        .returns({"gather": [8, 5, 8, 6], "scatter_add": [6, 8, 0, 12], "inverse": [3, 2, 0, 1]})
        .slip("Two arrows end in place 3, and both count.", {"scatter_add": [6, 8, 0, 7]})
        .slip("An inverse is not the list read backwards.", {"inverse": [0, 1, 3, 2]})
    )


@host_exercise(
    "look-up-words",
    sizes=[(3, 1, 1), (10, 7, 5), (20, 45, 300), (50, 201, 96)],
    budget=[
        at_most(
            "global_sectors",
            0.35,
            per="element",
            advice="The rows are anywhere, but each is in one piece. Lay a warp along a row.",
        )
    ],
    hints=[
        "Give each *element* of `out` a thread, rather than each word.",
        "With `col, row = cuda.grid(2)` and blocks 32 wide, a warp copies part of one word's row.",
        "`out[row, col] = table[words[row], col]`, guarded by the shape of `out`.",
    ],
    picture="sectors",
)
def look_up(rng: Generator, size: tuple[int, int, int]) -> Case:
    vocabulary, count, width = size
    table = floats(rng, (vocabulary, width))
    words = rng.integers(0, vocabulary, count, np.int32)
    return Case(table=table, words=words, out=Out(table[words]))


@kernel_exercise(
    "nearest-echo",
    sizes=[(1, 1), (12, 4), (300, 500), (4001, 90)],
    marks=(0, 3),
    hints=[
        "Two echoes from one direction can both pass the test before either is stored.",
        "Comparing and storing must be one step, and one of the atomics does just that.",
        "`cuda.atomic.min(array, index, value)` replaces the inner `if` and the store.",
    ],
    picture="dataflow",
    picture_size=(12, 4),
)
def nearest_echo(rng: Generator, size: tuple[int, int]) -> Case:
    echoes, directions = size
    distance = integers(rng, echoes, 1, 50_000)
    direction = rng.integers(0, directions, echoes, np.int32)
    nearest = np.full(directions, 100_000, np.int32)
    np.minimum.at(nearest, direction, distance)
    return Case(distance=distance, direction=direction, out=Out(nearest, start=100_000)).launch(
        blocks(echoes, 128), 128
    )


@kernel_exercise(
    "overlap-add",
    sizes=[(1, 1, 1), (3, 4, 2), (5, 7, 7), (9, 50, 13), (150, 100, 32)],
    budget=[
        at_most("atomics", 0, advice="Let each thread own one sample of `out`."),
        at_most("global_stores", 1, per="threads", advice="Add up in a variable, and store once."),
        at_most(
            "branches",
            0.2,
            per="element",
            advice="Work out the first and last frame that reach the sample, and try no others.",
        ),
    ],
    marks=(0, 0, 4),
    hints=[
        "Frame `f` covers sample `i` if `0 <= i - f * hop < length`. Solve that for `f`.",
        "The last such frame is `i // hop`, unless the frames run out before it.",
        "The first is `(i - length) // hop + 1`, or 0 if that is negative.",
    ],
    picture="grid",
    picture_size=(3, 4, 2),
)
def overlap_add(rng: Generator, size: tuple[int, int, int]) -> Case:
    count, length, hop = size
    frames = floats(rng, (count, length))
    sound = np.zeros((count - 1) * hop + length, np.float32)
    for f, frame in enumerate(frames):
        sound[f * hop : f * hop + length] += frame
    return Case(frames=frames, out=Out(sound, start=0), hop=hop).launch(
        blocks(sound.size, 128), 128
    )
