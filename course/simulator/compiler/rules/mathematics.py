"""`math`, `cmath`, the NumPy functions that a GPU has, and the bit intrinsics."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.compiler.casts import cast
from course.simulator.compiler.context import Call, Context
from course.simulator.compiler.rules.registry import number, rule, scalar, spelling
from course.simulator.compiler.types import BOOL, F32, F64, I32, U32, U64, Scalar, Tuple, Type
from course.simulator.errors import Refusal, unsupported


def _special(name: str) -> Callable[[Any], Any]:
    def evaluate(x: Any) -> Any:
        from scipy import special  # slow to import, and seldom needed

        return getattr(special, name)(x)

    return evaluate


def _remainder(x: Any, y: Any) -> Any:
    finite = np.isfinite(x) & (y != 0)
    exact = np.vectorize(math.remainder)(np.where(finite, x, np.nan), y)
    return exact.astype(x.dtype)[()]


_SHARED = "sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh exp log log10 sqrt".split()
_TESTS = ["isnan", "isinf", "isfinite"]
_REAL = "exp2 expm1 log2 log1p fabs ceil floor trunc degrees radians".split()
UNARY: dict[str, Callable[..., Any]] = {
    **{f"math.{name}": getattr(np, name) for name in _SHARED + _TESTS + _REAL},
    **{f"math.{name}": _special(name) for name in ("erf", "erfc", "gamma")},
    "math.lgamma": _special("gammaln"),
    "cuda.cbrt": np.cbrt,
}
BINARY: dict[str, Callable[..., Any]] = {
    **{f"math.{n}": getattr(np, n) for n in "atan2 hypot copysign fmod nextafter pow".split()},
    "math.remainder": _remainder,
}
UFUNCS = """sin cos tan arcsin arccos arctan arctan2 hypot sinh cosh tanh arcsinh arccosh arctanh
    deg2rad radians rad2deg degrees log log2 log10 isnan maximum minimum fmax fmin
    greater greater_equal less less_equal equal not_equal logical_and logical_or logical_xor
    logical_not bitwise_and bitwise_or bitwise_xor invert left_shift right_shift""".split()


def _precision(context: Context, *operands: Type) -> types.DType:
    dtypes = {number(context, kind, "biuf") for kind in operands}
    result = F32 if dtypes == {F32} else F64
    context.count(result)
    return result


@rule(*UNARY)
def unary(context: Context, x: Type) -> Call:
    function, dtype = UNARY[context.instruction.operation], _precision(context, x)
    return scalar(BOOL if function.__name__ in _TESTS else dtype, function, dtype)


@rule(*BINARY)
def binary(context: Context, x: Type, y: Type) -> Call:
    name = context.instruction.operation
    whole_power = name == "math.pow" and number(context, y, "biuf") == I32
    dtype = _precision(context, x) if whole_power else _precision(context, x, y)
    return scalar(dtype, BINARY[name], dtype, dtype)


_LIBDEVICE: dict[str, Callable[..., Any]] = {
    **{name.partition(".")[2]: f for name, f in (UNARY | BINARY).items()},
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp10": lambda x: 10**x,
    "rint": np.rint,
    "fmin": np.fmin,
    "fmax": np.fmax,
}
LIBDEVICE = {
    f"cuda.libdevice.{spelt}": (function, dtype)
    for name, function in _LIBDEVICE.items()
    for spelt, dtype in ((name, F64), (f"{name}f", F32), (f"fast_{name}f", F32))
    if name not in (*_TESTS, "degrees", "radians", "gamma")
}


@rule(*LIBDEVICE)
def library_function(context: Context, *operands: Type) -> Call:
    function, dtype = LIBDEVICE[context.instruction.operation]
    wanted = getattr(function, "nin", 2 if function is _remainder else 1)
    if len([number(context, kind, "biuf") for kind in operands]) != wanted:
        raise Refusal(f"`{spelling(context)}` takes {wanted} numbers.")
    context.count(dtype)
    return scalar(dtype, function, *[dtype] * wanted)


@rule("math.ldexp")
def load_exponent(context: Context, x: Type, exponent: Type) -> Call:
    dtype = _precision(context, x)
    number(context, exponent, "iu")
    return scalar(dtype, np.ldexp, dtype, I32)


@rule("math.frexp", "math.modf")
def split(context: Context, x: Type) -> Call:
    dtype = _precision(context, x)
    if context.instruction.operation == "math.frexp":
        return Call(Tuple((Scalar(dtype), Scalar(I32))), np.frexp, (dtype,))
    return Call(Tuple((Scalar(dtype), Scalar(dtype))), np.modf, (dtype,))


@rule("cuda.fma")
def fused_multiply_add(context: Context, a: Type, b: Type, c: Type) -> Call:
    dtype = _precision(context, a, b, c)
    context.count(dtype)
    wide = F64 if dtype == F32 else np.dtype(np.longdouble)
    widen, narrow = cast(dtype, wide), cast(wide, dtype)
    return scalar(dtype, lambda a, b, c: narrow(widen(a) * b + c), *[dtype] * 3)


@rule(*(f"cmath.{name}" for name in [*_SHARED, *_TESTS, "phase", "polar"]))
def complex_function(context: Context, z: Type) -> Call:
    name = context.instruction.operation.removeprefix("cmath.")
    dtype = np.dtype("c8" if number(context, z) in (F32, "c8") else "c16")
    part = Scalar(np.dtype(f"f{dtype.itemsize // 2}"))
    context.count(dtype)
    if name == "polar":
        return Call(Tuple((part, part)), lambda z: (abs(z), np.angle(z)), (dtype,))
    if name == "phase":
        return Call(part, np.angle, (dtype,))
    return scalar(BOOL if name in _TESTS else dtype, getattr(np, name), dtype)


@rule("cmath.rect")
def from_polar(context: Context, radius: Type, angle: Type) -> Call:
    dtype = _precision(context, radius, angle)
    result = np.result_type(dtype, np.complex64)
    return scalar(result, lambda r, phi: r * np.exp(phi * result.type(1j)), dtype, dtype)


@rule("method.conjugate")
def conjugate(context: Context, z: Type) -> Call:
    return scalar(number(context, z), np.conj)


@rule(*(f"numpy.{name}" for name in UFUNCS))
def universal_function(context: Context, *operands: Type) -> Call:
    function = getattr(np, context.instruction.operation.removeprefix("numpy."))
    if len(operands) != function.nin or not all(map(types.is_number, operands)):
        raise unsupported(f"`{spelling(context)}` on whole arrays", "Loop over the elements.")
    try:
        *casts, result = function.resolve_dtypes((*(number(context, k) for k in operands), None))
    except TypeError:
        raise Refusal(f"`{spelling(context)}` doesn't work on these types.") from None
    if result == types.F16:
        casts, result = [F32] * len(casts), F32
    context.count(result)
    return scalar(result, function, *casts)


def _unsigned(values: Any) -> Any:
    return values.view(f"u{values.itemsize}")


def _bit_length(values: Any) -> Any:
    smeared = _unsigned(values)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> shift
    return np.bitwise_count(smeared)


@rule("cuda.popc", "method.bit_count")
def population_count(context: Context, x: Type) -> Call:
    context.count(dtype := number(context, x, "iu"))
    return scalar(dtype, lambda x: dtype.type(np.bitwise_count(_unsigned(x))))


@rule("cuda.clz")
def leading_zeros(context: Context, x: Type) -> Call:
    context.count(dtype := number(context, x, "iu"))
    return scalar(dtype, lambda x: dtype.type(8 * dtype.itemsize - _bit_length(x)))


@rule("cuda.ffs")
def first_set_bit(context: Context, x: Type) -> Call:
    context.count(dtype := number(context, x, "iu"))
    if dtype.itemsize < 4:
        raise Refusal(f"`cuda.ffs` needs 32 or 64 bits, not {dtype}.", "Convert with int32(x).")
    return scalar(U32, lambda x: np.uint32(_bit_length(x & -x)))


@rule("cuda.brev")
def reverse_bits(context: Context, x: Type) -> Call:
    given = number(context, x, "iu")
    context.count(dtype := U64 if given.itemsize == 8 else U32)

    def reverse(values: Any) -> Any:
        bits = np.unpackbits(np.atleast_1d(values).byteswap().view(np.uint8), bitorder="little")
        return np.packbits(bits).view(dtype).reshape(values.shape)[()]

    return scalar(dtype, reverse, dtype)


@rule("cuda.selp")
def select(context: Context, test: Type, chosen: Type, otherwise: Type) -> Call:
    number(context, test)
    dtype = number(context, chosen, "biuf")
    if number(context, otherwise) != dtype or dtype.itemsize == 1:
        raise Refusal(
            f"`cuda.selp` chooses between two numbers of one type, at least 16 bits wide, not "
            f"{chosen} and {otherwise}.",
            "Convert them, as in float32(0).",
        )
    context.count(dtype)

    def choose(test: Any, chosen: Any, otherwise: Any) -> Any:
        return np.where(test, chosen, otherwise)[()]

    return scalar(dtype, choose, BOOL)
