"""The inner loops that NumPy lacks or is slow at. Numba compiles them once, and caches them."""

from typing import Any

import numpy as np
from numba import njit

from course.simulator.events import Ints

ATOMICS = (
    "add",
    "sub",
    "max",
    "min",
    "nanmax",
    "nanmin",
    "and_",
    "or_",
    "xor",
    "exch",
    "cas",
    "inc",
    "dec",
)
ADD, SUB, MAX, MIN, NANMAX, NANMIN, AND, OR, XOR, EXCH, CAS, INC, DEC = range(len(ATOMICS))


WORDS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


@njit([f"void(u{size}[::1], i8[::1], i8, u{size}[::1])" for size in WORDS], cache=True)
def _gather(data: Any, offsets: Ints, shift: int, out: Any) -> None:
    for lane in range(offsets.size):
        out[lane] = data[np.uint64(offsets[lane] >> shift)]


@njit([f"void(u{size}[::1], i8[::1], i8, u{size}[::1])" for size in WORDS], cache=True)
def _scatter(data: Any, offsets: Ints, shift: int, values: Any) -> None:
    step = values.size > 1
    for lane in range(offsets.size):
        data[np.uint64(offsets[lane] >> shift)] = values[np.uint64(lane * step)]


def _is_worth_it(data: Any, offsets: Ints) -> bool:
    return offsets.size > 1024 and data.itemsize in WORDS and data.flags.carray


def gather(data: Any, offsets: Ints, shift: int = 0) -> Any:
    """`data[offsets >> shift]`, for offsets that are known to be in bounds."""
    if not _is_worth_it(data, offsets):
        return data[offsets >> shift if shift else offsets]
    out, word = np.empty(offsets.size, data.dtype), WORDS[data.itemsize]
    _gather(data.view(word), offsets, shift, out.view(word))
    return out


def scatter(data: Any, offsets: Ints, values: Any, shift: int = 0) -> None:
    """`data[offsets >> shift] = values`; of the lanes that share an element, the last wins."""
    if _is_worth_it(data, offsets):
        word = WORDS[data.itemsize]
        _scatter(data.view(word), offsets, shift, np.asarray(values, data.dtype).ravel().view(word))
    else:
        data[offsets >> shift if shift else offsets] = values


@njit("void(b1[::1], i8[::1], i8, i8[::1], i8[::1])", cache=True)
def partition(chosen: Any, ids: Ints, count: int, places: Ints, sorted_ids: Ints) -> None:
    """List the `count` chosen lanes and then the rest: their places, and their ids."""
    taken = 0
    for place in range(ids.size):
        slot = np.uint64(taken if chosen[place] else count + place - taken)
        places[slot], sorted_ids[slot] = place, ids[place]
        taken += chosen[place]


@njit([f"b1(i8[::1], i8[::1], i8, {i}[::1], i8, i8, i8)" for i in ("i4", "i8")], cache=True)
def add_axis(
    out: Ints, offsets: Ints, base: int, index: Ints, extent: int, wrap: int, stride: int
) -> bool:
    """Add one axis to the byte offsets (none so far, if empty); false if an index is outside."""
    outside = 0
    has_offsets = offsets.size > 0
    for lane in range(index.size):
        i: Any = np.int64(index[lane])
        i += wrap & (i >> 63)
        outside |= i | (extent - 1 - i)
        out[lane] = base + i * stride + (offsets[lane] if has_offsets else 0)
    return outside >= 0


def _signatures(*kinds: str) -> list[str]:
    return [f"b1(i8, {k}[::1], i8[::1], {k}[::1], {k}[::1], {k}[::1])" for k in kinds]


@njit(_signatures("i4", "i8", "u4", "u8", "f4", "f8"), cache=True)
def arithmetic_atomic(code: int, data: Any, places: Ints, values: Any, _: Any, old: Any) -> bool:
    """Apply the lanes' updates in order, keeping what each found; true if memory changed."""
    changed = False
    for lane in range(places.size):
        place, value = places[lane], values[lane]
        old[lane] = found = data[place]
        if code == ADD:
            data[place] = found + value
        elif code == SUB:
            data[place] = found - value
        elif (value > found if code in (MAX, NANMAX) else value < found) or (
            code >= NANMAX and found != found
        ):
            data[place] = value
        changed |= data[place] != found
    return changed


@njit(_signatures("u4", "u8"), cache=True)
def bitwise_atomic(
    code: int, data: Any, places: Ints, values: Any, expected: Any, old: Any
) -> bool:
    changed = False
    one = data.dtype.type(1)
    for lane in range(places.size):
        place, value = places[lane], values[lane]
        old[lane] = found = data[place]
        if code == AND:
            data[place] = found & value
        elif code == OR:
            data[place] = found | value
        elif code == XOR:
            data[place] = found ^ value
        elif code == INC:
            data[place] = one - one if found >= value else found + one
        elif code == DEC:
            data[place] = value if found == 0 or found > value else found - one
        elif code == EXCH or found == expected[lane]:
            data[place] = value
        changed |= data[place] != found
    return changed
