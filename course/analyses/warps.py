"""Compiled loops over the sorted lanes of a batch, a warp at a time."""

from typing import Any

import numpy as np
from numba import njit, types
from numpy.typing import NDArray

Ints = NDArray[np.int64]

INT = types.int64
INTS = types.Array(types.int64, 1, "C", readonly=True)


@njit(forceinline=True)
def warp_end(lanes: Ints, start: int) -> int:
    """Where the warp that begins at `start` ends."""
    warp = lanes[start] >> 5
    if start + 32 <= lanes.size and lanes[start + 31] >> 5 == warp:
        return start + 32
    end = start + 1
    while end < lanes.size and lanes[end] >> 5 == warp:
        end += 1
    return end


@njit(forceinline=True)
def at(values: Any, position: int) -> Any:
    # An unsigned index spares the test for a negative one, which lets loops vectorise.
    return values[np.uint64(position)]


@njit(forceinline=True)
def bits(mask: int) -> int:
    bits = 0
    while mask:
        mask &= mask - 1
        bits += 1
    return bits


@njit((INTS, types.Array(types.bool_, 1, "C", readonly=True)), cache=True)
def count_divergent(lanes: Ints, taken: NDArray[np.bool_]) -> int:
    """The warps whose lanes do not all go the same way."""
    divergent = start = 0
    while start < lanes.size:
        end = warp_end(lanes, start)
        takers = 0
        for i in range(start, end):
            takers += at(taken, i)
        divergent += 0 < takers < end - start
        start = end
    return divergent


@njit((INTS, types.int64[::1]), cache=True)
def fill_warp_masks(lanes: Ints, masks: Ints) -> int:
    """Set a bit for each lane in its warp's mask, and return the number of warps."""
    warps = start = 0
    while start < lanes.size:
        end = warp_end(lanes, start)
        mask = 0xFFFFFFFF
        if end - start < 32:
            mask = 0
            for i in range(start, end):
                mask |= 1 << (at(lanes, i) & 31)
        masks[lanes[start] >> 5] = mask
        warps += 1
        start = end
    return warps


@njit((INTS, INT, types.int64[::1]), cache=True)
def add_to_lanes(lanes: Ints, amount: int, totals: Ints) -> None:
    for lane in lanes:
        totals[np.uint64(lane)] += amount


@njit((INTS, INT), cache=True)
def summarise_lanes(totals: Ints, lanes_per_block: int) -> tuple[int, int, int]:
    """How many lanes' totals are not zero, the greatest, and the greatest sum over a block."""
    busy = by_lane = by_block = 0
    for first in range(0, totals.size, lanes_per_block):
        block = 0
        for lane in range(first, first + lanes_per_block):
            total = at(totals, lane)
            busy += total != 0
            block += total
            by_lane = max(by_lane, total)
        by_block = max(by_block, block)
    return busy, by_lane, by_block


@njit((INTS,), cache=True)
def count_lanes(masks: Ints) -> int:
    """The lanes in these warp masks."""
    lanes = 0
    for mask in masks:
        lanes += bits(mask)
    return lanes
