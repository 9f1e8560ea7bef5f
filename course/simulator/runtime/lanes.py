"""Sets of active lanes, and the variables that they hold."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.errors import KernelError
from course.simulator.events import Ints, Mask
from course.simulator.runtime.loops import gather, partition, scatter

_serials = itertools.count()


class Lanes:
    """Lanes at the same point of the program. A value has one entry for each, in order."""

    __slots__ = ("ids", "parent", "pick", "serial", "size")

    def __init__(self, ids: Ints, parent: int = -1, pick: Any = None) -> None:
        self.ids, self.size = ids, ids.size
        self.serial = next(_serials)
        self.parent, self.pick = parent, pick  # which set these came from, and where in it

    def split(self, chosen: Mask) -> tuple[Lanes, Lanes]:
        """The chosen lanes, and the rest."""
        count = np.count_nonzero(chosen)
        picks, ids = np.empty((2, self.size), np.int64)
        partition(chosen, self.ids, count, picks, ids)
        return (
            Lanes(ids[:count], self.serial, picks[:count]),
            Lanes(ids[count:], self.serial, picks[count:]),
        )


def merge(groups: list[Lanes], everyone: Lanes) -> Lanes:
    if len(groups) == 1:
        return groups[0]
    if sum(group.size for group in groups) == everyone.size:
        return everyone
    ids = np.concatenate([group.ids for group in groups])
    ids.sort(kind="stable")  # merges the sorted runs
    return Lanes(ids)


def map_leaves(function: Callable[..., Any], *values: Any) -> Any:
    """Apply `function` to the corresponding numbers of values that may be nested tuples."""
    if isinstance(values[0], tuple):
        return tuple(map_leaves(function, *parts) for parts in zip(*values, strict=True))
    return None if values[0] is None else function(*values)


def take(value: Any, places: Ints) -> Any:
    """The value as the lanes at `places` hold it."""
    if type(value) is np.ndarray:
        return gather(value, places)
    return tuple([take(part, places) for part in value]) if type(value) is tuple else value


class _Register:
    """A variable. `value` belongs to `owner`; `spilled` has an entry for every lane."""

    __slots__ = ("borrowed", "dirty", "owner", "spilled", "value")

    def __init__(self, value: Any, owner: Lanes) -> None:
        self.value, self.owner = value, owner
        self.spilled: Any = None
        self.dirty = True  # `spilled` lacks `value`
        self.borrowed = False  # `spilled` shares arrays with values, so it must not change


class Registers:
    """Variables stay packed for the lanes that last used them, and spill only when others will.

    So an instruction costs in proportion to its active lanes, and a value on which they all
    agree stays a single number.
    """

    def __init__(self, slot_types: list[types.Type], everyone: Lanes, width: int) -> None:
        self._types = slot_types
        self._registers: list[Any] = [None] * len(slot_types)
        self._width = width
        self.lanes = everyone
        self.needed_elsewhere = 0  # a bit for each slot that lanes outside `lanes` may read

    def holds(self, slot: int) -> bool:
        return self._registers[slot] is not None

    def read(self, slot: int) -> Any:
        register, lanes = self._registers[slot], self.lanes
        if register is None:
            return _zero(self._types[slot])
        owner = register.owner
        if owner is lanes:
            return register.value
        is_child = lanes.parent == owner.serial
        if register.dirty and (not is_child or self.needed_elsewhere >> slot & 1):
            self._spill(register)
        if is_child:
            value = take(register.value, lanes.pick)
        elif lanes.size == self._width:
            value, register.borrowed = register.spilled, True
        else:
            value = take(register.spilled, lanes.ids)
        register.value, register.owner = value, lanes
        return value

    def write(self, slot: int, value: Any) -> None:
        register = self._registers[slot]
        if register is None:
            self._registers[slot] = _Register(value, self.lanes)
            return
        if not self.needed_elsewhere >> slot & 1:
            register.spilled = None
        elif register.dirty and register.owner is not self.lanes:
            self._spill(register)
        register.value, register.owner, register.dirty = value, self.lanes, True

    def _spill(self, register: _Register) -> None:
        ids, must_copy = register.owner.ids, register.borrowed

        def store(new: Any, old: Any) -> Any:
            if type(old) is np.ndarray:
                old = old.copy() if must_copy else old
            elif new is old or (type(new) in (int, np.int64) and new == old):
                return old
            else:
                old = np.full(self._width, old)
            scatter(old, ids, new)
            return old

        def start(new: Any) -> Any:
            return store(new, new.dtype.type(0)) if type(new) is np.ndarray else new

        register.dirty, register.borrowed = False, ids.size == self._width
        if register.borrowed:
            register.spilled = register.value
        elif register.spilled is None:
            register.spilled = map_leaves(start, register.value)
        else:
            register.spilled = map_leaves(store, register.value, register.spilled)


def _zero(kind: types.Type) -> Any:
    """What a variable holds on a path that never assigned it."""
    if isinstance(kind, types.Array):
        raise KernelError("The kernel used an array variable that this thread never assigned.")
    if isinstance(kind, types.Tuple):
        return tuple(map(_zero, kind.items))
    return kind.dtype.type(0) if isinstance(kind, types.Scalar) else None
