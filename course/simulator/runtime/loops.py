"""The few inner loops that NumPy can't do in one pass. Numba compiles them once, and caches them."""

from typing import Any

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


@njit("b1(i8[::1], i8[::1], i8, i8[::1], i8, i8, i8)", cache=True)
def add_axis(
    out: Ints, offsets: Ints, base: int, index: Ints, extent: int, wrap: int, stride: int
) -> bool:
    """Add one axis to the byte offsets (none so far, if empty); false if an index is outside."""
    outside = 0
    has_offsets = offsets.size > 0
    for lane in range(index.size):
        i = index[lane]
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
