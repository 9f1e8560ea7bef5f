"""Exercises of lesson 07, Shared memory and bank conflicts."""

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

RUNNERS = 128
CANDIDATES = 16


@value_exercise(
    "count-the-wavefronts",
    marks=(2,),
    hints=[
        "Turn each lane's index into a word number, and take it modulo 32 to get the bank. "
        "Then find the bank that is asked for the most different words.",
        "For a plain stride, the answer is its greatest common divisor with 32. "
        "In `tile[lane, 0]`, the stride is the length of a row.",
        "Lanes that want the same word count once. 8-byte elements go half a warp at a time.",
    ],
)
def wavefront_counts() -> Case:
    return (
        Case()
        .returns({"A": 4, "B": 1, "C": 1, "D": 2, "E": 8, "F": 2})
        .slip("In `C`, lanes that want the same word are served together.", {"C": 2})
        .slip("In `D`, count different words, not lanes.", {"D": 32})
        .slip("In `F`, the warp asks for 256 bytes. How many does a wavefront carry?", {"F": 1})
    )


@kernel_exercise(
    "finishing-places",
    sizes=[1, 100, 257, 1100],
    budget=[
        at_most("global_loads", 2, per="element", advice="Stage the sprint in shared memory."),
        at_most("bank_conflicts", 0, advice="Let all the lanes look at the same rival at once."),
    ],
    hints=[
        "Each thread copies its own time into a shared array. After the barrier, it loops over "
        "that array and counts the times below its own.",
        "The last sprint has `min(RUNNERS, times.size - first)` runners, where `first` is the "
        "index of the block's first thread. Loop no further, since the rest is garbage.",
        "You need two guards: one round the copy and one round the counting, with "
        "`cuda.syncthreads()` between them, outside both.",
    ],
    picture="banks",
)
def finishing_places(rng: Generator, n: int) -> Case:
    times = integers(rng, n, 600, 900)
    sprints = np.split(times, range(RUNNERS, n, RUNNERS))
    faster = np.concatenate([(sprint < sprint[:, None]).sum(axis=1) for sprint in sprints])
    no_slower = np.concatenate([(sprint <= sprint[:, None]).sum(axis=1) for sprint in sprints])
    return (
        Case(times=times, out=Out((faster + 1).astype(np.int32)))
        .launch(blocks(n, RUNNERS), RUNNERS)
        .slip("Runners who tie share the better place: count only faster ones.", no_slower)
    )


@kernel_exercise(
    "district-winners",
    sizes=[(1, 1), (9, 70), (30, 300)],
    marks=(0, 0, 4),
    budget=[
        at_most(
            "bank_conflicts",
            0,
            advice="Can you give each lane a bank of its own, whichever candidate it wants?",
        ),
        at_most("global_loads", 1, per="element", advice="Read each vote once."),
        at_most("local_loads", 0, advice="A local array indexed by data lives in global memory."),
    ],
    hints=[
        "Try padding, and look at the picture. Why do some conflicts remain?",
        "`counts[t, c]` is word `16 * t + c`, so its bank depends on the vote. You want a layout "
        "in which the bank depends on `t` alone.",
        "Swap the two axes of `counts`, everywhere.",
    ],
    picture="banks",
)
def district_winners(rng: Generator, shape: tuple[int, int]) -> Case:
    votes = rng.integers(0, CANDIDATES, shape, np.int32)
    winners = np.array([np.bincount(district).argmax() for district in votes.T], np.int32)
    return Case(votes=votes, out=Out(winners)).launch(blocks(shape[1], 64), 64)


@host_exercise(
    "best-so-far",
    sizes=[(1, 1), (70, 5), (3, 150), (65, 31), (200, 48)],
    marks=(0, 0, 5),
    budget=[
        at_most(
            "global_sectors",
            0.35,
            per="element",
            advice="Both the loads and the stores should run along the rows.",
        ),
        at_most("wavefronts_per_request", 2, advice="Make the tile's pitch odd."),
    ],
    hints=[
        "There are three steps, with a barrier after each of the first two: copy the block's rows "
        "into a tile, let each thread work along its own row of the tile, and copy the tile out.",
        "`width | 1` is the first odd number from `width` up. Launch with "
        "`[blocks, ROWS, 0, ROWS * pitch * 4]`.",
        "To copy, loop `for row in range(warp, rows_here, ROWS // 32)`, and inside that "
        "`for col in range(lane, width, 32)`. `rows_here` is less than `ROWS` in the last block.",
    ],
    picture="sectors",
)
def best_so_far(rng: Generator, shape: tuple[int, int]) -> Case:
    scores = floats(rng, shape) + np.linspace(0, 4, shape[1], dtype=np.float32)
    return Case(scores=scores, out=Out(np.maximum.accumulate(scores, axis=1)))
