"""A kernel's arguments can be tuples, named or nested."""

from collections.abc import Callable, Iterator
from typing import Any


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple):
        for item in value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(change: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, tuple):
        return change(value)
    items = [map_leaves(change, item) for item in value]
    return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
