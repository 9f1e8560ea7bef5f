"""Races: two threads touch one element, at least one changes it, and nothing orders them."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import numpy as np

from course.analyses.hazards import shadow
from course.analyses.hazards.ordering import Order
from course.simulator.errors import KernelError
from course.simulator.events import Access, Batch, Launch, Site
from course.simulator.memory import Memory, capacity

KINDS = {"store": shadow.STORE, "load": shadow.LOAD, "atomic": shadow.ATOMIC}
NO_VALUES = np.empty(0, np.uint8)


class RaceDetector:
    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self.order = Order(launch)
        self._lane_bits = (launch.blocks * launch.lanes_per_block).bit_length()
        self._time_shift = self._lane_bits + len(launch.sites).bit_length()
        self._last_time = 2 ** (63 - self._time_shift) - 1
        self._by_root: dict[int, tuple[Any, Any]] | None = None
        self.watched: set[Site] = set()
        self._found: dict[Site, Any] = {}
        self._last_stores: dict[Site, tuple[int, Access]] = {}
        self._read_back: set[tuple[Site, Site]] = set()  # a store's site, and a load's

    def start_batch(self, batch: Batch) -> None:
        self._first_lane = batch.first_lane
        self.order.start_batch(batch)
        if self._by_root is None:
            self._by_root = self._plan(batch.memories)
        # Each batch has new shared memory, which takes over the last one's shadow.
        self._shadows = {batch.memories[root]: planned for root, planned in self._by_root.items()}

    def check(self, access: Access) -> list[tuple[int, Site, int]]:
        """New races: the place of a lane in `access`, and the other's site and lane in the grid."""
        if access.site not in self.watched or not (planned := self._shadows.get(access.memory)):
            return []
        site, order, shift = access.site, self.order, self._time_shift
        if (found := self._found.get(site)) is None:
            found = self._found[site] = np.full((len(self._launch.sites), 2), -1)
        if site.kind == "atomic" and order.hands_off:
            order.time += 1
        horizon = order.batch_barrier if access.memory.space == "shared" else order.grid_barrier
        values = np.ravel(access.values).view(np.uint8) if site.kind == "store" else NO_VALUES
        if order.time > self._last_time:
            raise KernelError("This launch has more barriers than the hazard checker can count.")
        has_news = shadow.check_and_record(
            *planned,
            KINDS[site.kind],
            order.time << shift | site.number << self._lane_bits,
            horizon << shift,
            site.result_used,
            self._first_lane,
            access.lanes,
            access.offsets,
            site.dtype.itemsize,
            values,
            access.memory.bytes,
            order.by_lane,
            order.by_block,
            order.fenced,
            found,
        )
        if site.kind == "store":
            self._last_stores[site] = self._first_lane, access
        if not has_news:
            return []
        races = []
        for number in np.flatnonzero(found[:, 1] >= 0):
            other, (place, other_lane) = self._launch.sites[number], map(int, found[number])
            is_harmless = self._reads_own_store(access, other) or self._stores_again(access, other)
            found[number] = -1 if is_harmless else (place, -1)
            if not is_harmless:
                races.append((place, other, other_lane))
        return races

    def _reads_own_store(self, access: Access, other: Site) -> bool:
        """Threads may all store one value and read it back. Unequal stores race with each other."""
        first_lane, store = self._last_stores.get(other, (None, access))
        if access.site.kind != "load" or first_lane != self._first_lane:
            return False
        places = np.searchsorted(store.lanes, access.lanes).clip(max=store.lanes.size - 1)
        is_own = (
            other.dtype == access.site.dtype
            and np.array_equal(store.lanes[places], access.lanes)
            and np.array_equal(store.offsets[places], access.offsets)
        )
        if is_own:
            self._read_back.add((other, access.site))
        return is_own

    def _stores_again(self, access: Access, other: Site) -> bool:
        """The same pattern in a later batch, whose stores meet the earlier one's loads."""
        return (access.site, other) in self._read_back and bool(
            np.all(access.memory.at_every_byte(access.site.dtype)[access.offsets] == access.values)
        )

    def _plan(self, memories: list[Memory]) -> dict[int, tuple[Any, Any]]:
        """Shadow only the memories, and the kinds of access to them, where a race is possible."""
        launch = self._launch
        if launch.blocks * launch.threads_per_block == 1:
            return {}
        sites: dict[Memory, list[Site]] = defaultdict(list)
        for site in launch.sites:
            for root in site.roots:
                sites[memories[root]].append(site)
        return {
            memories.index(memory): planned
            for memory, its_sites in sites.items()
            if memory.space != "local" and (planned := self._shadow(memory, its_sites))
        }

    def _can_matter(self, site: Site, neighbours: list[Site], memory: Memory) -> bool:
        if site.kind == "store" or (site.kind == "atomic" and self.order.hands_off):
            return True
        return any(
            other.kind != site.kind and (memory.space != "shared" or other.phases & site.phases)
            for other in neighbours
        )

    def _shadow(self, memory: Memory, sites: list[Site]) -> tuple[Any, Any] | None:
        sites = [site for site in sites if self._can_matter(site, sites, memory)]
        if not sites:
            return None
        self.watched.update(sites)
        kinds = {site.kind for site in sites}
        signals = "atomic" in kinds and self.order.hands_off
        columns, width = [], 0
        for needed in ("store" in kinds, 2 * ("load" in kinds), 2 * ("atomic" in kinds), signals):
            columns.append(width if needed else -1)
            width += needed
        cell_bytes = math.gcd(*(site.grain for site in sites), 16)
        cells = -(-memory.bytes.size // cell_bytes)
        if cells * width * 8 > capacity():
            raise KernelError(
                f"`{sites[0].array}` is too large to check for races in this machine's memory.",
                sites[0].line,
                "Use less data on the simulator.",
            )
        bits = self._lane_bits, self._time_shift - self._lane_bits
        layout = [*columns, cell_bytes.bit_length() - 1, *bits, self._launch.lanes_per_block]
        return np.zeros((cells, width), np.int64), np.array(layout)
