"""The histogram lab, stage 3: tables, a whole program, a diagnosis and the report."""

import numpy as np

from course.checking.spec import (
    Case,
    Out,
    at_most,
    host_exercise,
    integers,
    kernel_exercise,
    value_exercise,
    written_exercise,
)


@kernel_exercise(
    "lab-quartiles",
    sizes=["one level", "four pixels", "gaps", "dense"],
    budget=[
        at_most("global_loads", 4, per="threads", advice="Bring the counts into shared memory."),
        at_most("shared_loads", 40, per="threads", advice="A scan takes 8 steps, not 256."),
    ],
    hints=[
        "Scan the counts in shared memory. The last element is then the number of pixels.",
        "Each thread asks whether its own level is the answer, so nobody has to search.",
        "Level `t` is quartile `q` if `4 * below < q * pixels <= 4 * cdf[t]`, where `below` is "
        "`cdf[t] - counts[t]`.",
    ],
)
def quartiles(rng: np.random.Generator, kind: str) -> Case:
    counts = integers(rng, 256, 1, 5000)
    if kind != "dense":
        used = {"one level": 1, "four pixels": 4, "gaps": 20}[kind]
        counts[rng.permutation(256)[used:]] = 0
    if kind == "four pixels":  # every quartile falls exactly on the edge of a level
        counts = np.minimum(counts, 1)
    cdf = np.cumsum(counts)
    levels = np.searchsorted(4 * cdf, np.arange(1, 4) * cdf[-1]).astype(np.int32)
    return Case(counts=counts, out=Out(levels)).launch(1, 256)


@host_exercise(
    "lab-match",
    sizes=[1, 13, 1000, 50_003],
    budget=[
        at_most("bytes_to_host", 0, advice="Build the table in a kernel."),
        at_most("launches", 6),
        at_most("global_atomics", 0.25, per="element", advice="Use private bins and few blocks."),
        at_most("global_store_requests", 0.012, per="element", advice="Store whole words."),
    ],
    marks=(3, 1, 4),
    hints=[
        "Get it right first, with three plain kernels: count (launched twice), table, look up.",
        "In the table kernel, scan both histograms. Thread `t` then walks up the model's cdf until "
        "it is no smaller than the picture's `cdf[t]`.",
        "For the stores, view the whole words as `np.int64`, and build each new word with "
        "`word |= np.int64(table[level]) << 8 * byte`. The last few pixels go one at a time.",
    ],
)
def match_tones(rng: np.random.Generator, n: int) -> Case:
    pixels = (255 * rng.beta(2, 5, n)).astype(np.uint8)
    model = (255 * rng.beta(4, 2, n)).astype(np.uint8)
    cdf, model_cdf = (np.cumsum(np.bincount(a, minlength=256)) for a in (pixels, model))
    matched = np.searchsorted(model_cdf, cdf).astype(np.uint8)[pixels]
    whole = n - n % 8
    return Case(pixels=Out(matched, start=pixels), model=model).slip(
        "The pixels after the last whole word are unchanged.",
        np.concatenate([matched[:whole], pixels[whole:]]),
    )


@value_exercise(
    "lab-diagnose",
    marks=3,
    hints=[
        "First sort them: are pixels in the wrong *place*, or do they have the wrong *level*?",
        "A fault that repeats every 8 pixels comes from the words. One that follows the "
        "brightness comes from the table or its index.",
        "Moving pixels about leaves the histogram as it should be.",
    ],
)
def diagnosis() -> dict[str, str]:
    return {
        "A": "bytes reversed",
        "B": "seven-bit mask",
        "C": "half a word",
        "D": "whole-number scale",
        "E": "white padding",
    }


REPORT = written_exercise(
    "lab-report",
    rubric=[
        (2, "States two hypotheses, each naming one change and the counter that it should move."),
        (2, "Gives the counters before and after, with the input's size and how it was checked."),
        (2, "Gives each a verdict that follows from the figures, with at least one rejection."),
        (2, "Says where every time came from, and what the counters alone cannot show."),
        (2, "Uses the closing table, transfers included, to say when the GPU is worth using."),
        (2, "Links what pictures B and E of the diagnosis show to the way that each bug works."),
    ],
)
