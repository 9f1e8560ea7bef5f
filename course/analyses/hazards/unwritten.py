"""Reads of memory that nobody wrote."""

from typing import Any

import numpy as np
from numba import njit

from course.simulator.events import Access, Ints, Mask
from course.simulator.memory import Memory


@njit("i8(b1[::1], i8[::1], i8)", cache=True)
def _first_unwritten(defined: Mask, offsets: Ints, size: int) -> int:
    for place in range(offsets.size):
        start = np.uint64(offsets[place])
        if not (defined[start] & defined[start + np.uint64(size - 1)]):
            return place
    return -1


@njit("void(b1[::1], i8[::1], i8)", cache=True)
def _mark_written(defined: Mask, offsets: Ints, size: int) -> None:
    # A loop over each element's bytes would become a call of memset, which is slow for so few.
    for byte in range(0, size, 4):
        for offset in offsets:
            start = np.uint64(offset + byte)
            defined[start] = True
            if size >= 4:
                defined[start + np.uint64(1)] = True
                defined[start + np.uint64(2)] = True
                defined[start + np.uint64(3)] = True
            elif size == 2:
                defined[start + np.uint64(1)] = True


class UnwrittenMemory:
    def __init__(self) -> None:
        self._just_written: set[Memory] = set()

    def check(self, access: Access) -> int:
        """The place of the first lane that reads something unwritten, or -1."""
        site, memory = access.site, access.memory
        details: Any = memory.defined, access.offsets, site.dtype.itemsize
        only_writes = site.kind == "store" or (site.atomic == "exch" and not site.result_used)
        place = -1 if only_writes else _first_unwritten(*details)
        if only_writes or (place >= 0 and site.kind == "atomic"):
            _mark_written(*details)
            self._just_written.add(memory)
        return place

    def forget_complete(self, *spaces: str) -> None:
        """Memory that is now written throughout needs no more checks."""
        for memory in [memory for memory in self._just_written if memory.space in spaces]:
            self._just_written.remove(memory)
            if memory.defined is not None and memory.defined[memory.defined.argmin()]:
                memory.defined = None
