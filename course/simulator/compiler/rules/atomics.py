"""The typing of `cuda.atomic`."""

from __future__ import annotations

from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context
from course.simulator.compiler.rules.indexing import index_parts, store_site
from course.simulator.compiler.rules.registry import number, rule, spelling
from course.simulator.compiler.types import Array, Scalar, Tuple, Type
from course.simulator.errors import Refusal
from course.simulator.runtime import access
from course.simulator.runtime.loops import ATOMICS

UNSIGNED = ("uint32", "uint64")
INTEGERS = ("int32", "int64", *UNSIGNED)
NUMBERS = (*INTEGERS, "float32", "float64")
SUPPORTED = {
    **dict.fromkeys(("add", "sub", "max", "min", "nanmax", "nanmin"), NUMBERS),
    **dict.fromkeys(("and_", "or_", "xor", "exch", "cas"), INTEGERS),
    **dict.fromkeys(("inc", "dec"), UNSIGNED),
}


def _atomic(context: Context, operation: str, array: Type, index: Type, *values: Type) -> Call:
    name = context.instruction.detail
    if not isinstance(array, Array):
        raise Refusal(
            f"`{spelling(context)}` needs the array itself, and `{name}` is {array}.",
            "Give the array and the index apart: cuda.atomic.add(counts, i, 1).",
        )
    if array.dtype.name not in SUPPORTED[operation]:
        raise Refusal(
            f"A GPU has no `{spelling(context)}` for {array.dtype}.",
            f"Make `{name}` an array of {', '.join(SUPPORTED[operation])}.",
        )
    if array.ndim == 1:
        number(context, index, "biuf")
    elif not isinstance(index, Tuple) or len(index_parts(array, index, name)) != array.ndim:
        raise Refusal(f"`{name}` is {array}, so an atomic needs a tuple of {array.ndim} indices.")
    else:
        for part in index.items:
            number(context, part, "iu")
    for value in values:
        number(context, value)
    site, code = store_site(context, array, values[-1], name, "atomic"), ATOMICS.index(operation)

    def run(machine: Any, view: Any, index: Any, *operands: Any) -> Any:
        place = (index,) if array.ndim == 1 else index
        return access.atomic(machine, site, view, place, code, operands[-1], operands[0])

    casts = None, types.I64 if array.ndim == 1 else None, *[array.dtype] * len(values)
    return Call(Scalar(array.dtype), run, casts, machine=True)


@rule(*(f"cuda.atomic.{name}" for name in SUPPORTED if name != "cas"))
def update(context: Context, array: Type, index: Type, value: Type, /) -> Call:
    return _atomic(context, context.instruction.operation.rpartition(".")[2], array, index, value)


@rule("cuda.atomic.cas")
def compare_and_swap(context: Context, array: Type, index: Type, old: Type, new: Type, /) -> Call:
    return _atomic(context, "cas", array, index, old, new)


@rule("cuda.atomic.compare_and_swap")
def swap_first_element(context: Context, array: Type, old: Type, new: Type, /) -> Call:
    call: Any = _atomic(context, "cas", array, Scalar(types.I64), old, new)
    return Call(
        call.type,
        lambda machine, view, old, new: call.run(machine, view, np.int64(0), old, new),
        (None, *call.casts[2:]),
        machine=True,
    )
