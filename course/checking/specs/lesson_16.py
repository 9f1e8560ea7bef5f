"""Exercises of lesson 16, on the matrix product."""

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

TILE = (16, 16)


@value_exercise(
    "product-predict",
    hints=[
        "For one value of `k`, a block needs one element of `a` for each of its rows, and one "
        "of `b` for each of its columns.",
        "The same holds for a thread: it loads one value for each of its rows and columns, and "
        "makes a product of every pair.",
    ],
)
def tile_facts() -> Case:
    facts = {
        "threads": 256,
        "shared bytes": 6144,
        "shared loads for each k": 12,
        "products for each k": 32,
        "reads of each element of a": 16,
    }
    return (
        Case()
        .returns(facts)
        .slip("A float32 takes four bytes.", {"shared bytes": 1536})
        .slip(
            "A row of `a` is read by every block along a row of the result. How wide is a block?",
            {"reads of each element of a": 8},
        )
    )


@kernel_exercise(
    "product-gram",
    sizes=[(16, 16), (48, 32), (5, 3), (37, 21), (70, 40)],
    budget=[at_most("global_loads", 30_000, advice="Keep the tiles.")],
    marks=(1, 1, 1),
    hints=[
        "The values are right when 16 divides the number of columns. Otherwise, who fills the "
        "parts of the tiles that belong to the threads that have left?",
        "Keep every thread to the end. `fetch` guards the loads, so guard only the store.",
        "A quick warp can start to fill the next tiles while a slow one still reads these.",
    ],
)
def gram(rng: Generator, shape: tuple[int, int]) -> Case:
    x = floats(rng, shape, 0, 1)
    out = x.T @ x
    return Case(x=x, out=Out(out)).launch(blocks(out.shape, TILE), TILE)


@kernel_exercise(
    "product-cheapest",
    sizes=[(1, 1, 1), (16, 16, 16), (5, 37, 20), (33, 7, 18), (60, 70, 45)],
    budget=[
        at_most("global_loads", 40_000, advice="Let a block share its tiles."),
        at_most("bank_conflicts", 0, advice="Let `tx` run along the rows of each tile."),
    ],
    hints=[
        "It is a matrix product with `min` in place of the sum, and `+` in place of the product.",
        "The lesson pads its tiles with zeros. What would a fare of zero mean here?",
        "Start from `np.inf`, and write a twin of `fetch` that returns `np.inf` outside the "
        "matrix. Leave `fetch` as it is, since the next exercise uses it.",
    ],
)
def cheapest(rng: Generator, sizes: tuple[int, int, int]) -> Case:
    rows, hubs, columns = sizes
    first, second = floats(rng, (rows, hubs), 20, 500), floats(rng, (hubs, columns), 20, 500)
    fares = (first[:, :, None] + second).min(axis=1)
    return (
        Case(first=first, second=second, out=Out(fares))
        .launch(blocks((columns, rows), TILE), TILE)
        .slip("Every trip is free: zero is no identity for `min`.", np.zeros_like(fares))
    )


@host_exercise(
    "product-distances",
    sizes=[(1, 1, 1), (20, 5, 70), (67, 19, 33), (128, 32, 128)],
    budget=[
        at_most("shared_loads", 350_000, advice="Let each thread make several results."),
        at_most("global_loads", 40_000, advice="Stage both arrays in shared memory."),
        at_most("bank_conflicts", 1000, advice="Which tile is read down its columns? Pad it."),
    ],
    marks=(0, 0, 4),
    hints=[
        "Give each thread 4 × 4 results, 16 apart, and each block 64 points of `p` and 64 of `q`.",
        "Both tiles now have the shape (64, 16), and are filled in the same way. The grid "
        "shrinks by four in each direction.",
        "A warp reads `q_tile[tx + 16 * j, k]`, down a column. With rows of 17, its sixteen "
        "addresses fall in different banks.",
    ],
)
def distances(rng: Generator, sizes: tuple[int, int, int]) -> Case:
    rows, features, columns = sizes
    p, q = floats(rng, (rows, features)), floats(rng, (columns, features))
    return Case(p=p, q=q, out=Out(np.abs(p[:, None] - q).sum(axis=2)))
