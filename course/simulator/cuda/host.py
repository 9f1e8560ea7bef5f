"""Making arrays on the simulated device, and pinned or mapped ones on the host."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.simulator.arrays import (
    DeviceNDArray,
    MappedNDArray,
    Order,
    allocate,
    from_host,
    map_host,
    order_of,
    require_array,
)
from course.simulator.errors import KernelError
from course.simulator.events import Transfer, announce

__all__ = [
    "as_cuda_array",
    "device_array",
    "device_array_like",
    "is_cuda_array",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "to_device",
]


def to_device(
    obj: Any, stream: Any = 0, copy: bool = True, to: DeviceNDArray | None = None
) -> DeviceNDArray:
    if to is not None:
        if copy:
            to.copy_to_device(obj)
        return to
    if isinstance(obj, DeviceNDArray):
        return obj
    host = np.asarray(obj)
    if not copy:
        return device_array_like(host)
    device = from_host(host)
    announce("transferred", Transfer("to device", host.nbytes))
    return device


def device_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Order = "C", stream: Any = 0
) -> DeviceNDArray:
    return allocate(shape, dtype, order, strides)


def device_array_like(ary: Any, stream: Any = 0) -> DeviceNDArray:
    return allocate(require_array(ary).shape, ary.dtype, order_of(ary))


def pinned_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Order = "C"
) -> NDArray[Any]:
    return allocate(shape, dtype, order, strides).data


def pinned_array_like(ary: Any) -> NDArray[Any]:
    return pinned_array(require_array(ary).shape, ary.dtype, order=order_of(ary))


def mapped_array(
    shape: Any, dtype: Any = np.float64, strides: Any = None, order: Order = "C", *_: Any, **__: Any
) -> MappedNDArray:
    return map_host(pinned_array(shape, dtype, strides, order))


managed_array = mapped_array


def mapped_array_like(ary: Any, *_: Any, **__: Any) -> MappedNDArray:
    return map_host(pinned_array_like(ary))


@contextmanager
def pinned(*arylist: NDArray[Any]) -> Iterator[None]:
    yield


@contextmanager
def mapped(*arylist: NDArray[Any], stream: Any = 0) -> Iterator[Any]:
    arrays = [DeviceNDArray(map_host(array).memory, array) for array in arylist]  # type: ignore[arg-type]
    yield arrays[0] if len(arrays) == 1 else arrays


def is_cuda_array(obj: Any) -> bool:
    return isinstance(obj, DeviceNDArray | MappedNDArray)


def as_cuda_array(obj: Any, sync: bool = True) -> Any:
    if not is_cuda_array(obj):
        raise KernelError(f"A {type(obj).__name__} is not on the simulated device.")
    return obj
