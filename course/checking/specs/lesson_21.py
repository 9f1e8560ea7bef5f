"""Exercises of lesson 21, OpenCL. They run on the student's driver, and only outputs are judged."""

import numpy as np
from numpy.random import Generator

from course.checking.spec import Case, floats, function_exercise, integers, value_exercise


@value_exercise(
    "opencl-translate",
    hints=[
        "The local size is the block's shape. The global size counts work-items, not groups.",
        "`get_global_id` is `cuda.grid`: the block's index times its size, plus the thread's.",
        "Look up shared memory in the lesson's phrase book, and mind the false friend.",
    ],
)
def in_opencl() -> Case:
    expected = {
        "global size": (320, 24),
        "local size": (32, 8),
        "global id": (133, 23),
        "shared array": "local",
        "local array": "private",
    }
    return (
        Case()
        .returns(expected)
        .slip("The global size counts work-items, not groups.", {"global size": (10, 3)})
        .slip("OpenCL's local memory is shared by a whole group.", {"local array": "local"})
    )


@function_exercise(
    "opencl-thumbnail",
    sizes=[(32, 32), (2, 2), (10, 70), (71, 37), (range(100, 140), range(150, 200))],
    needs=["pyopencl"],
    hints=[
        "Dimension 0 is x, the column. A pointer has one index: `row * width + col`.",
        "The two arrays have different widths, and `width` may be odd. `out` has `height / 2` "
        "rows of `width / 2`: C's `/` rounds these down.",
        "With `i = 2 * row * width + 2 * col`, the four pixels are at `i`, `i + 1`, `i + width` "
        "and `i + width + 1`. The global size is `out`'s shape backwards, rounded up to 16s.",
    ],
)
def thumbnail(rng: Generator, shape: tuple[int, int]) -> Case:
    image = integers(rng, shape, 0, 256, np.uint8)
    rows, cols = shape[0] // 2, shape[1] // 2
    sums = image[: 2 * rows, : 2 * cols].reshape(rows, 2, cols, 2).sum(axis=(1, 3))
    return (
        Case(image=image)
        .returns((sums // 4).astype(np.uint8))
        .slip("The sum overflowed a `uchar`. Use an `int`.", (sums % 256 // 4).astype(np.uint8))
    )


@function_exercise(
    "opencl-peaks",
    sizes=[128, 1, 300, range(5000, 6000)],
    needs=["pyopencl"],
    hints=[
        "One fault is in the launch, and two are in the kernel. Hold each line against the "
        "lesson's phrase book.",
        "Whose is an array that is declared without `__local` or `__global`? And what stands "
        "between one work-item's write and another's read?",
        "`best` must be `__local`. Put a barrier at the top of the loop, outside the `if`. The "
        "global size is `groups * 128`.",
    ],
)
def peaks(rng: Generator, n: int) -> Case:
    sound = floats(rng, n) * floats(rng, n) ** 3  # so that no two groups' peaks are alike
    return Case(sound=sound).returns(np.maximum.reduceat(abs(sound), np.arange(0, n, 128)))


@function_exercise(
    "opencl-chain",
    sizes=[5, 42, 1001, range(3000, 4000)],
    needs=["pyopencl"],
    hints=[
        "You need three buffers: the samples, the `n - 1` angles and the sound. Only the first "
        "is uploaded, and only the last comes back.",
        "A `float2` is a complex64, so convert the samples first. A `float` takes 4 bytes, and "
        "an `int` argument is an `np.int32`.",
        'Get a kernel with `cl.Kernel(program, "angles")`, and launch it as '
        "`kernel(queue, (count,), None, d_in, d_out, np.int32(count))`.",
    ],
)
def listen(rng: Generator, n: int) -> Case:
    steps = rng.uniform(-2, 2, n)
    samples = rng.uniform(0.5, 1, n) * np.exp(1j * np.cumsum(steps))
    sound = steps[1:][: (n - 1) // 4 * 4].reshape(-1, 4).mean(axis=1)
    return Case(samples=samples).returns(sound.astype(np.float32))
