"""Kernels and their arguments as JSON data. Decoding runs none of the sender's code."""

import base64
from collections import namedtuple
from typing import Any

import numpy as np
from numpy.lib.format import descr_to_dtype, dtype_to_descr

from course.simulator.arrays import order_of
from course.simulator.capture import Function, Opaque, Symbol
from course.simulator.errors import KernelError
from course.simulator.signatures import Signature


def encode(value: Any) -> Any:
    functions = value.functions() if isinstance(value, Function) else []

    def plain(item: Any) -> Any:
        match item:
            case np.ndarray() | np.generic():
                array = np.asarray(item)
                data = base64.b64encode(array.tobytes(order_of(array))).decode()
                kind = "array" if isinstance(item, np.ndarray) else "scalar"
                return [kind, plain(array.dtype), list(array.shape), order_of(array), data]
            case None | int() | float() | str():
                return item
            case complex():
                return ["complex", item.real, item.imag]
            case np.dtype():
                return ["dtype", plain(dtype_to_descr(item)), item.isalignedstruct]
            case list():
                return ["list", [plain(part) for part in item]]
            case tuple():
                return ["tuple", [plain(part) for part in item], list(getattr(item, "_fields", ()))]
            case dict():
                return ["dict", {name: plain(part) for name, part in item.items()}]
            case Symbol(name):
                return ["symbol", name]
            case Opaque(description):
                return ["opaque", description]
            case Function() if item in functions:
                return ["function", functions.index(item)]
        raise KernelError(f"A {type(item).__name__} can't be sent to the simulator as data.")

    return {
        "functions": [
            [f.name, f.file, f.first_line, f.source, f.debug]
            + [plain(part) for part in (f.tuning, f.names, f.defaults, f.signatures)]
            for f in functions
        ],
        "value": plain(value),
    }


def decode(data: Any) -> Any:
    try:
        return _decode(data)
    except (TypeError, ValueError, LookupError, AttributeError, RecursionError) as error:
        raise KernelError(f"The simulator was sent malformed data: {error}") from None


def _decode(data: Any) -> Any:
    functions = [
        Function(str(name), str(file), int(line), str(source), debug=bool(debug))
        for name, file, line, source, debug, *_ in data["functions"]
    ]

    def rich(item: Any) -> Any:
        match item:
            case None | int() | float() | str():
                return item
            case ["array" | "scalar" as kind, dtype, shape, order, text]:
                flat = np.frombuffer(bytearray(base64.b64decode(text)), rich(dtype))
                array = flat.reshape(shape, order=order)
                return array if kind == "array" else array[()]
            case ["complex", real, imaginary]:
                return complex(real, imaginary)
            case ["dtype", description, aligned]:
                return _dtype(rich(description), aligned)
            case ["list", parts]:
                return [rich(part) for part in parts]
            case ["tuple", parts, fields]:
                values = tuple(rich(part) for part in parts)
                return namedtuple("Fields", fields)(*values) if fields else values  # type: ignore[misc]
            case ["dict", parts]:
                return {name: rich(part) for name, part in parts.items()}
            case ["symbol", str(name)]:
                return Symbol(name)
            case ["opaque", str(description)]:
                return Opaque(description)
            case ["function", int(number)]:
                return functions[number]
        raise ValueError("unknown kind of value")

    for function, (*_, tuning, names, defaults, signatures) in zip(
        functions, data["functions"], strict=True
    ):
        function.tuning = dict(rich(tuning))
        function.names, function.defaults = dict(rich(names)), dict(rich(defaults))
        function.signatures = tuple(Signature(*signature) for signature in rich(signatures))
    return rich(data["value"])


def _dtype(description: Any, aligned: bool) -> Any:
    dtype: Any = descr_to_dtype(description)
    if dtype.hasobject:
        raise ValueError("object arrays are not data")
    fields: Any = dict(dtype.fields or {})
    return np.dtype(fields, align=True) if aligned else dtype
