"""Allocations of simulated memory."""

from functools import cache
from typing import Any, Literal

import numpy as np
import psutil
from numpy.typing import NDArray

from course import gpus
from course.simulator.errors import KernelError

Space = Literal["global", "shared", "local", "constant"]

# Reads as a huge negative number in every signed type, so it never passes for a result.
GARBAGE = 0xCD


@cache
def capacity() -> int:
    """Half of this machine's memory, so that filling the device doesn't kill the notebook."""
    return int(min(gpus.H100.memory_bytes, psutil.virtual_memory().total // 2))


def require_room(nbytes: int) -> None:
    free = capacity() - Memory.bytes_in_use
    if nbytes > free:
        raise KernelError(
            f"Out of memory: {nbytes / 1e9:,.1f} GB is more than the simulated device has free.",
            advice="Check the shape. The simulator uses at most half of this machine's memory.",
        )


class Memory:
    """A run of bytes, and which of them have been written."""

    bytes_in_use = 0

    def __init__(self, data: NDArray[np.uint8], space: Space = "global", name: str = "") -> None:
        self.bytes = data
        self.space = space
        self.name = name
        self.defined: NDArray[np.bool_] | None = None  # None once every byte is
        self.version = 0  # rises when a kernel changes the contents
        # A shared or local array has a copy for each block or thread, `pitch` bytes apart.
        self.pitch = data.size
        self.is_dynamic = False  # shared memory whose size the launch gives
        self.dtype: np.dtype[Any] = data.dtype
        self.shape: tuple[int, ...] = data.shape
        self._typed: dict[np.dtype[Any], NDArray[Any]] = {}
        Memory.bytes_in_use += data.size

    def __del__(self) -> None:
        type(self).bytes_in_use -= self.bytes.size

    @classmethod
    def unwritten(cls, nbytes: int, space: Space = "global", name: str = "") -> "Memory":
        require_room(nbytes)
        memory = cls(np.full(nbytes, GARBAGE, np.uint8), space, name)
        memory.defined = np.zeros(nbytes, np.bool_)
        return memory

    def typed(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The bytes as aligned elements."""
        if dtype not in self._typed:
            self._typed[dtype] = np.ndarray(self.bytes.size // dtype.itemsize, dtype, self.bytes)
        return self._typed[dtype]

    def at_every_byte(self, dtype: np.dtype[Any]) -> NDArray[Any]:
        """The element that starts at each byte offset, aligned or not."""
        count = self.bytes.size - dtype.itemsize + 1
        return np.ndarray(count, dtype, self.bytes, strides=(1,))
