"""Operators and conversions. Numba decides the types; NumPy does the work."""

from __future__ import annotations

import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.casts import cast
from course.simulator.compiler.context import Call, Context, known
from course.simulator.compiler.emitter import same
from course.simulator.compiler.rules.registry import literal_int, number, rule, scalar
from course.simulator.compiler.types import BOOL, F32, F64, I64, Scalar, Static, Tuple, Type
from course.simulator.errors import Refusal, unsupported
from course.simulator.tight import complexes

SIGNS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^", "matmul": "@",
    "neg": "-", "pos": "+", "invert": "~",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")


def _integer_remainder(left: Any, right: Any) -> Any:
    # NumPy divides by one number with SIMD, but takes remainders one at a time.
    if right.ndim or left.size < 256 or right <= 0:
        return left % right
    return left - left // right * right if right & (right - 1) else left & (right - 1)


def _float_division(function: Any, left: Any, right: Any) -> Any:
    """A GPU multiplies the quotient back, so an infinite divisor gives NaN."""
    return function(left, right) - (right - right)


def _integer_power(base: Any, exponent: Any) -> Any:
    whole = np.power(base, abs(exponent))
    return np.where((exponent < 0) & (abs(base) != 1), 0, whole).astype(base.dtype)[()]


@rule(*(f"operator.{name}" for name in SIGNS))
def operate(context: Context, *operands: Type, name: str = "") -> Call:
    name = name or context.instruction.operation.removeprefix("operator.")
    function = getattr(operator, name)
    if name in ("eq", "ne") and all(type(getattr(k, "value", None)) is str for k in operands):
        return known(function(*operands))
    if name == "add" and all(isinstance(kind, Tuple) for kind in operands):
        return Call(Tuple(sum((getattr(kind, "items", ()) for kind in operands), ())), function)
    if any(isinstance(kind, Tuple) for kind in operands):
        if name in COMPARISONS:
            return _compare_tuples(context, function, *operands)
        if name == "mul" and any(literal_int(kind) is not None for kind in operands):
            raise unsupported("repeating a tuple with `*`", "Write its items out.")
    dtypes = [kind.dtype for kind in operands if isinstance(kind, Scalar)]
    found = types.resolve(function, *dtypes) if len(dtypes) == len(operands) else None
    if found is None:
        advice = "Shifts and bitwise operators need whole numbers: use `//` or int(...)."
        if len(dtypes) < len(operands):
            advice = "A thread works on single elements: index the array, as in a[i]."
        listed = " and ".join(map(str, operands))
        raise Refusal(f"`{SIGNS[name]}` doesn't work on {listed}.", advice)
    result, *converted = found
    if name in COMPARISONS:
        return scalar(result, function, *converted)
    context.count(result, 3 if name == "mul" and result.kind == "c" else 1)
    if len(operands) == 1 and dtypes[0].kind in "iu":
        # Numba negates or inverts in the operand's own width, and only then widens.
        widen = cast(dtypes[0], result)
        return scalar(result, lambda value: widen(function(value)))
    multiply = complexes.product if result.kind == "c" else operator.mul
    if name == "pow" and getattr(operands[1], "value", None) == 2:
        return scalar(result, lambda base, _: multiply(base, base), result)
    if name == "mul":
        function = multiply
    elif result.kind in "iu":
        function = {"mod": _integer_remainder, "pow": _integer_power}.get(name, function)
    elif name in ("floordiv", "mod"):
        function = partial(_float_division, function)
    return scalar(result, function, *[result] * len(operands))


def _compare_tuples(context: Context, function: Any, *operands: Any) -> Call:
    if not all(isinstance(kind, Tuple) and kind.kind == "tuple" for kind in operands):
        raise Refusal("This compares {} with {}.".format(*operands), "Pick one item, as t[0].")
    if not all(isinstance(item, Scalar) for kind in operands for item in kind.items):
        raise unsupported("comparing tuples of anything but numbers", "Compare their items.")
    for pair in zip(*(kind.items for kind in operands), strict=False):
        operate(context, *pair, name=function.__name__)

    def compare(left: Any, right: Any) -> Any:
        # The first items that differ decide, or else the lengths.
        result: Any = np.bool_(function(len(left), len(right)))
        for a, b in reversed(list(zip(left, right, strict=False))):
            result = np.where(a == b, result, function(a, b))[()]
        return result

    return scalar(BOOL, compare)


@rule("builtins.pow")
def power(context: Context, base: Type, exponent: Type) -> Call:
    return operate(context, base, exponent, name="pow")


@rule("builtins.divmod")
def divide_with_remainder(context: Context, left: Type, right: Type) -> Call:
    quotient = operate(context, left, right, name="floordiv")
    return Call(Tuple((quotient.type, quotient.type)), divmod, quotient.casts)


@rule("builtins.bool", "operator.truth")
def truth(context: Context, value: Type) -> Call:
    if isinstance(value, Static | Tuple):
        return known(bool(value.items) if isinstance(value, Tuple) else value.value is not None)
    if not isinstance(value, Scalar):
        raise Refusal(f"A condition must be a number, not {value}.", "Test one element, as a[i].")
    return scalar(BOOL, same, BOOL)


@rule("operator.not_")
def negate(context: Context, value: Type) -> Call:
    call = truth(context, value)
    return known(not call.value) if call.run is None else scalar(BOOL, operator.invert, BOOL)


@rule("operator.is_", "operator.is_not")
def identical(context: Context, left: Type, right: Type) -> Call:
    wanted = context.instruction.operation == "operator.is_"
    if types.is_number(left, "b") and types.is_number(right, "b"):
        return scalar(BOOL, operator.eq if wanted else operator.ne)
    if types.NONE not in (left, right) or any(getattr(k, "optional", False) for k in (left, right)):
        raise unsupported("`is`, except to ask whether an argument is None", "Use `==`.")
    return known((left == right) == wanted)


@rule("operator.in", "operator.not_in")
def contains(context: Context, value: Type, options: Type) -> Call:
    if not isinstance(options, Tuple) or options.kind != "tuple":
        raise unsupported("`in`, except on a tuple of numbers")
    for kind in (value, *options.items):
        number(context, kind)
    absent = np.bool_(context.instruction.operation == "operator.not_in")
    return scalar(
        BOOL, lambda x, items: reduce(np.logical_or, [x == i for i in items], False) ^ absent
    )


@rule("call", "method.type")
def convert(context: Context, callee: Type, *values: Type) -> Call:
    """A type used as a function: `float32(x)`."""
    dtype = callee.value if isinstance(callee, Static) else None
    if not isinstance(dtype, np.dtype):
        raise Refusal(f"This calls {callee}, which is not a function.", "Index with [ ], not ( ).")
    if len(values) != 1:
        raise Refusal(
            f"`{dtype}(...)` converts exactly one number.", "Use complex(re, im) for two."
        )
    source = number(context, values[0])
    if (value := getattr(values[0], "value", None)) is not None:
        return known(cast(source, dtype)(value))
    return scalar(dtype, lambda _, value: value, None, dtype)


@rule("builtins.int")
def to_int(context: Context, value: Type) -> Call:
    dtype = number(context, value, "biuf")
    result = dtype if dtype.kind in "iu" else I64
    return scalar(result, same, result)


@rule("builtins.float")
def to_float(context: Context, value: Type) -> Call:
    if isinstance(value, Static) and value.value in ("inf", "-inf", "nan"):
        return known(float(value.value))
    dtype = number(context, value, "biuf")
    if dtype == BOOL:
        raise Refusal("`float` doesn't take a bool in a kernel.", "Write float32(x > 0).")
    result = dtype if dtype.kind == "f" else F64
    return scalar(result, same, result)


@rule("builtins.complex")
def to_complex(context: Context, real: Type, imag: Type | None = None) -> Call:
    if imag is None and types.is_number(real, "c"):
        return Call(real, same)
    parts = [number(context, part, "biuf") for part in (real, imag) if part is not None]
    result = np.dtype("c8" if set(parts) == {F32} else "c16")
    return scalar(result, partial(complexes.complex_of, result))


@rule("builtins.abs", "operator.abs")
def absolute(context: Context, value: Type) -> Call:
    dtype = number(context, value)
    context.count(dtype)
    return scalar(np.abs(dtype.type(0)).dtype, complexes.magnitude if dtype.kind == "c" else abs)


@rule("builtins.min", "builtins.max")
def extreme(context: Context, first: Type, *others: Type) -> Call:
    if isinstance(first, types.Array) and not others:
        raise unsupported("`min` and `max` of a whole array", "Loop over the elements.")
    packed = isinstance(first, Tuple) and not others
    items = getattr(first, "items", ()) if packed else (first, *others)
    if len(items) < 2 - packed:
        raise Refusal("`min` and `max` need at least two numbers.")
    result = types.common(*(number(context, kind, "biuf") for kind in items))
    pick = np.fmin if context.instruction.operation == "builtins.min" else np.fmax
    context.count(result, len(items) - 1)
    if packed:
        return scalar(result, lambda values: reduce(pick, map(result.type, values)))
    return scalar(result, lambda *values: reduce(pick, values), *[result] * len(items))


@rule("builtins.round")
def round_half_even(context: Context, value: Type, ndigits: Type | None = None) -> Call:
    dtype = F32 if number(context, value, "biuf") == F32 else F64
    context.count(dtype)
    if ndigits is None:
        to_whole = cast(dtype, I64)
        return scalar(I64, lambda x: to_whole(np.rint(x)), dtype)
    number(context, ndigits, "iu")

    def to_digits(x: Any, digits: Any) -> Any:
        scale = 10.0 ** abs(digits)
        rounded = np.where(digits >= 0, np.rint(x * scale) / scale, np.rint(x / scale) * scale)
        return np.where(np.isfinite(rounded), rounded, x).astype(dtype)[()]

    return scalar(dtype, to_digits, dtype, I64)
