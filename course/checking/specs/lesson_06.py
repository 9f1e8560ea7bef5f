"""Exercises of lesson 06, Coalescing."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    Out,
    at_most,
    floats,
    host_exercise,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "count-the-sectors",
    marks=(2,),
    hints=[
        "Write down the indices of lanes 0, 1, 2 and 31, and turn them into bytes. "
        "The order of the lanes doesn't matter, and a sector counts only once.",
        "A sector holds 8 float32 values, 4 float64 values or 32 bytes. "
        "Each row of `m` is 256 bytes long, so it starts on a new sector.",
        "In `E` and `F`, the warp is `tx` = 0 to 7 with `ty` = 0 to 3.",
    ],
)
def sector_counts() -> Case:
    return (
        Case()
        .returns({"A": 12, "B": 1, "C": 9, "D": 2, "E": 4, "F": 8})
        .slip("In `A`, the gaps between the lanes' elements are fetched too.", {"A": 4})
        .slip("In `C`, where does the first element lie within its sector?", {"C": 8})
        .slip("In `D`, lanes 0 and 1 want the same element. How many bytes in all?", {"D": 4})
        .slip("In `F`, lanes with the same `tx` share a row, and a sector.", {"F": 32})
    )


@kernel_exercise(
    "interleave-the-work",
    sizes=[1, 300, 1025, 16_500],
    marks=(0, 0, 3),
    budget=[
        at_most(
            "global_sectors",
            0.6,  # room to load `a[i]` twice, as the reference does
            per="element",
            advice="On one turn of the loop, how far apart are the elements of lanes 0 and 1?",
        )
    ],
    hints=[
        "Freeze the warp on the first turn of the loop. Which 32 samples is it reading?",
        "Deal the samples out like cards: one to each thread, and then round again.",
        "That is lesson 01's grid-stride loop: start at `cuda.grid(1)`, and step by "
        "`cuda.gridsize(1)`.",
    ],
    picture="sectors",
)
def blend_tracks(rng: Generator, n: int) -> Case:
    a, b, share = floats(rng, n), floats(rng, n), np.float32(0.25)
    return Case(a=a, b=b, out=Out(a + share * (b - a)), share=share).launch(4, 128)


@host_exercise(
    "star-trails",
    sizes=[(1, 1, 1), (3, 5, 70), (4, 45, 9), (6, 43, 96)],
    budget=[
        at_most(
            "global_sectors",
            0.28,  # room for an `if` that loads a brighter value again
            per="element",
            advice="Neighbouring lanes should read neighbouring columns of the same frame. "
            "Keep the brightest so far in a variable, and store it once.",
        )
    ],
    hints=[
        "Give each thread one pixel of `out`, and let it loop over the frames.",
        "The last index, the column, is the one that runs along memory. So it belongs on x, in "
        "the kernel and in the grid.",
        "Start from `frames[0, row, col]`, not from 0: a pixel may be negative in every frame.",
    ],
    picture="sectors",
)
def star_trails(rng: Generator, shape: tuple[int, int, int]) -> Case:
    frames = floats(rng, shape)
    brightest = frames.max(axis=0)
    return Case(frames=frames, out=Out(brightest)).slip(
        "Negative pixels came out as 0. Start from the first frame.", np.maximum(brightest, 0)
    )


@host_exercise(
    "colour-gains",
    sizes=[(1, 1), (3, 50), (37, 5), (31, 75)],
    marks=(0, 0, 4),
    budget=[
        at_most(
            "global_sectors",
            0.4,
            per="element",
            advice="A thread with a whole pixel is 12 bytes from its neighbour. Must it have one?",
        )
    ],
    hints=[
        "The picture is an array of structures, and you can't change that. But you can change "
        "what a thread is responsible for.",
        "Flattened, the picture is r, g, b, r, g, b, ... Give each thread one of those numbers. "
        "`picture.ravel()` flattens a device array without copying it.",
        "Number `i` of the flat array belongs to channel `i % 3`.",
    ],
    picture="sectors",
)
def correct_colours(rng: Generator, shape: tuple[int, int]) -> Case:
    picture, gains = floats(rng, (*shape, 3), 0, 1), floats(rng, 3, 0.5, 2)
    return Case(picture=picture, gains=gains, out=Out(picture * gains))
