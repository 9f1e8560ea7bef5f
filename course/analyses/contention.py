"""How atomics pile up on addresses, within a warp and over a launch."""

from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

from course.analyses.counters import SECTOR_BYTES
from course.analyses.requests import WORD_BYTES
from course.analyses.warps import INT, INTS, Ints, at, warp_end


@njit(
    [(INTS, INTS, count[::1], INT, types.uint32[::1], INT) for count in (types.uint8, types.int64)],
    cache=True,
)
def _count(
    lanes: Ints,
    offsets: Ints,
    counts: NDArray[Any],
    room: int,
    visitors: NDArray[Any],
    request: int,
) -> tuple[int, int, int, int, int]:
    """Stops after a request that takes a count past `room`. Last in the result is where."""
    passes = sectors = busiest = start = 0
    before = np.empty(32, counts.dtype)
    while start < lanes.size and busiest <= room:
        end = warp_end(lanes, start)
        request += 1
        for i in range(end - start):
            offset = at(offsets, start + i)
            before[i] = at(counts, offset >> 2)
            sectors += at(visitors, offset >> 5) != np.uint32(request)
            visitors[np.uint64(offset >> 5)] = request
        deepest = 0
        for i in range(end - start):
            word = np.uint64(at(offsets, start + i) >> 2)
            count: Any = np.int64(counts[word]) + 1
            counts[word] = count
            deepest = max(deepest, count - np.int64(before[i]))
            busiest = max(busiest, count)
        passes += deepest
        start = end
    return request, passes, sectors, busiest, start


class AtomicHistory:
    """The atomics that each word of a memory has had."""

    def __init__(self, nbytes: int) -> None:
        # A byte a word until one fills up: scattered atomics spend their time on cache misses.
        self.counts: NDArray[Any] = np.zeros(nbytes // WORD_BYTES + 1, np.uint8)
        self.room = 255 - 32
        # For each sector, the number of the last request that touched it.
        self.visitors = np.zeros(nbytes // SECTOR_BYTES + 1, np.uint32)
        self.requests = 0

    def add(self, lanes: Ints, offsets: Ints) -> tuple[int, int, int, int]:
        """Requests, passes, sectors, and the most atomics that any of these addresses has had."""
        first = self.requests
        self.requests, passes, sectors, busiest, done = _count(
            lanes, offsets, self.counts, self.room, self.visitors, first
        )
        if busiest > self.room:
            self._widen()
            rest = self.add(lanes[done:], offsets[done:])
            passes, sectors, busiest = passes + rest[1], sectors + rest[2], max(busiest, rest[3])
        return self.requests - first, passes, sectors, busiest

    def _widen(self) -> None:
        used = np.flatnonzero(self.counts)  # pages of zeros take no memory until they are written
        wide = np.zeros(self.counts.size, np.int64)
        wide[used] = self.counts[used]
        self.counts, self.room = wide, 2**62
