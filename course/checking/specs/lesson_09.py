"""Exercises of lesson 09, Map."""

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
    "map-or-not",
    hints=[
        "Imagine changing `a[5]` and nothing else. Which outputs could change?",
        "In a map only `out[5]` could. Length, branches and costly functions don't matter.",
    ],
)
def is_map() -> Case:
    return (
        Case()
        .returns({"A": "yes", "B": "no", "C": "no", "D": "yes", "E": "no", "F": "yes"})
        .slip("In C, think about where the mean comes from.", {"C": "yes"})
        .slip("In E, one output changes. Is it in the same place as the input?", {"E": "yes"})
    )


@kernel_exercise(
    "wind-report",
    sizes=[1, 100, 256, 3001],
    budget=[
        at_most("global_loads", 2, per="element", advice="Load each input into a variable, once."),
        at_most("float64_operations", 0, advice="Wrap each constant in `float32(...)`."),
    ],
    hints=[
        "A map may have several outputs: one thread writes `speed[i]` and `bearing[i]`.",
        "Start with `x, y = east[i], north[i]`, so that each input is loaded once.",
        "To get degrees, multiply by `float32(180 / math.pi)`.",
    ],
    picture="dataflow",
    picture_size=8,
)
def wind_report(rng: Generator, n: int) -> Case:
    east, north = floats(rng, (2, n), -30, 30)
    speed, bearing = np.hypot(east, north), np.degrees(np.arctan2(east, north))
    return Case(east=east, north=north, speed=Out(speed), bearing=Out(bearing)).launch(
        blocks(n, 128), 128
    )


@kernel_exercise(
    "mirror-in-place",
    sizes=[(1, 1), (3, 8), (9, 33), (30, 101)],
    marks=(0, 3),
    hints=[
        "Who else uses the pixel that a thread overwrites? No barrier reaches that thread.",
        "Make the element of the map a *pair* of pixels, and let one thread own both.",
        "Only threads with `col < cols // 2` work. Each loads both pixels, then stores both.",
    ],
)
def mirror(rng: Generator, shape: tuple[int, int]) -> Case:
    picture = integers(rng, shape, 0, 255, np.uint8)
    return (
        Case(picture=Out(picture[:, ::-1].copy(), start=picture))
        .launch(blocks(shape[::-1], (32, 8)), (32, 8))
        .slip("Nothing has moved. Is each pair swapped twice, or not at all?", picture)
    )


@host_exercise(
    "bouncing-balls",
    sizes=[(1, 1), (100, 0), (300, 7), (2001, 30)],
    budget=[
        at_most("launches", 1, advice="No ball needs another, so the loop can go in the kernel."),
        at_most("global_accesses", 4, per="element", advice="Keep the ball in two variables."),
    ],
    marks=(0, 0, 4),
    hints=[
        "Fusing the three kernels leaves a launch for each step. Is a step a map too?",
        "Load `height[i]` and `speed[i]` before a loop over the steps, and store them after it.",
    ],
)
def drop(rng: Generator, size: tuple[int, int]) -> Case:
    n, steps = size
    first_height, first_speed = integers(rng, n, 1, 2000), integers(rng, n, -50, 50)
    height, speed = first_height, first_speed
    for _ in range(steps):
        speed = speed - 10
        height = height + speed
        height, speed = np.abs(height), np.where(height < 0, -speed * 3 // 4, speed)
    return Case(
        height=Out(height, start=first_height), speed=Out(speed, start=first_speed), steps=steps
    )
