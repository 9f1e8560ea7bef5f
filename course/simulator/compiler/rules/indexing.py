"""Subscripts: loads, stores, slices and the fields of records."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context
from course.simulator.compiler.rules.registry import rule
from course.simulator.compiler.types import ZERO, Array, Scalar, Static, Tuple, Type
from course.simulator.errors import Refusal, unsupported
from course.simulator.events import AccessKind, Site
from course.simulator.runtime import access
from course.simulator.runtime.lanes import map_leaves

_NO_AXIS = Static(...), types.NONE  # parts of an index that use up no axis of their own


def range_length(start: Any, stop: Any, step: Any) -> Any:
    if not step.ndim and step == 1:
        count = stop - start
    else:
        count = -((start - stop) // step)
    return np.maximum(count, 0) if count.ndim else max(count, np.int64(0))


def index_parts(array: Array, index: Type, name: str) -> tuple[Type, ...]:
    parts = index.items if isinstance(index, Tuple) and index.kind == "tuple" else (index,)
    if index == types.NONE:
        raise Refusal(f"`{name}` is indexed with None.", f"For a new axis write {name}[None, :].")
    for part in parts:
        if isinstance(part, Array):
            raise Refusal(f"`{name}` is indexed with a whole array.", "Use one element, as b[i].")
        if not (types.is_number(part, "iu") or _is_slice(part) or part in _NO_AXIS):
            raise Refusal(
                f"An index of `{name}` must be a whole number, and this one is {part}.",
                "`/` always gives a float: divide with `//`, or convert with int(...).",
            )
    if (count := sum(part not in _NO_AXIS for part in parts)) > array.ndim:
        raise Refusal(
            f"`{name}` is {array}, and this gives it too many indices ({count}).",
            "Give one index for each dimension.",
        )
    return parts


def _is_slice(kind: Type) -> bool:
    return isinstance(kind, Tuple) and kind.kind == "slice"


def _as_tuple(index: Type) -> Callable[[Any], Any]:
    if isinstance(index, Tuple) and index.kind == "tuple":
        return lambda values: values
    return lambda value: (value,)


def _is_element(array: Array, parts: tuple[Type, ...]) -> bool:
    return len(parts) == array.ndim and all(isinstance(part, Scalar) for part in parts)


@rule("getitem")
def get_item(context: Context, base: Type, index: Type) -> Call:
    name = context.instruction.detail
    if isinstance(base, Tuple) and base.kind == "tuple":
        return _tuple_item(context, base, index)
    if not isinstance(base, Array):
        raise Refusal(f"`{name}` is {base}, so it can't be indexed.", "Check the arguments' order.")
    if isinstance(index, Static) and isinstance(index.value, str):
        return get_field(context, base, index.value, name)
    if index == Static(...):
        raise Refusal(f"A kernel can't read `{name}[...]`.", f"Write {name}[:].")
    parts, as_tuple = index_parts(base, index, name), _as_tuple(index)
    if not _is_element(base, parts) or base.dtype.names:
        return _subview(context, base, index, name)
    site = context.site("load", base, name)
    return Call(
        Scalar(base.dtype),
        lambda machine, view, index: machine.load(site, view, as_tuple(index)),
        machine=True,
    )


@rule("setitem")
def set_item(context: Context, base: Type, index: Type, value: Type) -> Call:
    name = context.instruction.detail
    if not isinstance(base, Array):
        raise Refusal(f"`{name}` is {base}, which can't be changed.", "Write into an array.")
    if isinstance(index, Static) and isinstance(index.value, str):
        part = _field_view(base, index.value, name)
    elif _is_element(base, index_parts(base, index, name)) and not base.dtype.names:
        site, as_tuple = store_site(context, base, value, name), _as_tuple(index)
        return Call(
            types.NONE,
            lambda machine, view, index, x: access.store(machine, site, view, as_tuple(index), x),
            (None, None, base.dtype),
            machine=True,
        )
    else:
        part = _subview(context, base, index, name)
    if isinstance(value, Array) and not value.is_record:
        if base.is_record:
            raise unsupported("assigning an array to a record's field", "Loop over the elements.")
        raise Refusal("A kernel can't copy a whole array at once.", "Loop over the elements.")
    if isinstance(value, Tuple) and isinstance(part.type, Array) and part.type.ndim:
        raise unsupported("assigning a tuple to a slice", "Assign its items one by one.")
    select: Any = part.run
    fill = assign_all(context, part.type, value, name)
    write: Any = fill.run
    return Call(
        types.NONE,
        lambda machine, view, index, x: write(machine, select(machine, view, index), x),
        (None, *fill.casts),
        machine=True,
    )


def store_site(
    context: Context, array: Array, value: Type, name: str, kind: AccessKind = "store"
) -> Site:
    if array.readonly:
        raise Refusal(
            f"`{name}` is a constant to the kernel, so it can't be written.",
            "Pass it to the kernel as an argument.",
        )
    if not isinstance(value, Scalar) or array.dtype.names:
        raise Refusal(f"An element of `{name}` is {array.dtype}, so it can't hold {value}.")
    return context.site(kind, array, name)


def assign_all(context: Context, target: Any, value: Type, name: str) -> Call:
    """Store a number in every element of a view, or copy a record into it, field by field."""
    if not isinstance(value, Array):
        site = store_site(context, target, value, name)

        def fill(machine: Any, view: Any, number: Any) -> None:
            for index in access.indices(site, view):
                access.store(machine, site, view, index, number)

        return Call(types.NONE, fill, (None, target.dtype), machine=True)
    if (value.dtype, value.ndim) != (target.dtype, target.ndim):
        raise Refusal(f"`{name}` holds {target.dtype}, so it can't take {value.dtype}.")
    if target.dtype.names:
        pairs: list[Any] = [
            (_field_view(target, field, name), _field_view(value, field, name))
            for field in target.dtype.names
        ]
        copies: list[Any] = [assign_all(context, to.type, of.type, name) for to, of in pairs]

        def copy_fields(machine: Any, view: Any, source: Any) -> None:
            for copy, (to, of) in zip(copies, pairs, strict=True):
                copy.run(machine, to.run(machine, view), of.run(machine, source))

        return Call(types.NONE, copy_fields, machine=True)
    load = context.site("load", value, name)
    store = store_site(context, target, Scalar(value.dtype), name)

    def copy_elements(machine: Any, view: Any, source: Any) -> None:
        for index in access.indices(load, source):
            access.store(machine, store, view, index, machine.load(load, source, index))

    return Call(types.NONE, copy_elements, machine=True)


def _field_view(array: Array, field: str, name: str) -> Call:
    fields: Any = array.dtype.fields or {}
    if field not in fields:
        choices = f"Its fields are {', '.join(fields)}." if fields else ""
        raise Refusal(f"`{name}` is {array}, which has no `{field}`.", choices)
    dtype, start = fields[field][:2]
    if start % dtype.alignment or array.dtype.itemsize % dtype.alignment:
        raise Refusal(
            f"The field `{field}` of `{name}` is not aligned, and a GPU needs it to be.",
            "Make the record type with np.dtype([...], align=True).",
        )
    inner = np.empty(dtype.shape, dtype.base)
    grain = math.gcd(array.grain, start, dtype.base.itemsize)
    kind = replace(array, dtype=dtype.base, ndim=array.ndim + inner.ndim, grain=grain)

    def select(machine: Any, view: Any, _: Any = None) -> Any:
        root, offset, shape, strides = view
        return root, offset + start, shape + inner.shape, strides + inner.strides

    return Call(kind, select, machine=True)


def get_field(context: Context, array: Array, field: str, name: str) -> Call:
    part: Any = _field_view(array, field, name)
    if part.type.ndim or part.type.is_record:
        return Call(part.type, part.run, machine=True)
    site = context.site("load", part.type, name)
    return Call(
        Scalar(part.type.dtype),
        lambda machine, view, _=None: machine.load(site, part.run(machine, view), ()),
        machine=True,
    )


def _subview(context: Context, array: Array, index: Type, name: str) -> Call:
    parts, as_tuple, line = (
        index_parts(array, index, name),
        _as_tuple(index),
        context.instruction.line,
    )
    gap = parts.index(Static(...)) if Static(...) in parts else len(parts)
    explicit = sum(part not in _NO_AXIS for part in parts)
    whole = ((None, None, None),) * (array.ndim - explicit)
    added = parts.count(types.NONE)

    def select(machine: Any, view: Any, index: Any) -> Any:
        root, offset, shape, strides = view
        given = as_tuple(index)
        given = given[:gap] + whole + given[gap + 1 :]
        new_axes = []
        if added:
            kept = [part for part in given if part is None or isinstance(part, tuple)]
            new_axes = [axis for axis, part in enumerate(kept) if part is None]
            given = tuple(part for part in given if part is not None)
        kept_shape, kept_strides = [], []
        for axis, (part, extent, stride) in enumerate(zip(given, shape, strides, strict=True)):
            if isinstance(part, tuple):
                start, count, step = _slice_bounds(part, ZERO + extent)
                offset = offset + start * stride
                kept_shape.append(count)
                kept_strides.append(stride * step)
            else:
                place = access.checked(machine, line, name, given, shape, axis, root)
                offset = offset + place * stride
        for axis in new_axes:
            kept_shape.insert(axis, np.int64(1))
            kept_strides.insert(axis, 0)
        return root, offset, tuple(kept_shape), tuple(kept_strides)

    dropped = sum(isinstance(part, Scalar) for part in parts)
    return Call(replace(array, ndim=array.ndim - dropped + added), select, machine=True)


def _slice_bounds(part: Any, extent: Any) -> tuple[Any, Any, Any]:
    """Python's `slice.indices` for every lane: the start, the length and the step."""
    start, stop, step = part
    if start is stop is step is None:
        return 0, extent, 1
    step = np.int64(1) if step is None else step
    low, high = -np.int64(step < 0), extent - (step < 0)

    def clamp(bound: Any, forward: Any, backward: Any) -> Any:
        if bound is None:
            return access.if_uniform(np.where(step < 0, backward, forward)[()])
        return np.minimum(np.maximum(bound + extent * (bound < 0), low), high)

    start, stop = clamp(start, low, high), clamp(stop, high, low)
    return start, access.if_uniform(range_length(start, stop, step)), step


def _tuple_item(context: Context, base: Tuple, index: Type) -> Call:
    items, name, line = base.items, context.instruction.detail, context.instruction.line
    if isinstance(index, Tuple) and _is_slice(index):
        if any(isinstance(part, Scalar) and part.value is None for part in index.items):
            raise Refusal("A tuple can only be sliced with constants.")
        cut = slice(*(getattr(part, "value", None) for part in index.items))
        return Call(Tuple(items[cut]), lambda values, _: values[cut])
    if not isinstance(index, Scalar) or index.dtype.kind not in "iu":
        raise Refusal(f"A tuple's index must be a whole number, not {index}.")
    if index.value is not None:
        if not -len(items) <= (place := int(index.value)) < len(items):
            raise Refusal(
                f"`{name}` has {len(items)} item{'s' * (len(items) != 1)}, so no item {place}.",
                "If it is a shape, check how many dimensions the array has.",
            )
        return Call(items[place], lambda values, _: values[place])
    item = items[0] if items else None
    for other in items:
        item = item and types.unify(item, other)
    if item is None or len({types.storage(each) for each in items}) > 1:
        raise Refusal(
            f"`{name}` is {base}. Its items differ in type, so only a constant can index it.",
            "Give all its items one type.",
        )

    def pick(machine: Any, values: Any, index: Any) -> Any:
        place = access.checked(machine, line, name, (index,), (len(items),), 0)
        if not place.ndim:
            return values[place]
        lanes = np.arange(place.size)
        return map_leaves(
            lambda *xs: np.array(np.broadcast_arrays(*xs, place)[:-1])[place, lanes], *values
        )

    return Call(item, pick, machine=True)
