"""Tuples, ranges and whatever else a `for` loop goes through."""

from __future__ import annotations

import operator
from functools import reduce
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context, known
from course.simulator.compiler.emitter import same
from course.simulator.compiler.rules.indexing import get_item, range_length
from course.simulator.compiler.rules.registry import number, rule, scalar
from course.simulator.compiler.types import (
    BOOL,
    I32,
    I64,
    ONE,
    U64,
    ZERO,
    Array,
    Scalar,
    Tuple,
    Type,
)
from course.simulator.errors import Refusal, unsupported
from course.simulator.runtime.progress import LONG_RANGE


@rule("tuple")
def make_tuple(context: Context, *items: Type) -> Call:
    return Call(Tuple(items), lambda *values: values)


@rule("builtins.slice")
def make_slice(context: Context, start: Type, stop: Type, step: Type = types.NONE) -> Call:
    parts = start, stop, step
    for part in parts:
        if part != types.NONE:
            number(context, part, "iu")
    casts = tuple(None if part == types.NONE else I64 for part in parts)
    items = tuple(p if p == types.NONE else Scalar(I64, getattr(p, "value", None)) for p in parts)
    return Call(Tuple(items, "slice"), lambda a, b, c=None: (a, b, c), casts)


@rule("builtins.range")
def make_range(context: Context, first: Type, *others: Type) -> Call:
    if len(others) > 2:
        raise Refusal("`range` takes at most three numbers.")
    dtypes = {number(context, kind, "biuf") for kind in (first, *others)}
    if all(dtype.kind != "f" and np.can_cast(dtype, I32) for dtype in dtypes):
        item = I32
    else:
        item = U64 if U64 in dtypes and all(dtype.kind == "u" for dtype in dtypes) else I64
    forms: list[Any] = [lambda b: (ZERO, b, ONE), lambda a, b: (a, b, ONE), lambda *abc: abc]
    # The bounds are int64 whatever the items are; `fields` records the items' type.
    kind = Tuple((Scalar(I64),) * 3, "range", fields=(item.name,))
    return Call(kind, forms[len(others)], (I64,) * (1 + len(others)))


@rule("builtins.zip")
def make_zip(context: Context, first: Type, *others: Type) -> Call:
    return Call(Tuple((first, *others), "zip"), lambda *values: values)


@rule("builtins.enumerate")
def make_enumerate(context: Context, items: Type, start: Type | None = None) -> Call:
    counter = Tuple((Scalar(I64),) * 3, "range", fields=("int64",))
    kind = Tuple((counter, items), "zip")
    return Call(
        kind,
        lambda items, start=ZERO: ((start, start + 2**62, ONE), items),
        (None, I64)[: 2 if start else 0],
    )


@rule("cuda.literal_unroll")
def unrolled(context: Context, items: Type) -> Call:
    if isinstance(items, Tuple) and len({types.storage(item) for item in items.items}) > 1:
        raise unsupported("`literal_unroll` over items of different types")
    return Call(items, same)


@rule("builtins.len")
def length_of(context: Context, items: Type) -> Call:
    match items:
        case Array(ndim=ndim) if ndim:
            return scalar(I64, lambda view: ZERO + view[2][0])
        case Tuple(parts, "tuple"):
            return known(len(parts))
        case Tuple(_, "range"):
            return scalar(I64, lambda bounds: range_length(*bounds))
        case Tuple(parts, "zip"):
            calls = [length_of(context, part) for part in parts]

            def shortest(values: Any) -> Any:
                pairs = zip(calls, values, strict=True)
                return reduce(np.minimum, [c.run(v) if c.run else c.value for c, v in pairs])

            return scalar(I64, shortest)
    raise Refusal(f"This needs a sequence, and {items} has no items.", "Loop over range(n).")


@rule("length")
def turns_of_loop(context: Context, items: Type) -> Call:
    call, line = length_of(context, items), context.instruction.line

    def turns(machine: Any, values: Any) -> Any:
        count = call.run(values) if call.run else call.value
        is_long = count > LONG_RANGE
        if is_long.any() if is_long.ndim else is_long:
            machine.work.expect_long_loop(line)
        return count

    return scalar(I64, turns, machine=True)


@rule("more")
def more_turns(context: Context, turn: Type, count: Type) -> Call:
    return scalar(BOOL, operator.lt)


@rule("next")
def next_turn(context: Context, turn: Type) -> Call:
    return scalar(I64, lambda turn: turn + ONE)


@rule("item")
def item_of(context: Context, items: Type, turn: Type) -> Call:
    match items:
        case Tuple(_, "range", (name,)):
            dtype = np.dtype(name)
            if dtype == I64:
                return scalar(dtype, lambda bounds, turn: bounds[0] + turn * bounds[2])
            return scalar(dtype, lambda bounds, turn: (bounds[0] + turn * bounds[2]).astype(dtype))
        case Tuple(parts, "zip"):
            calls: list[Any] = [item_of(context, part, turn) for part in parts]

            def together(machine: Any, values: Any, turn: Any) -> Any:
                pairs = zip(calls, values, strict=True)
                return tuple(c.run(*[machine] * c.machine, v, turn) for c, v in pairs)

            return Call(Tuple(tuple(call.type for call in calls)), together, machine=True)
    return get_item(context, items, Scalar(I64))


@rule("unpack")
def unpack(context: Context, items: Type) -> Call:
    wanted, line = context.instruction.detail, context.instruction.line
    mismatch = Refusal(
        f"This unpacks {items} into {wanted} variables.",
        "The counts must match: cuda.grid(1) gives one number, and cuda.grid(2) gives two.",
    )
    if isinstance(items, Array) and items.ndim:

        def check(view: Any) -> None:
            if np.any(view[2][0] != wanted):
                raise mismatch.at(line)

        return Call(types.NONE, check)
    if not isinstance(items, Tuple) or items.kind != "tuple" or len(items.items) != wanted:
        raise mismatch
    return Call(types.NONE)


@rule("builtins.sum")
def total(context: Context, items: Type) -> Call:
    raise unsupported("`sum` in a kernel", "Add the items up in a loop.")
