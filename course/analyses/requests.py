"""The rules for what a warp's request costs, which reproduce an H100's counters.

The compiled loops take the sorted lanes of any number of warps and their byte offsets, and return
totals. `sectors`, `wavefronts` and `bank` put the same rules in a form for one request.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from course.analyses.counters import SECTOR_BYTES
from course.analyses.warps import INT, INTS, Ints, at, bits, warp_end

BANKS = 32
WORD_BYTES = 4
_KEY_BITS = 36
_SCRAMBLE = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, for hashing


@njit(forceinline=True)
def _repeats(offsets: Ints, start: int, end: int, earlier: int, unit: int) -> bool:
    """Whether a request is the one from `earlier` to `start`, moved by whole `unit`s."""
    length = end - start
    if start - earlier != length:
        return False
    move = at(offsets, start) - at(offsets, earlier)
    differs = move & (unit - 1)
    for i in range(length):
        differs |= at(offsets, start + i) - at(offsets, earlier + i) - move
    return differs == 0


@njit(forceinline=True)
def _table(lanes: Ints) -> Ints:
    """A hash table for one set of keys at a time: roomy if many requests will use it.

    An entry is a key with its set's number above it, so a new set needs no clearing.
    """
    return np.zeros(2048 if lanes.size > 256 else 64, np.int64)


@njit(forceinline=True)
def _spread(offsets: Ints, start: int, end: int) -> int:
    """The bits in which these offsets differ."""
    spread = 0
    for i in range(start, end):
        spread |= at(offsets, i) ^ at(offsets, start)
    return spread


@njit(forceinline=True)
def _insert(table: Ints, number: int, key: int, close: bool) -> bool:
    """Whether `key` is new to set `number`. Keys that are `close` cannot collide."""
    owner, last = number << _KEY_BITS, np.uint64(table.size - 1)
    entry = owner | key
    if close:
        slot = np.uint64(key) & last
    else:
        slot = np.uint64(key) * np.uint64(_SCRAMBLE) >> np.uint64(53) & last
        while table[slot] >= owner and table[slot] != entry:
            slot = (slot + np.uint64(1)) & last
    new = table[slot] != entry
    table[slot] = entry
    return new


@njit(forceinline=True)
def _distinct(table: Ints, number: int, offsets: Ints, start: int, end: int, shift: int) -> int:
    """How many values of `offset >> shift` there are from `start` to `end`."""
    spread, found = _spread(offsets, start, end) >> shift, 0
    if spread < 64:
        for i in range(start, end):
            found |= 1 << (at(offsets, i) >> shift & 63)
        return bits(found)
    for i in range(start, end):
        found += _insert(table, number, at(offsets, i) >> shift, spread < table.size)
    return found


@njit((INTS, INTS, INT), cache=True)
def count_sectors(lanes: Ints, offsets: Ints, size: int) -> tuple[int, int, int, int]:
    """Requests, sectors, distinct elements, and the fewest sectors that could hold them."""
    requests = sectors = elements = fewest = 0
    table = _table(lanes)
    shift = bits((size & -size) - 1)  # elements stay distinct without these low bits
    earlier = start = touched = distinct = 0
    while start < lanes.size:
        end = warp_end(lanes, start)
        requests += 1
        if not _repeats(offsets, start, end, earlier, SECTOR_BYTES):
            touched = distinct = 1
            falls = 0
            for i in range(start + 1, end):
                here, before = at(offsets, i), at(offsets, i - 1)
                falls |= here - before
                distinct += here != before
                touched += (here ^ before) >= SECTOR_BYTES
            if falls < 0:  # out of order, so equal addresses need not be neighbours
                touched = _distinct(table, 2 * requests, offsets, start, end, 5)
                if touched < distinct:
                    distinct = _distinct(table, 2 * requests + 1, offsets, start, end, shift)
        sectors += touched
        elements += distinct
        fewest += (distinct * size + SECTOR_BYTES - 1) >> 5
        earlier, start = start, end
    return requests, sectors, elements, fewest


@njit((INTS, INTS, INT), cache=True)
def count_wavefronts(lanes: Ints, offsets: Ints, size: int) -> tuple[int, int, int]:
    """Requests, wavefronts, and the wavefronts that they would take without conflicts."""
    # Half a warp of 8-byte elements sees 16 banks, each two words wide.
    wide = size > WORD_BYTES
    shift, last_bank = (3, BANKS // 2 - 1) if wide else (2, BANKS - 1)
    requests = wavefronts = groups = 0
    table, depths = _table(lanes), np.empty(BANKS, np.int64)
    earlier = start = request_end = deepest = 0
    while start < lanes.size:
        if start == request_end:
            request_end = warp_end(lanes, start)
            requests += 1
        end = request_end
        if wide and not lanes[start] & 16:
            end = min(start + 16, request_end)
            while lanes[end - 1] & 16:
                end -= 1
        groups += 1
        if not _repeats(offsets, start, end, earlier, 1 << shift):
            # With as many banks as words, there is no conflict. Equal neighbours count once.
            banks, words = 1 << (at(offsets, start) >> shift & last_bank), 1
            for i in range(start + 1, end):
                word = at(offsets, i) >> shift
                banks |= 1 << (word & last_bank)
                words += word != at(offsets, i - 1) >> shift
            deepest = 1
            if words > bits(banks):  # some bank was asked twice, though perhaps for one word
                close = _spread(offsets, start, end) >> shift < table.size
                for place in range(BANKS):
                    depths[place] = 0
                for i in range(start, end):
                    word = at(offsets, i) >> shift
                    its_bank = np.uint64(word & last_bank)
                    depths[its_bank] += _insert(table, groups, word, close)
                    deepest = max(deepest, depths[its_bank])
        wavefronts += deepest
        earlier, start = start, end
    return requests, wavefronts, groups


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
