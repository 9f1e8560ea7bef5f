"""Shuffles and votes on different sides of a branch, which meet if their masks say so."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

import numpy as np

from course.simulator.compiler.program import Code, leads_to
from course.simulator.runtime.access import per_lane
from course.simulator.runtime.lanes import Lanes, map_leaves


def siblings(code: dict[int, Code], waiting: list[int]) -> list[list[int]]:
    """Groups of gates for one operation, none of which leads on to another in the same turn."""
    groups: dict[Any, list[int]] = defaultdict(list)
    for position in sorted(waiting):
        if exchange := code[code[position].edges[0].target].exchange:
            group = groups[exchange.form]
            if not any(leads_to(code, earlier, position) for earlier in group):
                group.append(position)
    return [group for group in groups.values() if len(group) > 1]


def pooled(groups: list[Lanes], values: list[Any]) -> Any:
    """The groups' values as one value, in the order of their lanes."""
    order = np.argsort(np.concatenate([lanes.ids for lanes in groups]))

    def pool(*parts: Any) -> Any:
        sized = [per_lane(part, lanes.size) for part, lanes in zip(parts, groups, strict=True)]
        return np.concatenate(sized)[order]

    return map_leaves(pool, *values)


class Results:
    """What paired lanes have been given, kept until each side runs its own line."""

    def __init__(self, width: int) -> None:
        self._due = np.zeros(width, np.bool_)
        self._kept: dict[Any, Any] = {}

    def keep(self, form: Any, lanes: Lanes, results: Any) -> None:
        if form not in self._kept:
            self._kept[form] = map_leaves(lambda r: np.zeros(self._due.size, r.dtype), results)
        map_leaves(lambda kept, new: kept.put(lanes.ids, new), self._kept[form], results)
        self._due[lanes.ids] = True

    def collect(self, form: Any, lanes: Lanes, own: Any) -> Any:
        due = self._due[lanes.ids]
        if not due.any():
            return own
        self._due[lanes.ids] = False
        return map_leaves(lambda kept, x: np.where(due, kept[lanes.ids], x), self._kept[form], own)
