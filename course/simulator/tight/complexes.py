"""Complex numbers as two real parts, which gives the same bits from NumPy and the interpreter."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from course.simulator.compiler.types import F64, DType
from course.simulator.tight.placeholder import Placeholder, Untraceable, refuse


def complex_of(dtype: DType, real: Any, imag: Any = 0) -> Any:
    for given in (real, imag):
        if isinstance(given, Placeholder):
            part = dtype.type(0).real.dtype
            return ComplexPlaceholder(*(Placeholder.of(given.tape, x, part) for x in (real, imag)))
    values = np.empty(np.broadcast(real, imag).shape, dtype)
    values.real, values.imag = real, imag
    return values[()]


def product(a: Any, b: Any) -> Any:
    """NumPy's own fuses its multiplications on some processors, and only for long arrays."""
    return complex_of(a.dtype, a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


def magnitude(z: Any) -> Any:
    """`np.hypot` is slow, and needed only where a square would overflow or vanish."""
    real, imag = abs(z.real).astype(F64), abs(z.imag).astype(F64)
    size, larger = np.sqrt(real * real + imag * imag), np.fmax(real, imag)
    if (is_extreme := (larger > 1e150) | (larger < 1e-150) & (larger > 0)).any():
        size = np.where(is_extreme, np.hypot(real, imag), size)[()]
    return size.astype(z.real.dtype)


class ComplexPlaceholder(NDArrayOperatorsMixin):
    ndim = 1

    def __init__(self, real: Placeholder, imag: Placeholder) -> None:
        self.real, self.imag = real, imag
        self.dtype = np.result_type(real.dtype, np.complex64)

    def astype(self, dtype: DType, copy: bool = False) -> Any:
        if dtype.kind != "c":
            raise Untraceable(dtype)
        return complex_of(dtype, self.real, self.imag)

    def __array_ufunc__(self, ufunc: Any, method: str, a: Any, b: Any = None) -> Any:
        if ufunc is np.add or ufunc is np.subtract:
            return complex_of(self.dtype, ufunc(a.real, b.real), ufunc(a.imag, b.imag))
        if ufunc is np.negative or ufunc is np.conjugate:
            return complex_of(self.dtype, -a.real if ufunc is np.negative else a.real, -a.imag)
        if ufunc is np.positive:
            return self
        raise Untraceable(ufunc)

    __array__ = __bool__ = refuse
