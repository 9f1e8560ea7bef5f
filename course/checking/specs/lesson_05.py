"""Exercises of lesson 05: occupancy and block size."""

import math

import numpy as np
from numpy.random import Generator

from course.analyses.occupancy import occupancy
from course.analyses.report import Report
from course.checking.spec import (
    Case,
    Out,
    at_least,
    at_most,
    floats,
    function_exercise,
    host_exercise,
    value_exercise,
    written_exercise,
)


@value_exercise(
    "predict-occupancy",
    marks=3,
    hints=[
        "For each resource, divide what the SM has by what a block takes, and round down. "
        "The smallest answer is the number of blocks.",
        "Round a block up to whole warps first. And remember the limit of 32 blocks.",
        "D takes 64 × 384 = 24,576 registers a block. E takes 40 + 1 KB of shared memory.",
    ],
)
def resident_warps() -> Case:
    kernels = {
        "A": occupancy(32, 24),
        "B": occupancy(200, 32),
        "C": occupancy(768, 32),
        "D": occupancy(384, 64),
        "E": occupancy(128, 40, 40 * 1024),
    }
    return (
        Case()
        .returns({name: result.warps_per_sm for name, result in kernels.items()})
        .slip("That is the number of blocks. The question asks for warps.", {"B": 9})
        .slip("An SM holds at most 32 blocks, however small they are.", {"A": 64})
        .slip("A block of 200 threads takes 7 whole warps, so ten do not fit.", {"B": 70})
        .slip("An SM holds whole blocks only.", {"C": 64})
        .slip("There are registers for 32 warps, but an SM holds whole blocks only.", {"D": 32})
    )


@function_exercise(
    "best-block",
    sizes=[
        (32, 0, "h100"),
        (48, 0, "h100"),
        (40, 0, "gtx560"),
        (20, 0, "gtx560"),
        (32, 120, "h100"),
        (24, 44, "t4"),
        (range(33, 128), range(48), "rtx3060"),
        (range(16, 48), range(100, 200), "a100"),
    ],
    marks=3,
    hints=[
        "Try every size in `range(32, 1025, 32)`, and ask `course.occupancy` about each.",
        "The calculator wants the shared bytes of a *block*, and `gpu=gpu`.",
        "`max(sizes, key=...)` returns the first of several that tie.",
    ],
)
def best_block(rng: Generator, size: tuple[int, int, str]) -> Case:
    registers, shared, gpu = size

    def best(percents: list[float]) -> int:
        return 32 * (1 + int(np.argmax(percents)))

    percents = [occupancy(t, registers, t * shared, gpu).percent for t in range(32, 1025, 32)]
    return Case(registers=registers, shared_per_thread=shared, gpu=gpu).returns(best(percents))


def _empty_lanes(report: Report) -> float:
    return max(-math.prod(launch.block) % 32 for launch in report.launches)


def _lowest_occupancy(report: Report) -> float:
    return min(
        occupancy(launch.block, 40, gpu=gpu).percent
        for launch in report.launches
        for gpu in ("h100", "rtx3060")
    )


def _fewest_blocks(report: Report) -> float:
    return min(launch.blocks for launch in report.launches)


@host_exercise(
    "fill-the-gpu",
    sizes=[(1, 1), (7, 45), (130, 33), (150, 250)],
    budget=[
        at_most(_empty_lanes, 0, label="Empty lanes in a block", advice="Use whole warps."),
        at_least(
            _lowest_occupancy,
            75,
            label="Occupancy (%) with 40 registers, on the worse of the two GPUs",
            advice="Try your block in `course.occupancy`, with `registers=40`, on both.",
        ),
        at_least(
            _fewest_blocks,
            132,
            label="Blocks in the grid",
            advice="A block stays on one SM, and an H100 has 132. Use more and smaller blocks.",
        ),
        at_most("idle_percent", 20, advice="Size the grid to the picture."),
    ],
    marks=(0, 0, 4),
    hints=[
        "Only the launch needs to change. Start with `course.occupancy((30, 30), registers=40)`.",
        "The picture has 37,500 pixels. To make 132 blocks, how large can a block be?",
        "Try a block of 32 × 4, and round the grid up in each direction, with x for the columns.",
    ],
)
def vignette(rng: Generator, shape: tuple[int, int]) -> Case:
    a = floats(rng, shape, 0.1, 1)
    y, x = (np.indices(shape).T / shape - 0.5).T
    return Case(a=a, out=Out((a * (1 - x * x - y * y)).astype(np.float32)))


OCCUPANCY_ADVICE = written_exercise(
    "occupancy-advice",
    rubric=[
        (1, "Says what occupancy is for, and whether this kernel is short of it."),
        (1, "Says what a cap of 32 registers would cost."),
        (1, "Finds the real fault in the launch, and proposes a change to measure."),
    ],
    hints=[
        "How many SMs does the H100 have, and how many of them get a block?",
        "Where do the values go that no longer fit in registers?",
    ],
)
