"""The race rule, applied to a shadow of memory that remembers who last touched each cell.

A record packs an access's time, site and lane in the grid, from the high bits down, so a
smaller record is an earlier one and zero is none. A cell keeps its last store, and of its loads
and of its atomics two each: the last, and the earlier one that is least ordered before it.
"""

from typing import Any

import numpy as np
from numba import njit

from course.analyses.hazards.ordering import (
    ACQUIRED,
    BARRIER,
    BLOCK,
    COMPANY,
    DEVICE,
    FIRST_SIGNAL,
    LAST_SIGNAL,
    NEARBY,
    PART_SYNC,
    SYNCWARP,
)

STORE, LOAD, ATOMIC, SIGNAL = range(4)  # also the places of their columns in a layout
CELL_SHIFT, LANE_BITS, SITE_BITS, LANES_PER_BLOCK = range(4, 8)  # the rest of a layout
ORDERED, SAME_WARP, SAME_BLOCK, OTHER_BLOCK = range(4)


@njit(cache=True, inline="always")
def _distance(other: int, then: int, lane: int, by_lane: Any) -> int:
    """How far from `lane` is `other`, unless a barrier has joined them since time `then`?"""
    if other == lane:
        return ORDERED
    mine, theirs = np.uint64(lane), np.uint64(other)
    if other < 0 or by_lane[BLOCK, theirs] != by_lane[BLOCK, mine]:
        return OTHER_BLOCK
    if by_lane[BARRIER, mine] > then:
        return ORDERED
    if other >> 5 != lane >> 5:
        return SAME_BLOCK
    return ORDERED if min(by_lane[SYNCWARP, mine], by_lane[SYNCWARP, theirs]) > then else SAME_WARP


@njit(cache=True)
def _met_in_part(other: int, then: int, lane: int, by_lane: Any) -> bool:
    """Have syncwarps of parts of their warp joined the two lanes since time `then`?"""
    if max(by_lane[SYNCWARP, other], by_lane[PART_SYNC, other]) <= then:
        return False
    is_company = by_lane[COMPANY, lane] >> (other & 31) & 1
    return bool(by_lane[SYNCWARP, lane] > then or (is_company and by_lane[PART_SYNC, lane] > then))


@njit(cache=True)
def _was_published(
    other: int, then: int, reach: int, heard: int, layout: Any, by_block: Any, fenced: Any
) -> bool:
    """Did a fence and then an atomic follow the access, and had we heard of that atomic?"""
    if fenced.size == 0:
        return False
    block = other // layout[LANES_PER_BLOCK]
    return bool(
        max(fenced[reach, other], by_block[reach, block]) > then
        and by_block[LAST_SIGNAL, block] > then
        and heard >= max(by_block[FIRST_SIGNAL, block], then << layout[LANE_BITS])
    )


@njit(cache=True)
def _stores_same_value(
    place: int, other: int, lanes: Any, offsets: Any, values: Any, memory: Any, size: int
) -> bool:
    step = size if values.size > size else 0
    start, source = offsets[place], memory
    # A store by another lane of this very access hasn't reached memory yet.
    earlier = place - 1 if lanes[place - 1] == other else np.searchsorted(lanes, other)
    if 0 <= earlier < place and lanes[earlier] == other and offsets[earlier] == start:
        start, source = earlier * step, values
    for byte in range(size):  # noqa: SIM110 (Numba has no generator expressions)
        if values[place * step + byte] != source[start + byte]:
            return False
    return True


@njit(cache=True)
def _record_while_alone(
    shadow: Any, layout: Any, kind: int, stamp: int, horizon: int, lanes: Any, offsets: Any
) -> int:
    """The usual case, in which no other thread has touched the cell. Counts the lanes done."""
    shift, lane_mask, mine = layout[CELL_SHIFT], (1 << layout[LANE_BITS]) - 1, layout[kind]
    width, cells = shadow.shape[1], shadow.reshape(-1)
    for place in range(lanes.size):
        record, row = stamp + lanes[place], np.uint64((offsets[place] >> shift) * width)
        for column in range(width):
            other = cells[row + np.uint64(column)]
            if other >= horizon and (other ^ record) & lane_mask:
                return place
        cells[row + np.uint64(mine)] = record
    return lanes.size


@njit(
    "b1(i8[:, ::1], i8[::1], i8, i8, i8, b1, i8, i8[::1], i8[::1], i8, u1[::1], u1[::1],"
    " i8[:, ::1], i8[:, ::1], i8[:, ::1], i8[:, ::1])",
    cache=True,
)
def check_and_record(
    shadow: Any,
    layout: Any,
    kind: int,
    stamp: int,
    horizon: int,
    acquires: bool,
    first_lane: int,
    lanes: Any,
    offsets: Any,
    size: int,
    values: Any,
    memory: Any,
    by_lane: Any,
    by_block: Any,
    fenced: Any,
    found: Any,
) -> bool:
    """Note an access, and for each site that it races with, the first (place, lane) in `found`.

    Records below `horizon` are known to be ordered. Returns whether `found` has news.
    """
    shift, lane_bits = layout[CELL_SHIFT], layout[LANE_BITS]
    time_shift, lane_mask = lane_bits + layout[SITE_BITS], (1 << lane_bits) - 1
    mine, signal, cells = layout[kind], layout[SIGNAL], size >> shift
    has_news, done = False, 0
    if cells == 1 and signal < 0:
        done = _record_while_alone(
            shadow, layout, kind, stamp + first_lane, horizon, lanes, offsets
        )
    for place in range(done, lanes.size):
        lane = lanes[place]
        first_cell = offsets[place] >> shift
        if kind == ATOMIC and signal >= 0:
            now = stamp >> time_shift
            moment = now << lane_bits | first_lane + lane
            if acquires:
                by_lane[ACQUIRED, lane] = max(by_lane[ACQUIRED, lane], shadow[first_cell, signal])
            shadow[first_cell, signal] = moment
            block = (first_lane + lane) // layout[LANES_PER_BLOCK]
            if fenced.size and by_block[NEARBY, block]:
                by_block[FIRST_SIGNAL, block] = by_block[FIRST_SIGNAL, block] or moment
                by_block[LAST_SIGNAL, block] = now
        for signed_cell in range(first_cell, first_cell + cells):
            cell = np.uint64(signed_cell)
            for column in range(shadow.shape[1] - (signal >= 0)):
                record = shadow[cell, np.uint64(column)]
                is_own_kind = kind != STORE and mine <= column <= mine + 1
                if record < horizon or is_own_kind:
                    continue
                other, then = record & lane_mask, record >> time_shift
                distance = _distance(other - first_lane, then, lane, by_lane)
                site = (record >> lane_bits) & ((1 << layout[SITE_BITS]) - 1)
                if distance == ORDERED or found[site, 0] >= 0:
                    continue
                if distance == SAME_WARP and _met_in_part(other - first_lane, then, lane, by_lane):
                    continue
                heard, reach = (
                    by_lane[ACQUIRED, lane],
                    DEVICE if distance == OTHER_BLOCK else NEARBY,
                )
                if 0 <= layout[ATOMIC] <= column:
                    is_harmless = heard >= then << lane_bits | other
                else:
                    is_harmless = _was_published(
                        other, then, reach, heard, layout, by_block, fenced
                    )
                if not is_harmless and kind == STORE and column == mine:
                    is_harmless = _stores_same_value(
                        place, other - first_lane, lanes, offsets, values, memory, size
                    )
                if not is_harmless:
                    found[site, 0], found[site, 1], has_news = place, other, True
            column_ = np.uint64(mine)
            last = shadow[cell, column_]
            shadow[cell, column_] = stamp | first_lane + lane
            if kind != STORE and last >= horizon:
                kept = shadow[cell, np.uint64(mine + 1)]
                far = _distance((last & lane_mask) - first_lane, last >> time_shift, lane, by_lane)
                if far != ORDERED and (
                    kept < horizon
                    or far
                    >= _distance((kept & lane_mask) - first_lane, kept >> time_shift, lane, by_lane)
                ):
                    shadow[cell, np.uint64(mine + 1)] = last
    return has_news
