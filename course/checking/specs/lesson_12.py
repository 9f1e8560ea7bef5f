"""Exercises of lesson 12, Stencil."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import (
    Case,
    Out,
    at_most,
    blocks,
    floats,
    host_exercise,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "count-the-halo",
    hints=[
        "The halo adds the radius at both ends of every axis.",
        "For A the tile is 256 + 2 × 2 elements. For the others, multiply the lengthened sides.",
    ],
)
def tile_loads() -> Case:
    return (
        Case()
        .returns({"A": 260, "B": 400, "C": 1300, "D": 1728})
        .slip("A square stencil needs the halo's corners too.", {"B": 384})
        .slip("There is a halo on both sides.", {"B": 324})
    )


@kernel_exercise(
    "find-the-edges",
    sizes=[(1, 1), (2, 5), (9, 33), (45, 70)],
    budget=[
        at_most("global_loads", 9, per="element", advice="Load each neighbour once."),
        at_most("load_sectors_per_request", 6, advice="Let x choose the column."),
    ],
    hints=[
        "Clamp four indices first: the rows above and below, and the columns left and right.",
        "Both sums use the four corners, so load those into variables.",
        "`across` is the right column minus the left one, with the middle row counted twice.",
    ],
    picture="dataflow",
    picture_size=(6, 9),
)
def edges(rng: Generator, shape: tuple[int, int]) -> Case:
    from scipy.ndimage import sobel

    image = floats(rng, shape, 0, 255)

    def strength(mode: str) -> np.ndarray:
        return np.hypot(sobel(image, 0, mode=mode), sobel(image, 1, mode=mode))

    return (
        Case(image=image, out=Out(strength("nearest")))
        .launch(blocks(shape[::-1], (32, 8)), (32, 8))
        .slip("The border is wrapped round, but it should be clamped.", strength("wrap"))
    )


@host_exercise(
    "forest-fire",
    sizes=[(1, 1, 1), (7, 9, 0), (9, 40, 1), (20, 33, 4), (45, 70, 7)],
    marks=(0, 3),
    hints=[
        "A tree that catches fire in this step must not light its neighbour until the next.",
        "Make a second array with `cuda.device_array_like`, and swap the two after each launch.",
        "After an odd number of steps the result is in the spare. `copy_to_device` brings it back.",
    ],
)
def burn(rng: Generator, size: tuple[int, int, int]) -> Case:
    from scipy.ndimage import binary_dilation

    rows, cols, steps = size
    start = rng.choice(3, (rows, cols), p=[0.25, 0.73, 0.02]).astype(np.int8)
    history = [start]
    for _ in range(steps):
        land = history[-1]
        history.append(land + ((land == 1) & binary_dilation(land == 2)))
    case = Case(land=Out(history[-1], start=start), steps=steps)
    if steps:
        case.slip("The fire is one step behind. Which array holds the last step?", history[-2])
    return case


@kernel_exercise(
    "highest-ground",
    sizes=[(1, 1), (3, 40), (21, 33), (47, 95)],
    budget=[
        at_most("global_loads", 4, per="element", advice="Load a tile and its halo, once."),
        at_most("shared_loads", 45, per="element", advice="A maximum over a square is separable."),
    ],
    marks=(0, 0, 4),
    hints=[
        "The highest in a square is the highest of its columns' highest points.",
        "Load a tile of 18 × 42. Then fill a second shared array, 8 × 42, with maxima of 11 rows.",
        "Put a barrier after each shared array is filled. Threads past the edge must help too.",
    ],
    picture="grid",
    picture_size=(21, 33),
)
def highest(rng: Generator, shape: tuple[int, int]) -> Case:
    from scipy.ndimage import maximum_filter

    # A slope keeps some windows wholly below sea level, and makes every edge matter.
    slope = np.linspace(-300, 100, shape[1], dtype=np.float32)
    land = floats(rng, shape, -100, 100) + slope
    right = maximum_filter(land, 11, mode="nearest")
    return (
        Case(land=land, out=Out(right))
        .launch(blocks(shape[::-1], (32, 8)), (32, 8))
        .slip("Some ground is below zero, so a maximum cannot start at 0.", np.maximum(right, 0))
    )
