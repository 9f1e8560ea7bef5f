"""Attributes and methods of arrays and numbers, and shared, local and constant memory."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context, Declaration, known
from course.simulator.compiler.emitter import same
from course.simulator.compiler.rules.indexing import assign_all, get_field
from course.simulator.compiler.rules.registry import literal_int, number, rule, scalar
from course.simulator.compiler.types import I64, ZERO, Array, Scalar, Static, Tuple, Type
from course.simulator.errors import KernelError, Refusal, unsupported
from course.simulator.memory import Space
from course.simulator.runtime.access import if_uniform


@rule("attribute")
def attribute(context: Context, base: Type) -> Call:
    name, spelt = context.instruction.detail
    match base, name:
        case Array(dtype), _ if name in (dtype.names or ()):
            return get_field(context, base, name, spelt)
        case Array(ndim=ndim), "shape" | "strides":
            part = 2 if name == "shape" else 3
            return Call(Tuple((Scalar(I64),) * ndim), lambda v: tuple(ZERO + n for n in v[part]))
        case Array(dtype), "size" | "nbytes":
            unit = np.int64(1 if name == "size" else dtype.itemsize)
            return scalar(I64, lambda view: math.prod(view[2], start=unit))
        case Array(dtype, ndim), "ndim" | "itemsize":
            return known(ndim, literal=True) if name == "ndim" else known(dtype.itemsize)
        case Array(dtype), "dtype":
            return Call(Static(dtype))
        case Array(), "T":
            return Call(base, lambda view: (view[0], view[1], view[2][::-1], view[3][::-1]))
        case Array(dtype), "real" | "imag" if dtype.kind == "c":
            half = dtype.itemsize // 2
            kind = replace(base, dtype=np.dtype(f"f{half}"), grain=math.gcd(base.grain, half))
            return Call(kind, lambda view: (view[0], view[1] + half * (name == "imag"), *view[2:]))
        case Array(), "flat":
            return _flatten(context, base)
        case Scalar(dtype), "real" | "imag":
            return scalar(dtype.type(0).real.dtype, lambda z: getattr(z, name).copy())
        case Tuple(items, "tuple", fields), _ if name in fields:
            place = fields.index(name)
            return Call(items[place], lambda values: values[place])
        case Static(np.dtype()), "type":
            return Call(base)
        case Static(np.finfo() | np.iinfo() as limits), "min" | "max" | "eps" | "tiny" if hasattr(
            limits, name
        ):
            return known(limits.dtype.type(getattr(limits, name)))
    raise Refusal(f"`{spelt}` is {base}, which has no `.{name}` in a kernel.")


@rule("numpy.iinfo", "numpy.finfo")
def type_limits(context: Context, kind: Type) -> Call:
    dtype = _element_type(kind)
    return Call(Static(np.finfo(dtype) if dtype.kind in "fc" else np.iinfo(dtype)))


@rule("numpy.dtype")
def named_type(context: Context, kind: Type) -> Call:
    return Call(Static(_element_type(kind)))


def _element_type(kind: Type) -> types.DType:
    given = kind.value if isinstance(kind, Static) else None
    if isinstance(given, np.dtype) or (isinstance(given, str) and given in np.sctypeDict):
        dtype = np.dtype(given)
        if dtype.kind in "biufc" or dtype.names:
            return dtype
    raise Refusal(f"This needs an element type such as float32 or int32, not {kind}.")


def _packed_strides(shape: tuple[Any, ...], itemsize: int) -> tuple[Any, ...]:
    return tuple(math.prod(shape[axis + 1 :], start=itemsize) for axis in range(len(shape)))


@rule("cuda.shared.array", "cuda.local.array")
def declare(context: Context, shape: Type, dtype: Type, alignment: Type | None = None) -> Call:
    instruction = context.instruction
    space: Space = "shared" if instruction.operation == "cuda.shared.array" else "local"
    sizes = [literal_int(size) for size in (shape.items if isinstance(shape, Tuple) else [shape])]
    extent = tuple(size for size in sizes if size is not None)
    if len(extent) < len(sizes):
        raise Refusal(
            f"The shape of a {space} array must be a constant, known when the kernel is compiled.",
            "Write a number, or name one defined outside the kernel. Do any arithmetic outside "
            "too: PADDED = TILE + 1.",
        )
    is_dynamic = space == "shared" and extent == (0,)
    if min(extent, default=0) <= 0 and not is_dynamic:
        raise Refusal(f"A {space} array can't have the shape {extent}.")
    element = _element_type(dtype)
    declaration = Declaration(space, instruction.name or space, element, extent, instruction.line)
    root = context.root("dynamic" if is_dynamic else instruction, declaration)
    strides = _packed_strides(extent, element.itemsize)

    def view(machine: Any, *_: Any) -> Any:
        shape = (machine.launch.dynamic_shared_bytes // element.itemsize,) if is_dynamic else extent
        return root, machine.own_offset(root), shape, strides

    # Each block's copy starts on a multiple of 128 bytes, whatever the size of a record.
    grain = math.gcd(element.itemsize, 128)
    return Call(Array(element, len(extent), frozenset([root]), grain), view, machine=True)


@rule("cuda.const.array_like")
def constant_array(context: Context, ndarray: Type) -> Call:
    if not isinstance(ndarray, Array) or not ndarray.readonly:
        raise Refusal(
            "`cuda.const.array_like` needs a NumPy array that is defined outside the kernel.",
            "Its contents are fixed when the kernel is compiled, so it can't be an argument.",
        )
    return Call(ndarray, same)


def _array(context: Context, kind: Type) -> Array:
    if not isinstance(kind, Array):
        method = context.instruction.operation.removeprefix("method")
        raise Refusal(f"`{method}()` is a method of arrays, and this is {kind}.")
    return kind


@rule("method.view")
def reinterpret(context: Context, base: Type, kind: Type) -> Call:
    dtype, line = _element_type(kind), context.instruction.line
    if isinstance(base, Scalar):
        if base.dtype.itemsize != dtype.itemsize:
            raise Refusal(f"A {base} can't be viewed as {dtype}: their sizes differ.")
        return scalar(dtype, lambda values, _: values.view(dtype))
    array = _array(context, base)
    old, new = array.dtype.itemsize, dtype.itemsize

    def view(source: Any, _: Any) -> Any:
        root, offset, shape, strides = source
        if old == new:
            return source
        if not shape or np.any((strides[-1] != old) | (shape[-1] * old % new != 0)):
            raise KernelError(
                f"This array can't be viewed as {dtype}.",
                line,
                f"Its last axis must be contiguous, and a multiple of {new} bytes long.",
            )
        if np.any((offset % dtype.alignment != 0) & (shape[-1] > 0)):
            raise types.misaligned(dtype).at(line)
        return root, offset, (*shape[:-1], shape[-1] * old // new), (*strides[:-1], new)

    return Call(replace(array, dtype=dtype, grain=math.gcd(array.grain, new)), view)


@rule("method.reshape")
def reshape(context: Context, base: Type, first: Type, *others: Type) -> Call:
    array, line = _array(context, base), context.instruction.line
    is_packed = isinstance(first, Tuple)
    sizes = first.items if isinstance(first, Tuple) else (first, *others)
    for size in sizes:
        number(context, size, "iu")

    def view(source: Any, *given: Any) -> Any:
        root, offset, shape, strides = source
        packed = _packed_strides(shape, array.dtype.itemsize)
        if any(np.any((a != b) & (n > 1)) for a, b, n in zip(strides, packed, shape, strict=True)):
            raise unsupported("reshaping an array that isn't C-contiguous").at(line)
        wanted: list[Any] = [np.int64(size) for size in (given[0] if is_packed else given)]
        rest = math.prod(shape) // abs(math.prod(wanted))
        new = tuple(if_uniform(np.where(size < 0, rest, size)[()]) for size in wanted)
        if np.any(math.prod(new) != math.prod(shape)):
            raise KernelError("A reshaped array must keep its number of elements.", line)
        return root, offset, new, _packed_strides(new, array.dtype.itemsize)

    return Call(replace(array, ndim=len(sizes)), view)


def _flatten(context: Context, array: Array) -> Call:
    call: Any = reshape(context, array, Scalar(I64))
    return Call(call.type, lambda view: call.run(view, -1))


@rule("method.fill")
def fill(context: Context, base: Type, value: Type) -> Call:
    number(context, value)
    return assign_all(context, _array(context, base), value, "the array")
