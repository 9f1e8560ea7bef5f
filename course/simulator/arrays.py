"""Simulated device arrays, and host arrays that the device can reach."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from course.simulator.errors import KernelError
from course.simulator.events import Transfer, announce
from course.simulator.memory import Memory, require_room

Order = Literal["C", "F"]


def address(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def order_of(array: Any) -> Order:
    flags = array.flags
    return "F" if flags["F_CONTIGUOUS"] and not flags["C_CONTIGUOUS"] else "C"


class DeviceNDArray:
    """An array in the simulated device's memory, with numba.cuda's methods."""

    def __init__(self, memory: Memory, data: NDArray[Any]) -> None:
        self.memory = memory
        self.data = data
        self.offset = address(data) - address(memory.bytes) if data.size else 0
        self.shape, self.strides, self.dtype = data.shape, data.strides, data.dtype
        self.ndim, self.size, self.nbytes = data.ndim, data.size, data.nbytes
        self.alloc_size = data.nbytes
        self.stream = 0

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def is_c_contiguous(self) -> bool:
        return self.data.flags.c_contiguous

    def is_f_contiguous(self) -> bool:
        return self.data.flags.f_contiguous

    def __len__(self) -> int:
        return len(self.data)

    def __repr__(self) -> str:
        return f"<device array of {self.dtype}, shape {self.shape}>"

    def __copy__(self) -> DeviceNDArray:
        return DeviceNDArray(self.memory, self.data)

    def __reduce__(self) -> tuple[Any, ...]:
        # Copied one by one, `data` would no longer lie in `memory`.
        return from_host, (self.data.copy(order_of(self)),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.copy_to_host(), dtype)

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> NDArray[Any]:
        if ary is None:
            ary = self.data.copy(order_of(self))
        else:
            _require_alike(self.data, require_array(ary))
            ary[...] = self.data.reshape(ary.shape)
        announce("transferred", Transfer("to host", self.nbytes))
        return ary

    def copy_to_device(self, ary: Any, stream: Any = 0) -> None:
        on_device = isinstance(ary, DeviceNDArray)
        source = ary.data if on_device else np.asarray(ary)
        _require_contiguous(self.data)
        _require_alike(self.data, source)
        self.data[...] = source.reshape(self.shape)
        self._define(ary)
        announce("transferred", Transfer("on device" if on_device else "to device", self.nbytes))

    def __getitem__(self, index: Any) -> Any:
        part = self._part(index)
        # A record stays on the device, so that d[i]["x"] = 1 changes it there.
        return part if part.ndim or part.dtype.names else part.copy_to_host()[()]

    def __setitem__(self, index: Any, value: Any) -> None:
        part = self._part(index)
        if isinstance(value, DeviceNDArray):
            part.data[...] = value.data
            announce("transferred", Transfer("on device", part.nbytes))
        else:
            value = np.asarray(value)
            part.data[...] = value
            announce("transferred", Transfer("to device", value.nbytes))
        part._define(value)

    def getitem(self, index: Any, stream: Any = 0) -> Any:
        return self[index]

    def setitem(self, index: Any, value: Any, stream: Any = 0) -> None:
        self[index] = value

    def reshape(self, *shape: Any, order: Order = "C") -> DeviceNDArray:
        data = self.data.reshape(*shape, order=order)
        if data.size and not np.may_share_memory(data, self.data):
            raise KernelError("Reshaping this device array would need a copy: it has gaps.")
        return DeviceNDArray(self.memory, data)

    def ravel(self, order: Order = "C", stream: Any = 0) -> DeviceNDArray:
        return self.reshape(-1, order=order)

    def view(self, dtype: Any) -> DeviceNDArray:
        return DeviceNDArray(self.memory, self.data.view(dtype))

    def squeeze(self, axis: Any = None, stream: Any = 0) -> DeviceNDArray:
        return DeviceNDArray(self.memory, self.data.squeeze(axis))

    def transpose(self, axes: Any = None) -> DeviceNDArray:
        """A transposed copy, as on the GPU."""
        return from_host(np.ascontiguousarray(self.data.transpose(axes)))

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def split(self, section: int, stream: Any = 0) -> Iterator[DeviceNDArray]:
        return (self[start : start + section] for start in range(0, len(self), section))

    def bind(self, stream: Any = 0) -> DeviceNDArray:
        return self

    def _part(self, index: Any) -> DeviceNDArray:
        if self.dtype.names and not self.ndim and isinstance(index, str | int):
            field = index if isinstance(index, str) else self.dtype.names[index]
            return DeviceNDArray(self.memory, self.data[field])
        parts = index if isinstance(index, tuple) else (index,)
        if not all(isinstance(part, int | np.integer | slice) or part is ... for part in parts):
            raise KernelError(
                "A device array takes only whole numbers and slices as indices.",
                advice="Call .copy_to_host() first, and index the NumPy array.",
            )
        # The ellipsis makes NumPy return a view even of one element.
        return DeviceNDArray(self.memory, self.data[parts if ... in parts else (*parts, ...)])

    def _defined(self) -> NDArray[np.bool_] | None:
        if self.memory.defined is None or not self.size:
            return None
        shape, strides = (*self.shape, self.dtype.itemsize), (*self.strides, 1)
        return np.ndarray(shape, np.bool_, self.memory.defined, self.offset, strides)

    def _define(self, source: Any) -> None:
        """Note a copy from `source`. Unwritten device memory stays unwritten when copied."""
        if (flags := self._defined()) is None:
            return
        copied = source._defined() if isinstance(source, DeviceNDArray) else None
        if copied is not None and copied.shape == flags.shape:
            flags[...] = copied
        elif self.nbytes == self.memory.bytes.size:
            self.memory.defined = None
        else:
            flags[...] = True


class MappedNDArray(np.ndarray[Any, Any]):
    """A host array that kernels use in place."""

    memory: Memory | None

    def __array_finalize__(self, parent: Any) -> None:
        memory = getattr(parent, "memory", None)
        self.memory = memory if memory and np.may_share_memory(self, memory.bytes) else None

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: Any = 0) -> NDArray[Any]:
        return DeviceNDArray(self.memory or from_host(self).memory, self).copy_to_host(ary)


def map_host(array: NDArray[Any]) -> MappedNDArray:
    _require_contiguous(array)
    mapped = array.view(MappedNDArray)
    mapped.memory = Memory(_bytes_of(array))
    return mapped


def allocate(shape: Any, dtype: Any, order: Order = "C", strides: Any = None) -> DeviceNDArray:
    """A device array that nobody has written."""
    try:
        shape = tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except TypeError:
        raise KernelError(f"An array's shape takes whole numbers, not {shape!r}.") from None
    if min(shape, default=0) < 0:
        raise KernelError(f"An array's shape can't be negative: {shape}.")
    try:
        dtype = _require_plain(np.dtype(dtype))
    except TypeError:
        raise KernelError(
            f"On the host an element type must be NumPy's, and {dtype!r} is not.",
            advice="Write np.float32, say. Numba's float32 is for use inside kernels.",
        ) from None
    nbytes = math.prod(shape) * dtype.itemsize
    if strides and nbytes:
        nbytes = dtype.itemsize + sum((n - 1) * s for n, s in zip(shape, strides, strict=True))
    memory = Memory.unwritten(nbytes)
    return DeviceNDArray(memory, np.ndarray(shape, dtype, memory.bytes, 0, strides, order))


def from_host(array: NDArray[Any]) -> DeviceNDArray:
    """A device copy of `array`, announced to nobody."""
    _require_plain(array.dtype)
    _require_contiguous(array)
    require_room(array.nbytes)
    data = np.array(array, order=order_of(array))
    return DeviceNDArray(Memory(_bytes_of(data)), data)


def require_array(array: Any) -> Any:
    if not hasattr(array, "strides"):
        raise KernelError(
            f"This needs an array, not a {type(array).__name__}.",
            advice="Turn a list into an array with np.array(...).",
        )
    return array


def _bytes_of(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.asarray(array).reshape(-1, order=order_of(array)).view(np.uint8)


def _require_plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.hasobject or not dtype.isnative or not dtype.itemsize:
        raise KernelError(
            f"A GPU can't hold elements of type {dtype}.",
            advice="Convert the array with .astype(np.float32), or another number type.",
        )
    return dtype


def _require_contiguous(array: NDArray[Any]) -> None:
    # A broadcast axis takes no room, so it leaves no gaps.
    core = array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]
    if not core.flags.forc:
        raise KernelError(
            "This array has gaps between its elements (it is not contiguous), so it can't be "
            "copied between host and device in one piece.",
            advice="Use np.ascontiguousarray(a), or copy the whole array and slice it there.",
        )


def _require_alike(device: NDArray[Any], other: NDArray[Any]) -> None:
    _require_contiguous(other)
    if device.dtype != other.dtype or device.squeeze().shape != other.squeeze().shape:
        raise KernelError(
            f"Can't copy between an array of {device.dtype}, shape {device.shape}, and one of "
            f"{other.dtype}, shape {other.shape}.",
            advice="Give both the same type and shape.",
        )
