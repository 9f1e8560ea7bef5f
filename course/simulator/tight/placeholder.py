"""Stand-ins for per-lane arrays. The rules' own NumPy code runs on them, and so gets recorded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from course.simulator.compiler.types import BOOL, F16, F32, I64, U64, DType
from course.simulator.tight import interpreter as op
from course.simulator.tight.tape import Tape

SIGN_BIT = -(2**63)


class Untraceable(Exception):
    """The loop does something that the interpreter can't."""


def refuse(*_: Any, **__: Any) -> Any:
    raise Untraceable("a rule needs the values themselves")


def bits_of(number: Any) -> int:
    if isinstance(number, np.floating):
        return int(np.float64(number).view(I64))
    return (int(number) - SIGN_BIT) % 2**64 + SIGN_BIT


class Placeholder(NDArrayOperatorsMixin):
    ndim, size = 1, op.TILE

    def __init__(self, tape: Tape, dtype: DType, value: int) -> None:
        if dtype == F16 or dtype.itemsize > 8 or dtype.kind not in "biuf":
            raise Untraceable(dtype)
        self.tape, self.dtype, self.value = tape, dtype, value

    @classmethod
    def of(cls, tape: Tape, given: Any, dtype: DType) -> Placeholder:
        if isinstance(given, Placeholder):
            return given.astype(dtype)
        return cls(tape, dtype, tape.constant(bits_of(dtype.type(given))))

    def apply(self, operation: int, *others: Any, gives: DType | None = None) -> Placeholder:
        """One instruction. An operand that is a plain int stands for those bits."""
        values = [o.value if isinstance(o, Placeholder) else self.tape.constant(o) for o in others]
        result = self.tape.record(operation, self.value, *values)
        return Placeholder(self.tape, self.dtype if gives is None else gives, result)

    def read_as(self, dtype: DType) -> Placeholder:
        return Placeholder(self.tape, dtype, self.value)

    def narrowed(self) -> Placeholder:
        """Round or wrap what was worked out in 64 bits."""
        spare, kind = 64 - 8 * self.dtype.itemsize, self.dtype.kind
        if not spare or kind == "b":
            return self
        if kind == "f":
            return self.apply(op.ROUND_TO_F32)
        if kind == "u":
            return self.apply(op.AND, 2 ** (64 - spare) - 1)
        return self.apply(op.SHL, spare).apply(op.SHR, spare)

    def astype(self, dtype: DType, copy: bool = False) -> Placeholder:
        source = self.dtype
        if dtype == source:
            return self
        if dtype == BOOL:
            return self != 0
        if dtype.kind == "f" and source.kind != "f":
            if source == U64:
                self.require_below(SIGN_BIT)
            return self.apply(op.INT_TO_F32 if dtype == F32 else op.INT_TO_F64, gives=dtype)
        if dtype.kind != "f" and source.kind == "f":
            if dtype == U64:
                (self >= 2.0**63).any()
            return self.apply(op.F64_TO_INT, gives=dtype).narrowed()
        return self.read_as(dtype) if np.can_cast(source, dtype) else self.read_as(dtype).narrowed()

    def require_below(self, limit: Any) -> None:
        """Give up unless every active lane is below `limit`, both taken as unsigned."""
        self.apply(op.REQUIRE_BELOW, limit)

    def any(self, **_: Any) -> bool:
        """Rules ask this about faults and rare cases. Where one arises, the interpreter stops."""
        self.astype(BOOL).require_below(1)
        return False

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **options: Any) -> Any:
        if method != "__call__" or options or ufunc not in UFUNCS:
            raise Untraceable(ufunc)
        *wanted, _ = ufunc.resolve_dtypes((*map(_type_of, given), None))
        if len(set(wanted)) > 1:
            raise Untraceable(wanted)
        return UFUNCS[ufunc](*(Placeholder.of(self.tape, x, wanted[0]) for x in given))

    def __array_function__(self, function: Any, _: Any, given: Any, options: Any) -> Any:
        if function is np.any:
            return self.any()
        if function is not np.where or _type_of(given[1]) != _type_of(given[2]):
            raise Untraceable(function)
        test, *choices = given
        choices = [Placeholder.of(self.tape, x, np.dtype(_type_of(x))) for x in choices]
        return _where(Placeholder.of(self.tape, test, BOOL), *choices)

    def __getitem__(self, index: Any) -> Placeholder:
        if index != ():
            raise Untraceable(index)
        return self

    def copy(self) -> Placeholder:
        return self

    @property
    def real(self) -> Placeholder:
        return self

    __array__ = __bool__ = __iter__ = refuse


def _type_of(operand: Any) -> Any:
    """As NumPy sees it: Python's own numbers give way to the other operand's type."""
    return BOOL if isinstance(operand, bool) else getattr(operand, "dtype", type(operand))


def _is_float(x: Placeholder) -> bool:
    return x.dtype.kind == "f"


def _where(test: Placeholder, chosen: Placeholder, otherwise: Placeholder) -> Placeholder:
    return test.apply(op.SELECT, chosen, otherwise, gives=chosen.dtype)


def _arithmetic(on_ints: int | None, on_floats: int) -> Callable[..., Placeholder]:
    def apply(a: Placeholder, *others: Placeholder) -> Placeholder:
        operation = on_floats if _is_float(a) else on_ints
        if operation is None or a.dtype == BOOL:
            raise Untraceable(a.dtype)
        return a.apply(operation, *others).narrowed()

    return apply


def _power_of_two(x: Placeholder) -> int | None:
    number = x.tape.constants.get(x.value, 0)
    return number.bit_length() - 1 if number > 0 and number.bit_count() == 1 else None


def _shift_right(a: Placeholder, count: Any) -> Placeholder:
    return a.apply(op.SHR_UNSIGNED if a.dtype == U64 else op.SHR, count)


def _floor_divide(a: Placeholder, b: Placeholder) -> Placeholder:
    if _is_float(a):
        raise Untraceable(a.dtype)
    if (shift := _power_of_two(b)) is not None:
        return _shift_right(a, shift)
    return a.apply(op.DIV_UNSIGNED if a.dtype == U64 else op.DIV, b).narrowed()


def _less(a: Placeholder, b: Placeholder) -> Placeholder:
    if a.dtype == U64:
        a, b = a.apply(op.XOR, SIGN_BIT), b.apply(op.XOR, SIGN_BIT)
    return a.apply(op.F_LESS if _is_float(a) else op.LESS, b, gives=BOOL)


def _at_most(a: Placeholder, b: Placeholder) -> Placeholder:
    return a.apply(op.F_AT_MOST, b, gives=BOOL) if _is_float(a) else ~(b < a)


def _sign_bit(x: Placeholder) -> Placeholder:
    return x.apply(op.AND, SIGN_BIT)


def _copy_sign(size: Placeholder, sign: Placeholder) -> Placeholder:
    return abs(size).apply(op.OR, _sign_bit(sign))


UFUNCS: dict[Any, Callable[..., Placeholder]] = {
    np.add: _arithmetic(op.ADD, op.F_ADD),
    np.subtract: _arithmetic(op.SUB, op.F_SUB),
    np.multiply: _arithmetic(op.MUL, op.F_MUL),
    np.true_divide: _arithmetic(None, op.F_DIV),
    np.sqrt: _arithmetic(None, op.SQRT),
    np.floor: _arithmetic(None, op.FLOOR),
    np.rint: _arithmetic(None, op.RINT),
    np.ceil: lambda x: -np.floor(-x),
    np.trunc: lambda x: _copy_sign(np.floor(abs(x)), x),
    np.copysign: _copy_sign,
    np.floor_divide: _floor_divide,
    np.remainder: lambda a, b: (a - a // b * b) * (b != 0),
    np.positive: lambda x: x,
    np.negative: lambda x: x.apply(op.XOR, SIGN_BIT) if _is_float(x) else 0 - x,
    np.absolute: lambda x: x.apply(op.AND, ~SIGN_BIT) if _is_float(x) else _where(x < 0, -x, x),
    np.fabs: abs,
    np.fmin: lambda a, b: a.apply(op.F_MIN, b) if _is_float(a) else _where(a < b, a, b),
    np.fmax: lambda a, b: a.apply(op.F_MAX, b) if _is_float(a) else _where(a < b, b, a),
    np.minimum: lambda a, b: _where((a < b) | (a != a), a, b),
    np.maximum: lambda a, b: _where((b < a) | (a != a), a, b),
    np.bitwise_and: lambda a, b: a.apply(op.AND, b),
    np.bitwise_or: lambda a, b: a.apply(op.OR, b),
    np.bitwise_xor: lambda a, b: a.apply(op.XOR, b),
    np.invert: lambda x: x.apply(op.XOR, 1 if x.dtype == BOOL else -1).narrowed(),
    np.left_shift: lambda a, count: a.apply(op.SHL, count).narrowed(),
    np.right_shift: _shift_right,
    np.logical_or: lambda a, b: a.astype(BOOL) | b.astype(BOOL),
    np.equal: lambda a, b: a.apply(op.F_EQUAL if _is_float(a) else op.EQUAL, b, gives=BOOL),
    np.not_equal: lambda a, b: ~(a == b),
    np.less: _less,
    np.less_equal: _at_most,
    np.greater: lambda a, b: b < a,
    np.greater_equal: lambda a, b: b <= a,
    np.isnan: lambda x: x != x,
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
}
