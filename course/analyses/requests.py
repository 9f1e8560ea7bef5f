"""The rules for what a warp's request costs, which reproduce an H100's counters.

The compiled loops take the sorted lanes of any number of warps and their byte offsets, and return
totals. `sectors`, `wavefronts` and `bank` put the same rules in a form for one request.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import ArrayLike, NDArray

from course.analyses.counters import SECTOR_BYTES

BANKS = 32
WORD_BYTES = 4

Ints = NDArray[np.int64]

_INT = types.int64
_INTS = types.Array(types.int64, 1, "C", readonly=True)


@njit(inline="always")
def _warp_end(lanes: Ints, start: int) -> int:
    """Where the warp that begins at `start` ends."""
    warp = lanes[start] >> 5
    if start + 32 <= lanes.size and lanes[start + 31] >> 5 == warp:
        return start + 32
    end = start + 1
    while end < lanes.size and lanes[end] >> 5 == warp:
        end += 1
    return end


@njit(inline="always")
def _at(values: Any, position: int) -> Any:
    # An unsigned index spares the test for a negative one, which lets loops vectorise.
    return values[np.uint64(position)]


@njit(inline="always")
def _bits(mask: int) -> int:
    bits = 0
    while mask:
        mask &= mask - 1
        bits += 1
    return bits


@njit(inline="always")
def _repeats(offsets: Ints, start: int, end: int, earlier: int, unit: int) -> bool:
    """Whether a request is the one from `earlier` to `start`, moved by whole `unit`s."""
    length = end - start
    if start - earlier != length:
        return False
    move = _at(offsets, start) - _at(offsets, earlier)
    differs = move & (unit - 1)
    for i in range(length):
        differs |= _at(offsets, start + i) - _at(offsets, earlier + i) - move
    return differs == 0


@njit(inline="always")
def _table(lanes: Ints) -> Ints:
    """Keys, owners and values of a hash table for one request: roomy if many will use it."""
    return np.zeros((3, 1024 if lanes.size > 256 else 64), np.int64)


@njit(inline="always")
def _slot(table: Ints, key: int, owner: int) -> Any:
    """The slot that holds `key` or is free for it. Slots of an earlier `owner` are free."""
    last = np.uint64(table.shape[1] - 1)
    slot = (np.uint64(key) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(54) & last
    # One test of a product, not two tests, so that the processor can predict it.
    while (table[1, slot] == owner) * (table[0, slot] ^ key):
        slot = (slot + np.uint64(1)) & last
    return slot


@njit((_INTS, _INTS, _INT), cache=True)
def count_sectors(lanes: Ints, offsets: Ints, size: int) -> tuple[int, int, int, int]:
    """Requests, sectors, distinct elements, and the fewest sectors that could hold them."""
    requests = sectors = elements = fewest = 0
    table = _table(lanes)
    earlier = start = touched = distinct = 0
    while start < lanes.size:
        end = _warp_end(lanes, start)
        requests += 1
        if not _repeats(offsets, start, end, earlier, SECTOR_BYTES):
            touched = distinct = 1
            falls = 0
            for i in range(start + 1, end):
                here, before = _at(offsets, i), _at(offsets, i - 1)
                falls |= here - before
                distinct += here != before
                touched += (here ^ before) >= SECTOR_BYTES
            if falls < 0:  # out of order, so equal addresses need not be neighbours
                touched = distinct = 0
                for i in range(start, end):
                    sector, byte = _at(offsets, i) >> 5, _at(offsets, i) & 31
                    slot = _slot(table, sector, requests)
                    fresh = np.int64(table[1, slot] != requests)
                    bytes_seen = table[2, slot] & (fresh - 1)
                    touched += fresh
                    distinct += ~bytes_seen >> byte & 1
                    table[0, slot], table[1, slot] = sector, requests
                    table[2, slot] = bytes_seen | 1 << byte
        sectors += touched
        elements += distinct
        fewest += (distinct * size + SECTOR_BYTES - 1) >> 5
        earlier, start = start, end
    return requests, sectors, elements, fewest


@njit((_INTS, _INTS, _INT), cache=True)
def count_wavefronts(lanes: Ints, offsets: Ints, size: int) -> tuple[int, int, int]:
    """Requests, wavefronts, and the wavefronts that they would take without conflicts."""
    # Half a warp of 8-byte elements sees 16 banks, each two words wide.
    wide = size > WORD_BYTES
    shift, last_bank = (3, BANKS // 2 - 1) if wide else (2, BANKS - 1)
    requests = wavefronts = groups = 0
    table = _table(lanes)
    earlier = start = warp_end = deepest = 0
    while start < lanes.size:
        if start == warp_end:
            warp_end = _warp_end(lanes, start)
            requests += 1
        end = warp_end
        if wide and not lanes[start] & 16:
            end = min(start + 16, warp_end)
            while lanes[end - 1] & 16:
                end -= 1
        groups += 1
        if not _repeats(offsets, start, end, earlier, 1 << shift):
            # With as many banks as words, there is no conflict. Equal neighbours count once.
            banks, words = 1 << (_at(offsets, start) >> shift & last_bank), 1
            for i in range(start + 1, end):
                word = _at(offsets, i) >> shift
                banks |= 1 << (word & last_bank)
                words += word != _at(offsets, i - 1) >> shift
            deepest = 1
            if words > _bits(banks):  # some bank was asked twice, though perhaps for one word
                for place in range(BANKS):
                    table[2, place] = 0
                for i in range(start, end):
                    word = _at(offsets, i) >> shift
                    slot, its_bank = _slot(table, word, groups), np.uint64(word & last_bank)
                    table[2, its_bank] += table[1, slot] != groups
                    deepest = max(deepest, table[2, its_bank])
                    table[0, slot], table[1, slot] = word, groups
        wavefronts += deepest
        earlier, start = start, end
    return requests, wavefronts, groups


@njit((_INTS, _INTS), cache=True)
def count_only_sectors(lanes: Ints, offsets: Ints) -> int:
    """Quicker where all the offsets lie close together, as a histogram's bins do."""
    spread = 0
    for i in range(offsets.size):
        spread |= _at(offsets, i) ^ offsets[0]
    if spread >= 64 * SECTOR_BYTES:
        return count_sectors(lanes, offsets, 1)[1]
    sectors = start = 0
    while start < lanes.size:
        end = _warp_end(lanes, start)
        touched = 0
        for i in range(start, end):
            touched |= 1 << (_at(offsets, i) >> 5 & 63)
        sectors += _bits(touched)
        start = end
    return sectors


@njit((_INTS, _INTS, types.int64[::1]), cache=True)
def count_collisions(lanes: Ints, offsets: Ints, history: Ints) -> tuple[int, int, int]:
    """Requests, passes, and the most atomics that any of these addresses has had.

    `history` has an entry for each word of the memory, and is brought up to date.
    """
    requests = passes = busiest = 0
    before = np.empty(32, np.int64)
    start = 0
    while start < lanes.size:
        end = _warp_end(lanes, start)
        requests += 1
        for i in range(start, end):
            before[np.uint64(i - start)] = _at(history, _at(offsets, i) >> 2)
        deepest = 0
        for i in range(start, end):
            word = np.uint64(_at(offsets, i) >> 2)
            count = history[word] + 1
            history[word] = count
            deepest = max(deepest, count - _at(before, i - start))
            busiest = max(busiest, count)
        passes += deepest
        start = end
    return requests, passes, busiest


@njit((_INTS, types.Array(types.bool_, 1, "C", readonly=True)), cache=True)
def count_divergent(lanes: Ints, taken: NDArray[np.bool_]) -> int:
    """The warps whose lanes do not all go the same way."""
    divergent = start = 0
    while start < lanes.size:
        end = _warp_end(lanes, start)
        takers = 0
        for i in range(start, end):
            takers += _at(taken, i)
        divergent += 0 < takers < end - start
        start = end
    return divergent


@njit((_INTS, types.int64[::1]), cache=True)
def fill_warp_masks(lanes: Ints, masks: Ints) -> int:
    """Set a bit for each lane in its warp's mask, and return the number of warps."""
    warps = start = 0
    while start < lanes.size:
        end = _warp_end(lanes, start)
        mask = 0xFFFFFFFF
        if end - start < 32:
            mask = 0
            for i in range(start, end):
                mask |= 1 << (_at(lanes, i) & 31)
        masks[lanes[start] >> 5] = mask
        warps += 1
        start = end
    return warps


@njit((_INTS, _INT, types.int64[::1]), cache=True)
def add_to_lanes(lanes: Ints, amount: int, totals: Ints) -> None:
    for lane in lanes:
        totals[np.uint64(lane)] += amount


@njit((_INTS, _INT), cache=True)
def summarise_lanes(totals: Ints, lanes_per_block: int) -> tuple[int, int, int]:
    """How many lanes' totals are not zero, the greatest, and the greatest sum over a block."""
    busy = by_lane = by_block = 0
    for first in range(0, totals.size, lanes_per_block):
        block = 0
        for lane in range(first, first + lanes_per_block):
            total = _at(totals, lane)
            busy += total != 0
            block += total
            by_lane = max(by_lane, total)
        by_block = max(by_block, block)
    return busy, by_lane, by_block


@njit((_INTS,), cache=True)
def count_lanes(masks: Ints) -> int:
    """The lanes in these warp masks."""
    lanes = 0
    for mask in masks:
        lanes += _bits(mask)
    return lanes


def parts(dtype: Any) -> tuple[int, int]:
    """How many accesses an element takes, and their size: a complex one takes two."""
    dtype = np.dtype(dtype)
    return (2, dtype.itemsize // 2) if dtype.kind == "c" else (1, dtype.itemsize)


def bank(offsets: Any) -> Any:
    """The shared-memory bank of a byte offset, or of each in an array."""
    return offsets // WORD_BYTES % BANKS


def _request(offsets: ArrayLike, lanes: Sequence[int] | Ints | None) -> tuple[Ints, Ints]:
    offsets = np.ascontiguousarray(offsets, np.int64)
    lanes = np.arange(offsets.size) if lanes is None else np.ascontiguousarray(lanes, np.int64)
    if lanes.shape != offsets.shape or np.any(np.diff(lanes) <= 0):
        raise ValueError("There must be one lane for each offset, in rising order.")
    return lanes, offsets


def sectors(offsets: ArrayLike, lanes: Sequence[int] | Ints | None = None) -> int:
    """The sectors that a request for these byte offsets touches. Lanes default to 0, 1, 2..."""
    return count_sectors(*_request(offsets, lanes), 1)[1]


def wavefronts(
    offsets: ArrayLike, itemsize: int = 4, lanes: Sequence[int] | Ints | None = None
) -> int:
    """The wavefronts that a shared request for these byte offsets takes."""
    return count_wavefronts(*_request(offsets, lanes), itemsize)[1]
