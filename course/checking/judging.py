"""Judging an answer by what the simulator observed and by the simulator's own arrays."""

from __future__ import annotations

from typing import Any

from course.checking.model import PUBLIC_SEED, Exercise
from course.checking.verdict import Verdict


def judge(exercise: Exercise, answer: Any, seed: int = PUBLIC_SEED) -> Verdict:
    """Mark `answer`, printing nothing. Whatever `Exception` it raises becomes feedback.

    By `exercise.kind`, the answer is:

    - "kernel": a simulated kernel, such as `Kernel(Function)`, or a numba-cuda one;
    - "host": a callable, given numbers, simulated device arrays and (for `OnHost` inputs) NumPy
      arrays. It may return numbers, NumPy or simulated device arrays, or tuples of them;
    - "function": a callable, given numbers, tuples, strings and NumPy arrays, that returns plain
      data. It may fill an `Out` array in place;
    - "value": plain data: None, Ellipsis, numbers, strings, arrays, lists, tuples, sets, dicts.

    The public cases always run, and the budget is measured on them alone. Another seed adds
    further inputs, on which the output must be right and free of hazards too.
    """
    raise NotImplementedError
