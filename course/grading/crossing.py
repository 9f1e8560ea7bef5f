"""Values as they cross between a student's process and the marker: data only.

A device array crosses as a view of a numbered memory. Each side has its own `Memory` for a number,
but only the marker's holds the contents.
"""

import json
from abc import ABC, abstractmethod
from collections import namedtuple
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.simulator import wire
from course.simulator.arrays import DeviceNDArray
from course.simulator.capture import Function
from course.simulator.memory import Memory

COLLECTIONS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}


class Crossing(ABC):
    def __init__(self) -> None:
        self.memories: list[Memory] = []
        self._numbers: dict[int, int] = {}
        self._functions: dict[str, Function] = {}

    @abstractmethod
    def introduce(self, memory: Memory) -> Any:
        """What the other side needs to make its own memory for this one."""

    @abstractmethod
    def meet(self, introduction: Any) -> Memory: ...

    def pack(self, value: Any) -> Any:
        match value:
            case DeviceNDArray():
                news = None if id(value.memory) in self._numbers else self.introduce(value.memory)
                view = [value.offset, value.shape, value.strides, wire.encode(value.dtype)]
                return ["device", self._number(value.memory), news, *view]
            case Function():
                return self._pack_function(value)
            case np.ndarray() | np.generic() if not value.dtype.hasobject:
                return ["data", wire.encode(value)]
            case None | int() | float() | complex() | str() | np.dtype():
                return ["data", wire.encode(value)]
            case tuple() if hasattr(value, "_fields"):
                return ["named", value._fields, [self.pack(item) for item in value]]
            case range():
                return self.pack(tuple(value))
            case dict():
                return ["dict", [[self.pack(key), self.pack(item)] for key, item in value.items()]]
        for name, kind in COLLECTIONS.items():
            if isinstance(value, kind):
                return [name, [self.pack(item) for item in value]]  # type: ignore[attr-defined]
        return ["..."] if value is Ellipsis else ["object", type(value).__name__]

    def unpack(self, data: Any) -> Any:
        match data:
            case ["device", int(number), news, offset, shape, strides, dtype]:
                if news is not None:
                    self._number(self.meet(news))
                memory = self.memories[number]
                # NumPy refuses a view that reaches outside its buffer.
                view: NDArray[Any] = np.ndarray(
                    shape, plain_dtype(wire.decode(dtype)), memory.bytes, offset, strides
                )
                return DeviceNDArray(memory, view)
            case ["function", encoded, arrays]:
                return self._unpack_function(encoded, arrays)
            case ["data", encoded]:
                return wire.decode(encoded)
            case ["named", fields, items]:
                return namedtuple("Fields", fields)(*map(self.unpack, items))  # type: ignore[misc]
            case ["dict", pairs]:
                return {self.unpack(key): self.unpack(item) for key, item in pairs}
            case ["object", str(name)]:
                return type(name[:80], (), {})()  # as unusable as the original, under its name
            case ["..."]:
                return ...
            case [str(name), items] if name in COLLECTIONS:
                return COLLECTIONS[name](map(self.unpack, items))
        raise ValueError("malformed value")

    def _number(self, memory: Memory) -> int:
        if id(memory) not in self._numbers:
            self._numbers[id(memory)] = len(self.memories)
            self.memories.append(memory)
        return self._numbers[id(memory)]

    def _pack_function(self, function: Function) -> Any:
        """Device arrays that a kernel names as globals travel beside it."""
        parts = function.functions()
        arrays = [
            (number, name, value)
            for number, part in enumerate(parts)
            for name, value in part.names.items()
            if isinstance(value, DeviceNDArray)
        ]
        try:
            for number, name, _ in arrays:
                parts[number].names[name] = None
            encoded = wire.encode(function)
        finally:
            for number, name, array in arrays:
                parts[number].names[name] = array
        return ["function", encoded, [[n, name, self.pack(array)] for n, name, array in arrays]]

    def _unpack_function(self, encoded: Any, arrays: Any) -> Function:
        key = json.dumps([encoded, arrays])
        if key not in self._functions:  # A function keeps its compiled programs.
            function = wire.decode(encoded)
            for number, name, array in arrays:
                function.functions()[number].names[name] = self.unpack(array)
            self._functions[key] = function
        return self._functions[key]


def plain_dtype(dtype: Any) -> np.dtype[Any]:
    """Only a dtype that `wire` has vetted: the string "O" would make pointers out of bytes."""
    if not isinstance(dtype, np.dtype) or dtype.hasobject:
        raise ValueError("malformed type")
    return dtype


def host_arrays(value: Any) -> Iterator[NDArray[Any]]:
    """The NumPy arrays among some arguments, which a call may change in place."""
    if isinstance(value, np.ndarray):
        yield value
    elif isinstance(value, list | tuple):
        for item in value:
            yield from host_arrays(item)


def copy_back(arguments: Any, changed: list[NDArray[Any]]) -> None:
    for array, contents in zip(host_arrays(arguments), changed, strict=True):
        if array.flags.writeable:
            array[...] = contents
