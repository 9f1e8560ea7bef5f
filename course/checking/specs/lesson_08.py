"""Exercises of lesson 08, Races, barriers and atomics."""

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
    "name-the-hazard",
    marks=(2,),
    hints=[
        "For each write, ask who else touches that element, and what stands between the two.",
        "Remember that there are two blocks. Each has its own `s`, but they share `out`.",
        "A barrier in a branch is a fault only if threads of one block disagree about the branch.",
    ],
)
def verdicts() -> Case:
    return (
        Case()
        .returns(
            {"A": "race", "B": "none", "C": "uninitialized", "D": "barrier-divergence", "E": "race"}
        )
        .slip("In `B`, do any two threads of one block disagree?", {"B": "barrier-divergence"})
        .slip("In `A`, which threads write `out[0]`?", {"A": "none"})
        .slip("In `C`, spell it as the checker does, with a z.", {"C": "uninitialised"})
        .slip("In `E`, a thread may overwrite what another has yet to read.", {"E": "none"})
    )


@kernel_exercise(
    "pass-it-round",
    sizes=[(1, 1, 1), (2, 128, 2), (3, 20, 0), (12, 100, 5)],
    marks=(0, 3, 1),
    budget=[at_most("global_accesses", 2, per="element", advice="Keep the ring in shared memory.")],
    hints=[
        "There are two faults. Which threads reach the barriers? And within one round, can a "
        "thread overwrite a value that its neighbour has yet to read?",
        "Split the round in two: everyone reads into a variable, and then everyone writes.",
        "Each round is: barrier, guarded read, barrier, guarded write. No barrier is inside "
        "an `if`.",
    ],
)
def pass_it_round(rng: Generator, size: tuple[int, int, int]) -> Case:
    tables, players, rounds = size
    after = money = floats(rng, (tables, players), 1, 100)
    for _ in range(rounds):
        after = (after + np.roll(after, -1, axis=1)) / 2
    return Case(money=money, out=Out(after), rounds=rounds).launch(tables, 128)


@host_exercise(
    "full-volume",
    sizes=[1, 300, 1025, 20_001],
    budget=[
        at_most(
            "global_atomics",
            0.01,
            per="element",
            advice="Find a block's peak, or the peak of a thread's many samples, first.",
        ),
        at_most("global_loads", 4, per="element", advice="Find the peak once, not in every block."),
    ],
    hints=[
        "No thread can divide until every block has had its say about the peak. "
        "What is the only barrier that reaches across blocks?",
        "Make the peak with `cuda.to_device(np.zeros(1, np.float32))`. One kernel raises it with "
        "`cuda.atomic.max`, and a second divides by it.",
        "For the budget, the first kernel needs a shared peak for each block: zero it, barrier, "
        "`cuda.atomic.max` on it, barrier, and then one global atomic from thread 0.",
    ],
)
def full_volume(rng: Generator, n: int) -> Case:
    samples = floats(rng, n, -0.3, 0.3)
    samples[rng.integers(n // 2, n)] = -rng.uniform(0.5, 0.9)
    return Case(samples=samples, out=Out(samples / np.abs(samples).max())).slip(
        "The loudest sample may be negative: use `abs`.", samples / max(samples.max(), 1e-9)
    )


@kernel_exercise(
    "list-hot-pixels",
    sizes=[1, 100, 257, 5000],
    budget=[
        at_most(
            "global_atomics",
            1,
            per="blocks",
            advice="Hand out tickets within the block, then reserve room for all of them at once.",
        )
    ],
    hints=[
        "`cuda.atomic.add(count, 0, 1)` returns a number that no other thread gets: use it as the "
        "place in `out`. That is right, though over budget.",
        "For the budget, take the tickets from a shared counter. Once all are taken, thread 0 adds "
        "the block's total to `count`, and what that returns is where the block's part starts.",
        "Thread 0 must tell the others, through a second shared variable. That makes three "
        "barriers: after zeroing, after the tickets, and after the reservation.",
    ],
)
def list_hot_pixels(rng: Generator, n: int) -> Case:
    pixels, limit = floats(rng, n, 0, 1), np.float32(0.75)
    pixels[-1] = 1
    hot = np.flatnonzero(pixels > limit).astype(np.int32)
    return Case(
        pixels=pixels,
        out=Out(hot, any_order=True),
        count=Out(np.array([hot.size], np.int32), start=0),
        limit=limit,
    ).launch(blocks(n, 128), 128)
