"""Conversions between number types, with a GPU's results."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.errors import Refusal
from course.simulator.tight.complexes import complex_of

Convert = Callable[[Any], Any]


def converter(source: types.Type, target: types.Type) -> Convert | None:
    """A function from one type's values to another's; None where nothing changes."""
    match source, target:
        case types.Scalar(), types.Scalar():
            return cast(source.dtype, target.dtype) if source.dtype != target.dtype else None
        case types.Static(), types.Scalar(dtype):
            return lambda _: dtype.type(0)
        case types.Tuple(), types.Tuple():
            parts = list(map(converter, source.items, target.items))
            if any(parts):
                return lambda values: tuple(
                    part(value) if part else value
                    for part, value in zip(parts, values, strict=True)
                )
    return None


@cache
def cast(source: types.DType, target: types.DType) -> Convert:
    if source.kind == "c" and target.kind not in "cb":
        raise Refusal(f"A {source} can't become a {target}.", "Take its .real, .imag or abs().")
    if source.kind == "f" and target.kind in "iu":
        return _saturating(source, target)
    if target.kind == "c" and source.kind != "c":
        return partial(complex_of, target)
    if np.can_cast(source, target) or target.kind in "fc":
        make = target.type  # much faster than astype on scalars
        return lambda values: values.astype(target) if values.ndim else make(values)
    return lambda values: values.astype(target)


def _saturating(source: types.DType, target: types.DType) -> Convert:
    """A GPU clamps a float to the integer's range, but has no conversion narrower than 16 bits."""
    wide = np.dtype(f"{target.kind}{max(target.itemsize, 2)}")
    low, high = np.iinfo(wide).min, np.iinfo(wide).max
    top_bit = np.uint64(1 << 8 * wide.itemsize - 1).astype(wide)
    for_nan = top_bit if 8 in (source.itemsize, wide.itemsize) else wide.type(0)

    def convert(values: Any) -> Any:
        result = values.astype(wide)
        if (~((low <= values) & (values < high))).any():
            cases = [values != values, values <= low, values >= high]
            result = np.select(cases, [for_nan, wide.type(low), wide.type(high)], result)[()]
        return result.astype(target, copy=False)

    return convert
