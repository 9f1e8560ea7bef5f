"""The histogram lab, stage 1: counting correctly."""

import numpy as np

from course.checking.spec import (
    Case,
    Out,
    at_most,
    blocks,
    host_exercise,
    integers,
    kernel_exercise,
    value_exercise,
)


@value_exercise(
    "lab-predict-scan",
    marks=2,
    hints=[
        "A part is 16 × 1,024 pixels, and the short part at the end needs a block too.",
        "Every thread of a block reads the whole of its part, and then makes one atomic.",
    ],
)
def scan_counters() -> Case:
    return (
        Case()
        .returns({"blocks": 62, "loads": 256_000_000, "atomics": 62 * 256, "on one address": 62})
        .slip("The short part at the end needs a block too.", {"blocks": 61})
        .slip("A KB is 1,024 bytes here, not 1,000.", {"blocks": 63})
        .slip("How many threads read each pixel?", {"loads": 1_000_000})
    )


@kernel_exercise(
    "lab-steps",
    sizes=[(1, 2), (3, 70), (41, 9), (50, 97)],
    hints=[
        "`col, row = cuda.grid(2)`. The last column has no neighbour on its right.",
        "Bytes are unsigned, so `3 - 5` wraps round. Convert both with `int32` first.",
        "Many threads find the same step, so add with `cuda.atomic.add(counts, step, 1)`.",
    ],
)
def count_steps(rng: np.random.Generator, shape: tuple[int, int]) -> Case:
    image = integers(rng, shape, 0, 256, np.uint8)
    steps = np.abs(np.diff(image.astype(np.int32)))
    wrapped = np.diff(image)
    advice = "The subtraction wraps round: convert both bytes with `int32` first."
    return (
        Case(image=image, counts=Out(_histogram(steps), start=0))
        .launch(blocks(shape[::-1], (32, 8)), (32, 8))
        .slip(advice, _histogram(wrapped))
        .slip(advice, _histogram(-wrapped))  # subtracted the other way round
    )


@kernel_exercise(
    "lab-row-bands",
    sizes=[(1, 1), (3, 45), (40, 7), (24, 203)],
    budget=[
        at_most("atomics", 0, advice="Give each count one owner, and it needs no atomic."),
        at_most("global_stores", 1, per="threads", advice="Count in a register, and store once."),
    ],
    hints=[
        "The row is `cuda.blockIdx.x` and the band is `cuda.threadIdx.x`.",
        "Each thread walks along the whole row, and asks of each pixel whether it is in its band.",
        "`out` starts unwritten, so store the count even if it is 0.",
    ],
)
def row_bands(rng: np.random.Generator, shape: tuple[int, int]) -> Case:
    image = integers(rng, shape, 0, 256, np.uint8)
    bands = np.array([_histogram(row // 8, 32) for row in image])
    return Case(image=image, out=Out(bands)).launch(shape[0], 32)


@host_exercise(
    "lab-commonest",
    sizes=[1, 300, 1000, 5003],
    budget=[at_most("bytes_to_host", 0, advice="Find the largest count in a kernel.")],
    marks=(0, 3, 1),
    hints=[
        "Read the report: which blocks do the two threads belong to?",
        "`syncthreads` waits for one block. What waits for all of them?",
        "Move the search into a second kernel, and launch it with one thread or one block.",
    ],
)
def commonest(rng: np.random.Generator, n: int) -> Case:
    pixels = integers(rng, n, 0, 256, np.uint8)
    pixels[-(n // 20 + 1) :] = rng.integers(1, 256)  # only the last blocks see the winner
    return Case(pixels=pixels, out=Out(np.int32(_histogram(pixels).argmax())))


def _histogram(values: np.ndarray, bins: int = 256) -> np.ndarray:
    return np.bincount(values.ravel(), minlength=bins).astype(np.int32)
