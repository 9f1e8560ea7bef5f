"""The types of kernel values, and how they meet where branches join.

At run time a number is a NumPy scalar when all active lanes agree, else an array with one entry
per lane. An array or record is a view, `(root, offset, shape, strides)` in bytes, where the root
numbers its memory; each part of it can likewise differ from lane to lane.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.np.numpy_support import as_dtype, from_dtype

from course.simulator.arrays import DeviceNDArray
from course.simulator.errors import Refusal, unsupported

DType = np.dtype[Any]
BOOL, I32, I64, U32, U64, F16, F32, F64 = map(np.dtype, "? i4 i8 u4 u8 f2 f4 f8".split())
ZERO, ONE = np.int64(0), np.int64(1)  # adding ZERO makes an int64 of a view's plain ints


@dataclass(frozen=True, slots=True)
class Scalar:
    dtype: DType
    value: Any = None  # when it is known while compiling
    literal: bool = False  # written as such: Numba does no arithmetic on array sizes
    optional: bool = False  # None on some path

    def __str__(self) -> str:
        return self.dtype.name


@dataclass(frozen=True, slots=True)
class Array:
    """An array, or with no dimensions and a structured dtype, a record."""

    dtype: DType
    ndim: int
    roots: frozenset[int]
    grain: int  # a number of bytes that divides every element's offset
    readonly: bool = False

    @property
    def is_record(self) -> bool:
        return self.ndim == 0 and self.dtype.names is not None

    def __str__(self) -> str:
        return "a record" if self.is_record else f"a {self.ndim}-D array of {self.dtype}"


@dataclass(frozen=True, slots=True)
class Tuple:
    items: tuple[Type, ...]
    kind: str = "tuple"  # or slice, range, zip, count: they all hold a few values
    fields: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"a {self.kind} ({', '.join(map(str, self.items))})"


@dataclass(frozen=True, slots=True)
class Static:
    """None, a string, a type or a library name: nothing is left of it at run time."""

    value: Any

    def __eq__(self, other: object) -> bool:
        # np.dtype("f8") == None, so plain equality would confuse them.
        return isinstance(other, Static) and repr(self.value) == repr(other.value)

    def __hash__(self) -> int:
        return hash(repr(self.value))

    def __str__(self) -> str:
        if isinstance(self.value, np.dtype):
            return f"the type {self.value}"
        return str(getattr(self.value, "name", repr(self.value)))


Type = Scalar | Array | Tuple | Static
NONE = Static(None)


def number(value: Any) -> Any:
    """A Python number as Numba types it."""
    if isinstance(value, np.generic):
        return value
    if isinstance(value, bool) or not isinstance(value, int):
        return np.asarray(value)[()]
    if not -(2**63) <= value < 2**64:
        raise Refusal("this whole number doesn't fit in 64 bits.")
    return np.int64(value) if value < 2**63 else np.uint64(value)


def misaligned(dtype: DType) -> Refusal:
    return Refusal(
        f"Misaligned address: a {dtype} must start on a multiple of {dtype.alignment} bytes.",
        "Start the view at an aligned element, and handle those before it one by one.",
    )


def of_array(array: DeviceNDArray, root: int, readonly: bool = False) -> tuple[Type, Any]:
    if array.dtype.kind not in "biufcV":
        raise unsupported(f"arrays of {array.dtype}")
    if array.offset % array.dtype.alignment:
        raise misaligned(array.dtype)
    grain = math.gcd(array.dtype.itemsize, array.offset, *array.strides)
    kind = Array(array.dtype, array.ndim, frozenset([root]), grain, readonly)
    return kind, (root, array.offset, array.shape, array.strides)


def of_tuple(
    items: tuple[Any, ...], describe: Callable[[Any], tuple[Type, Any]]
) -> tuple[Type, Any]:
    described = [describe(item) for item in items]
    kind = Tuple(tuple(kind for kind, _ in described), fields=getattr(items, "_fields", ()))
    return kind, tuple(value for _, value in described)


@cache
def _numba() -> Any:
    cpu_target.typing_context.refresh()
    return cpu_target.typing_context


@cache
def resolve(operation: Any, *dtypes: DType) -> tuple[DType, ...] | None:
    """Ask Numba about an operator: gives the result's type, then those the operands convert to."""
    if F16 in dtypes:
        raise unsupported("arithmetic on float16", "Convert with float32(x) first.")
    try:
        found = _numba().resolve_function_type(operation, tuple(map(from_dtype, dtypes)), {})
    except TypingError:
        return None
    return found and tuple(np.dtype(as_dtype(kind)) for kind in (found.return_type, *found.args))


@cache
def common(*dtypes: DType) -> DType:
    """The one type that Numba gives a variable that holds each of these."""
    if len(set(dtypes)) == 1 or F16 in dtypes:
        return np.result_type(*dtypes)
    return np.dtype(as_dtype(_numba().unify_types(*map(from_dtype, dtypes))))


def unify(first: Type, second: Type) -> Type | None:
    """The type of a variable that can be either; None if there is none."""
    if first is second or (first == second and not isinstance(first, Scalar)):
        return first
    match first, second:
        case Scalar(), Scalar():
            if first == second and repr(first.value) == repr(second.value):
                return first
            optional = first.optional or second.optional
            return Scalar(common(first.dtype, second.dtype), optional=optional)
        case (Scalar(dtype), Static(None)) | (Static(None), Scalar(dtype)):
            return Scalar(dtype, optional=True)
        case Array(), Array() if (first.dtype, first.ndim) == (second.dtype, second.ndim):
            grain, readonly = math.gcd(first.grain, second.grain), first.readonly or second.readonly
            return Array(first.dtype, first.ndim, first.roots | second.roots, grain, readonly)
        case Tuple(), Tuple() if (first.kind, len(first.items)) == (second.kind, len(second.items)):
            items = [item for item in map(unify, first.items, second.items) if item is not None]
            return replace(first, items=tuple(items)) if len(items) == len(first.items) else None
    return None


def storage(kind: Type) -> Any:
    """What two types share when their run-time values look alike."""
    match kind:
        case Scalar(dtype):
            return dtype.name
        case Tuple(items):
            return tuple(map(storage, items))
        case Array(ndim=ndim):
            return ndim
    return None


def is_number(kind: Type, kinds: str = "biufc") -> bool:
    return isinstance(kind, Scalar) and kind.dtype.kind in kinds
