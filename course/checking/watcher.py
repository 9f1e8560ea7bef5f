"""An observer that notes who wrote what, and where the kernels' data came from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.errors import CourseError
from course.simulator.arrays import DeviceNDArray
from course.simulator.capture import Function
from course.simulator.errors import KernelError
from course.simulator.events import Access, Batch, Launch, Line, Observer, Transfer
from course.simulator.memory import Memory

LARGEST_ARRAY = 32 << 20
MOST_CALLS = 5000  # launches and copies, whose overhead the work limit hardly counts
MOST_VALUES = 1 << 20  # kept from the host's arrays; far more than any case holds
_LANE_BITS = 40


@dataclass
class Busiest:
    """A launch's accesses to global memory, and those of the thread that made most."""

    launch_accesses: int = 0
    accesses: int = 0
    writes: int = 0
    elements_read: int = 0  # by the whole launch: the most different ones in any one array


class Watcher(Observer):
    def __init__(self, given: list[Memory]) -> None:
        self._given = {id(memory): memory.bytes.copy() for memory in given}
        self.kernels: dict[int, Function] = {}
        self.busiest: list[Busiest] = []  # one for each launch
        self.bytes_to_host = 0
        self.bytes_to_host_before_last_launch = 0
        self.read_given = False
        self.wrote = False
        self._calls = 0
        # Values that kernels loaded from arrays that the host filled, the case's own aside.
        self.from_host: list[NDArray[Any]] = []
        self._values_kept = 0
        # By memory: for each byte, its last writer as `place << _LANE_BITS | lane`, or 0.
        self._writers: dict[int, tuple[Memory, NDArray[np.int64]]] = {}
        self._places: list[tuple[Launch, Line]] = []
        self._place_of_site: dict[int, int] = {}
        self._changed: set[int] = set()
        # By memory: what kernels left in it. Bytes that they didn't write are as the case gave
        # them, or zero.
        self.products: dict[int, bytes] = {}
        # Products that a copy may have moved, after which they look like the host's data.
        self.copied_on_device: set[bytes] = set()
        # By memory, in this launch: whether it holds a product that went by way of the host.
        self._came_back: dict[int, bool] = {}
        self._counts = np.zeros((2, 0), np.int64)
        # By memory, in this launch: the offsets at which it was read.
        self._read: dict[int, NDArray[np.bool_]] = {}

    def transferred(self, transfer: Transfer) -> None:
        self._count_call()
        if transfer.direction == "to host":
            self.bytes_to_host += transfer.nbytes
        elif transfer.direction == "on device" and self._values_kept < MOST_VALUES:
            self.copied_on_device.update(self.products.values())

    def launch_started(self, launch: Launch) -> None:
        self._count_call()
        self._launch = launch
        self._place_of_site = {}
        self._came_back = {}
        self.kernels[id(launch.kernel)] = launch.kernel
        self.busiest.append(Busiest())
        self.bytes_to_host_before_last_launch = self.bytes_to_host

    def batch_started(self, batch: Batch) -> None:
        self._end_batch()
        self._first_lane = batch.first_lane
        self._counts = np.zeros((2, batch.blocks * self._launch.lanes_per_block), np.int64)

    def accessed(self, access: Access) -> None:
        memory, site = access.memory, access.site
        if memory.space not in ("global", "constant"):
            return
        key = id(memory)
        if memory.space == "global":
            self._counts[0][access.lanes] += 1
            if site.kind == "load":
                if key not in self._read:
                    self._read[key] = np.zeros(memory.bytes.size, bool)
                self._read[key][access.offsets] = True
        if key in self._given:
            self.read_given |= site.kind != "store"
        elif site.kind == "load" and self._values_kept < MOST_VALUES:
            self._keep_values_from_host(access)
        if site.kind != "load":
            self._counts[1][access.lanes] += 1
            self._note_writers(access)

    def launch_ended(self, launch: Launch, error: KernelError | None) -> None:
        self._end_batch()
        read = [int(np.count_nonzero(offsets)) for offsets in self._read.values()]
        self.busiest[-1].elements_read = max(read, default=0)
        self._read = {}
        for key in self._changed:
            memory, writers = self._writers[key]
            before = self._given.get(key, np.uint8(0))
            self.products[key] = np.where(writers, memory.bytes, before).tobytes()
        self._changed.clear()

    def written(self, array: DeviceNDArray) -> NDArray[np.bool_]:
        """Which of the array's elements some thread wrote."""
        return self._writers_of(array) != 0

    def writer(self, array: DeviceNDArray, index: tuple[int, ...]) -> tuple[str, Line] | None:
        """The thread, in words, and the line that last wrote an element."""
        place, lane = divmod(int(self._writers_of(array)[index]), 1 << _LANE_BITS)
        if not place:
            return None
        launch, line = self._places[place - 1]
        return launch.describe_thread(lane), line

    def blocks_overlap(self, array: DeviceNDArray) -> bool:
        """Whether just one block's worth of the array is written, and last by a later block."""
        writers = self._writers_of(array)
        place, lane = divmod(int(writers.max()), 1 << _LANE_BITS)
        launch, _ = self._places[place - 1]
        few = np.count_nonzero(writers) == launch.threads_per_block
        return bool(few) and lane >= launch.lanes_per_block

    def _count_call(self) -> None:
        self._calls += 1
        if self._calls > MOST_CALLS:
            raise CourseError(
                f"Your function was stopped after {MOST_CALLS:,} launches and copies. "
                "Look for a loop that never ends, or one that launches for each element."
            )

    def _writers_of(self, array: DeviceNDArray) -> NDArray[np.int64]:
        data = array.data
        if id(array.memory) not in self._writers:
            return np.zeros(data.shape, np.int64)
        offsets = array.offset + np.tensordot(data.strides, np.indices(data.shape), 1)
        return self._writers[id(array.memory)][1][offsets]

    def _note_writers(self, access: Access) -> None:
        memory, site = access.memory, access.site
        if id(memory) not in self._writers:
            if memory.bytes.size > LARGEST_ARRAY:
                raise CourseError(
                    f"`{site.array}` takes {memory.bytes.size >> 20} MB, far more than this input "
                    f"needs. The check allows {LARGEST_ARRAY >> 20} MB an array."
                )
            self._writers[id(memory)] = memory, np.zeros(memory.bytes.size, np.int64)
        if site.number not in self._place_of_site:
            self._places.append((self._launch, site.line))
            self._place_of_site[site.number] = len(self._places)
        stamps = (self._place_of_site[site.number] << _LANE_BITS) + self._first_lane + access.lanes
        self._writers[id(memory)][1][_bytes_at(access.offsets, site.dtype)] = stamps[:, None]
        self._changed.add(id(memory))
        self.wrote = True

    def _keep_values_from_host(self, access: Access) -> None:
        memory, offsets = access.memory, access.offsets
        if id(memory) not in self._came_back:
            self._came_back[id(memory)] = memory.bytes.tobytes() in self.products.values()
        if self._came_back[id(memory)]:
            return
        if id(memory) in self._writers:
            offsets = offsets[self._writers[id(memory)][1][offsets] == 0]
        if memory.defined is not None:
            offsets = offsets[memory.defined[offsets]]
        if offsets.size:
            places = _bytes_at(np.unique(offsets), access.site.dtype)
            self.from_host.append(memory.bytes[places].view(access.site.dtype).ravel())
            self._values_kept += len(places)

    def _end_batch(self) -> None:
        accesses, writes = self._counts
        if accesses.size:
            busiest, lane = self.busiest[-1], accesses.argmax()
            busiest.launch_accesses += int(accesses.sum())
            if accesses[lane] > busiest.accesses:
                busiest.accesses, busiest.writes = int(accesses[lane]), int(writes[lane])
        self._counts = self._counts[:, :0]


class Blinder(Observer):
    """Zeroes whatever the host supplied, just before a kernel loads it."""

    def __init__(self) -> None:
        self._written: dict[int, tuple[Memory, NDArray[np.bool_]]] = {}

    def accessed(self, access: Access) -> None:
        memory = access.memory
        if memory.space != "global":
            return
        if id(memory) not in self._written:
            self._written[id(memory)] = memory, np.zeros(memory.bytes.size, bool)
        written = self._written[id(memory)][1]
        places = _bytes_at(access.offsets, access.site.dtype)
        if access.site.kind == "load":
            memory.bytes[places[~written[places]]] = 0
        else:
            written[places] = True


def _bytes_at(offsets: NDArray[np.int64], dtype: np.dtype[Any]) -> NDArray[np.int64]:
    return offsets[:, None] + np.arange(dtype.itemsize)
