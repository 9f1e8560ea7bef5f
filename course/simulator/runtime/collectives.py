"""Shuffles and votes among the lanes of a warp, and votes among the threads of a block."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from course.simulator.events import WARP
from course.simulator.memory import GARBAGE
from course.simulator.runtime.access import per_lane
from course.simulator.runtime.lanes import Lanes
from course.simulator.runtime.loops import gather

if TYPE_CHECKING:
    from course.simulator.runtime.machine import Machine

FULL_MASK = np.uint32(0xFFFFFFFF)

# The lane that each shuffle reads. One outside the warp means the reader's own.
SOURCES: dict[str, Callable[[Any, Any], Any]] = {
    "sync": lambda lane, given: given,
    "up": lambda lane, delta: lane - delta,
    "down": lambda lane, delta: lane + delta,
    "xor": lambda lane, bits: lane ^ bits,
}

# From the masks of the lanes that voted yes, and of all that voted.
VOTES: dict[str, Callable[[Any, Any], Any]] = {
    "ballot": lambda yes, voters: yes.view(np.int32),
    "any": lambda yes, voters: yes != 0,
    "all": lambda yes, voters: yes == voters,
    "eq": lambda yes, voters: (yes == 0) | (yes == voters),
}


def shuffle(machine: Machine, source: Any, mask: Any, values: Any, operand: Any) -> Any:
    lanes = machine.lanes
    own = lanes.ids & (WARP - 1)
    wanted = source(own, operand & (WARP - 1))
    wanted = np.where((wanted >= 0) & (wanted < WARP), wanted, own)
    values = per_lane(values, lanes.size)
    # What a lane reads from one that isn't taking part is undefined.
    garbage = np.full(values.itemsize, GARBAGE, np.uint8).view(values.dtype)[0]
    if lanes.size < machine.width:
        values, given = np.full(machine.width, garbage), values
        values[lanes.ids] = given
    result = gather(values, lanes.ids - own + wanted)
    if mask.ndim or mask != FULL_MASK:
        result[mask >> wanted & 1 == 0] = garbage
    return result


def lane_bits(lanes: Lanes) -> Any:
    return np.uint32(1) << (lanes.ids & (WARP - 1)).astype(np.uint32)


def _spread(combine: np.ufunc, values: Any, groups: Any) -> Any:
    """Combine the values of each run of equal `groups`, and give every member the result."""
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    totals = combine.reduceat(values, starts, dtype=values.dtype)
    return totals.repeat(np.diff(starts, append=groups.size))


def ballot(lanes: Lanes, votes: Any = True) -> Any:
    """For each lane, the mask of its warp's active lanes that vote yes."""
    return _spread(np.bitwise_or, lane_bits(lanes) * votes, lanes.ids // WARP)


def matching(lanes: Lanes, values: Any) -> Any:
    """For each lane, the mask of its warp's active lanes that hold the same bits."""
    values = per_lane(values, lanes.size)
    _, ranks = np.unique(values.view(f"u{values.itemsize}"), return_inverse=True)
    keys = lanes.ids // WARP * lanes.size + ranks
    order = np.argsort(keys)
    masks = np.empty(lanes.size, np.uint32)
    masks[order] = _spread(np.bitwise_or, lane_bits(lanes)[order], keys[order])
    return masks


def block_vote(machine: Machine, form: str, votes: Any) -> Any:
    lanes = machine.lanes
    combine: Any = {"count": np.add, "and": np.minimum, "or": np.maximum}[form]
    blocks = lanes.ids // machine.launch.lanes_per_block
    return _spread(combine, per_lane(np.int32(votes != 0), lanes.size), blocks)
