"""Where lanes wait for each other: barriers, and warp operations with a mask."""

from __future__ import annotations

from typing import Any

import numpy as np

from course.simulator.compiler.ir import Exit
from course.simulator.events import WARP, Ints, Mask
from course.simulator.runtime.collectives import FULL_MASK, ballot, lane_bits
from course.simulator.runtime.lanes import Lanes
from course.simulator.runtime.machine import Machine

EVENT_KINDS = {"vote": "exchange", "shuffle": "exchange"}


class Gates:
    """Knows which threads are still running, and so whom a gate must wait for."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._running = machine.everyone.size
        self._alive: Mask | None = None
        self._skipped: Mask | None = None  # ended, but not excused from a barrier

    def leave(self, lanes: Lanes, skipping: Any) -> None:
        """`skipping` marks the lanes that did not simply return before the gates ahead."""
        self._running -= lanes.size
        self._alive_lanes()[lanes.ids] = False
        if np.any(skipping):
            if self._skipped is None:
                self._skipped = np.zeros(self._machine.width, np.bool_)
            self._skipped[lanes.ids] = skipping

    def complete(self, gate: Exit, lanes: Lanes, masks: Any) -> Mask | bool:
        """Which of the lanes at a gate have nobody left to wait for."""
        if lanes.size == self._running or gate.kind == "grid":
            return lanes.size == self._running
        alive = self._alive_lanes()
        if gate.kind == "block":
            per_block = self._machine.launch.lanes_per_block
            arrived = np.diff(np.searchsorted(lanes.ids, np.arange(0, alive.size + 1, per_block)))
            return (arrived == alive.reshape(-1, per_block).sum(axis=1)).repeat(arrived)  # type: ignore[no-any-return]
        in_warp = np.packbits(alive, bitorder="little").view(np.uint32)[lanes.ids // WARP]
        return in_warp & masks & ~ballot(lanes) == 0  # type: ignore[no-any-return]

    def announce(self, gate: Exit, lanes: Lanes, masks: Any, forced: bool = False) -> None:
        """Tell observers that `lanes` go through, and who should have come with them."""
        details = {} if gate.kind in ("block", "grid") else {"masks": masks}
        missed = self._alive_lanes() if forced else None
        # A syncwarp or vote is well defined without threads that have ended.
        if self._skipped is not None and gate.kind not in ("warp", "vote"):
            missed = self._skipped if missed is None else missed | self._skipped
        if missed is not None:
            details["absent"] = self._expected(gate, lanes, masks, missed)
        self._machine.announce_sync(
            EVENT_KINDS.get(gate.kind, gate.kind), gate.line, lanes, **details
        )

    def _expected(self, gate: Exit, lanes: Lanes, masks: Any, candidates: Mask) -> Ints:
        width, per_block = self._machine.width, self._machine.launch.lanes_per_block
        others = Lanes(np.setdiff1d(np.flatnonzero(candidates), lanes.ids, assume_unique=True))
        if gate.kind in ("block", "grid"):
            size = per_block if gate.kind == "block" else width
            return others.ids[np.isin(others.ids // size, lanes.ids // size)]
        named = np.zeros(width // WARP, np.uint32)
        np.bitwise_or.at(named, lanes.ids // WARP, FULL_MASK & masks)
        return others.ids[named[others.ids // WARP] & lane_bits(others) != 0]

    def _alive_lanes(self) -> Mask:
        if self._alive is None:
            self._alive = np.zeros(self._machine.width, np.bool_)
            self._alive[self._machine.everyone.ids] = True
        return self._alive
