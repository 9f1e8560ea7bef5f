"""The state of a batch of blocks, as instructions see it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from course.simulator import limits
from course.simulator.events import WARP, Batch, Dim3, Launch, Line, Sync
from course.simulator.runtime import access
from course.simulator.runtime.lanes import Lanes, take
from course.simulator.runtime.progress import Work


class Printer:
    """A launch's `print` output, up to a limit."""

    def __init__(self) -> None:
        self._room = limits.MAX_PRINTED_LINES

    def print(self, lines: Iterable[str]) -> None:
        if self._room < 0:
            return
        shown = [line for line, _ in zip(lines, range(self._room + 1), strict=False)]
        self._room -= len(shown)
        if self._room < 0:
            shown[-1] = f"[output after the first {limits.MAX_PRINTED_LINES:,} lines is dropped]"
        print("\n".join(shown))


@lru_cache(maxsize=16)
def lane_table(block: Dim3, blocks: int) -> dict[Any, Any]:
    """What depends only on the shape of a batch, with an entry for each lane, padding included."""
    threads = block[0] * block[1] * block[2]
    padded = -(-threads // WARP) * WARP
    block_of, thread = np.divmod(np.arange(blocks * padded), padded)
    rest, x = np.divmod(thread, block[0])
    z, y = np.divmod(rest, block[1])
    table: dict[Any, Any] = {
        ("threadIdx", axis): values.astype(np.int32) if block[axis] > 1 else np.int32(0)
        for axis, values in enumerate((x, y, z))
    }
    # NumPy adds arrays of one type several times as fast as those of two.
    table |= {("wide threadIdx", axis): np.int64(table["threadIdx", axis]) for axis in range(3)}
    table["laneid", 0] = (thread % WARP).astype(np.int32)
    table["block"] = block_of if blocks > 1 else np.int64(0)
    table["threads"] = np.flatnonzero(thread < threads)
    return table


class Machine:
    load = access.load  # a method, so that recording a tight loop can replace it

    def __init__(
        self,
        launch: Launch,
        batch: Batch,
        listeners: dict[str, list[Any]],
        work: Work,
        printer: Printer,
    ) -> None:
        self.launch, self.batch, self.memories = launch, batch, batch.memories
        self.paired: Any = None  # pairing.Results, once shuffles or votes have met across a branch
        self.listeners, self.work, self.printer = listeners, work, printer
        self.width = batch.blocks * launch.lanes_per_block
        self.everyone = self.lanes = Lanes(batch.lanes)
        self._table = dict(lane_table(launch.block, batch.blocks))

    def index(self, register: str, axis: int) -> Any:
        """A built-in such as threadIdx.x, for the active lanes."""
        return self._active(self._for_all(register, axis))

    def own_offset(self, root: int) -> Any:
        """Where each active lane's copy of a shared or local array starts."""
        memory = self.memories[root]
        owner = self.lanes.ids if memory.space == "local" else self._active(self._table["block"])
        return owner * memory.pitch

    def describe_thread(self, place: int) -> str:
        return self.launch.describe_thread(self.batch.first_lane + int(self.lanes.ids[place]))

    def announce_sync(self, kind: Any, line: Line, lanes: Lanes, **details: Any) -> None:
        for listener in self.listeners["synchronised"]:
            listener(Sync(kind, line, lanes.ids, **details))

    def _active(self, values: Any) -> Any:
        return values if self.lanes.size == self.width else take(values, self.lanes.ids)

    def _for_all(self, register: str, axis: int) -> Any:
        if (register, axis) not in self._table:
            self._table[register, axis] = self._work_out(register, axis)
        return self._table[register, axis]

    def _work_out(self, register: str, axis: int) -> Any:
        launch, batch = self.launch, self.batch
        grid, block = launch.grid, launch.block
        match register:
            case "blockDim":
                return np.int32(block[axis])
            case "gridDim":
                return np.int32(grid[axis])
            case "gridsize":
                return np.int64(grid[axis] * block[axis])
        stride = (1, grid[0], grid[0] * grid[1])[axis]
        first, last = batch.first_block // stride, (batch.first_block + batch.blocks - 1) // stride
        position: Any = np.int64(first % grid[axis])
        if first != last and grid[axis] > 1:
            numbers = np.arange(batch.first_block, batch.first_block + batch.blocks)
            position = numbers // stride % grid[axis]
        if register == "blockIdx":
            return self._per_lane(np.int32(position))
        places = self._per_lane(position * block[axis])
        places += self._table["wide threadIdx", axis]
        return places

    def _per_lane(self, per_block: Any) -> Any:
        return per_block.repeat(self.launch.lanes_per_block) if per_block.ndim else per_block
