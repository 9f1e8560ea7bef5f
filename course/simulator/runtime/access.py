"""Loads, stores and atomics for all active lanes at once."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from course.simulator.compiler.types import ZERO
from course.simulator.errors import KernelError, OutOfBounds, unsupported
from course.simulator.events import Access, Line, Site
from course.simulator.memory import Memory
from course.simulator.runtime import loops
from course.simulator.runtime.lanes import take

if TYPE_CHECKING:
    from course.simulator.runtime.machine import Machine

View = tuple[Any, Any, tuple[Any, ...], tuple[Any, ...]]
Index = tuple[Any, ...]

_NO_OFFSETS = np.empty(0, np.int64)
_INT64 = np.dtype(np.int64)


def load(machine: Machine, site: Site, view: View, index: Index) -> Any:
    if type(view[0]) is ndarray:
        return _by_memory(load, machine, site, view, index)
    data, offsets, shift, _ = _reach(machine, site, view, index, None)
    return (
        loops.gather(data, offsets, shift) if type(offsets) is ndarray else data[offsets >> shift]
    )


def store(machine: Machine, site: Site, view: View, index: Index, values: Any) -> None:
    if type(view[0]) is ndarray:
        _by_memory(store, machine, site, view, index, values)
        return
    data, offsets, shift, memory = _reach(machine, site, view, index, values)
    if type(offsets) is ndarray:
        loops.scatter(data, offsets, values, shift)
    else:
        data[offsets >> shift] = values[-1] if values.ndim else values
    memory.version += 1


def atomic(
    machine: Machine, site: Site, view: View, index: Index, code: int, values: Any, expected: Any
) -> Any:
    if type(view[0]) is ndarray:
        return _by_memory(atomic, machine, site, view, index, code, values, expected)
    data, offsets, shift, memory = _reach(machine, site, view, index, values)
    if memory.space == "local" or data.strides[0] != data.itemsize:
        raise KernelError(
            "An atomic needs an aligned element of global or shared memory.", site.line
        )
    count = machine.lanes.size
    old = np.empty(count, data.dtype)
    operands = per_lane(values, count)
    arrays = data, operands, per_lane(expected, count) if code == loops.CAS else operands, old
    apply = loops.arithmetic_atomic
    if code >= loops.AND:
        apply = loops.bitwise_atomic
        arrays = tuple(array.view(f"u{data.itemsize}") for array in arrays)  # type: ignore[assignment]
    memory.version += apply(code, arrays[0], per_lane(offsets >> shift, count), *arrays[1:])
    return old


def per_lane(value: Any, count: int) -> Any:
    if type(value) is ndarray:
        return value
    values = np.empty(count, getattr(value, "dtype", _INT64))
    values.fill(value)
    return values


def if_uniform(value: Any) -> Any:
    """One number in place of an array of equal ones."""
    return value[0] if value.ndim and (value == value[0]).all() else value


def indices(site: Site, view: View) -> Iterator[Index]:
    """Every index of a view."""
    shape = [if_uniform(ZERO + extent) for extent in view[2]]
    if any(extent.ndim for extent in shape):
        problem = "assigning to slices whose length differs from thread to thread"
        raise unsupported(problem, "Loop over the elements.").at(site.line)
    return (tuple(map(np.int64, index)) for index in np.ndindex(*shape))


def _reach(
    machine: Machine, site: Site, view: View, index: Index, values: Any
) -> tuple[Any, Any, int, Memory]:
    """Check and announce an access; its elements are `data[offsets >> shift]`."""
    memory = machine.memories[view[0]]
    offsets = _offsets(machine, site, view, index)
    dtype, lanes = site.dtype, machine.lanes
    size = dtype.itemsize
    is_aligned = site.grain == size or not np.any(offsets % size)
    if listeners := machine.listeners["accessed"]:
        access = Access(
            site, memory, lanes.ids, per_lane(offsets, lanes.size), index, view[2], values
        )
        for listener in listeners:
            listener(access)
    if not is_aligned:
        return memory.at_every_byte(dtype), offsets, 0, memory
    return memory.typed(dtype), offsets, size.bit_length() - 1, memory


def _offsets(machine: Machine, site: Site, view: View, index: Index) -> Any:
    root, start, shape, strides = view
    varying, base = (start, 0) if type(start) is ndarray else (_NO_OFFSETS, start)
    for axis, i in enumerate(index):
        extent, stride = shape[axis], strides[axis]
        if type(extent) is ndarray or type(stride) is ndarray:
            step = checked(machine, site.line, site.array, index, shape, axis, root) * stride
            step = per_lane(step, machine.lanes.size)
            varying = varying + step if varying.size else step
        elif type(i) is ndarray:
            out = np.empty(i.size, _INT64)
            wrap = extent if i.dtype.kind == "i" else 0
            wide = i if wrap and i.itemsize >= 4 else i.astype(_INT64)
            if not loops.add_axis(out, varying, base, wide, extent, wrap, stride):
                checked(machine, site.line, site.array, index, shape, axis, root)
            varying, base = out, 0
        else:
            if not 0 <= (place := int(i)) < extent:
                place = int(checked(machine, site.line, site.array, index, shape, axis, root))
            base += place * stride
    if not varying.size:
        return base
    return varying + base if base else varying


def checked(
    machine: Machine, line: Line, name: str, index: Index, shape: Index, axis: int, root: Any = None
) -> Any:
    """The index along one axis, counted from the start; stops the launch if it is outside."""
    given, extent = index[axis], shape[axis]
    place = given.astype(_INT64)
    if given.dtype.kind == "i":
        place = place + extent * (place < 0)
    outside = (place < 0) | (place >= extent)
    if not outside.any():
        return place
    lane = int(np.argmax(outside))
    own = [value[lane] if type(value) is ndarray else value for value in (*index, *shape)]
    parts = [":" if isinstance(part, tuple) else str(part) for part in own[: len(index)]]
    sizes = tuple(map(int, own[len(index) :]))
    bounds = (
        f"`{name}` has {sizes[0]} element{'s' * (sizes[0] != 1)}"
        if len(sizes) == 1
        else f"`{name}` has shape {sizes}, so axis {axis} ends before {sizes[axis]}"
    )
    advice = (
        "A grid usually has more threads than there are elements. Guard the access with an `if` "
        "on every axis, and check the index's arithmetic."
    )
    if root is not None and machine.memories[root[lane] if np.ndim(root) else root].is_dynamic:
        advice = (
            f"Its size comes from the launch, which gave {machine.launch.dynamic_shared_bytes:,} "
            "bytes. Count bytes there, not elements: kernel[blocks, threads, 0, nbytes]."
        )
    raise OutOfBounds(
        f"Out of bounds: {machine.describe_thread(lane)} used {name}[{', '.join(parts)}], "
        f"but {bounds}.",
        line,
        advice,
    )


def _by_memory(action: Any, machine: Machine, site: Site, view: View, *operands: Any) -> Any:
    """Split an access whose lanes hold different arrays."""
    lanes, roots = machine.lanes, view[0]
    result = np.empty(lanes.size, site.dtype)
    for root in np.unique(roots):
        machine.lanes = part = lanes.split(roots == root)[0]
        found = action(
            machine, site, (root, *take(view[1:], part.pick)), *take(operands, part.pick)
        )
        if found is not None:
            result[part.pick] = found
    machine.lanes = lanes
    return result
