"""Streams and events. The simulator does everything at once, so there is never a wait."""

import math
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

__all__ = [
    "default_stream",
    "event",
    "event_elapsed_time",
    "legacy_default_stream",
    "per_thread_default_stream",
    "stream",
    "synchronize",
]


class Stream:
    def synchronize(self) -> None: ...

    @contextmanager
    def auto_synchronize(self) -> Iterator["Stream"]:
        yield self

    def add_callback(self, callback: Callable[..., Any], arg: Any = None) -> None:
        callback(self, 0, arg)

    async def async_done(self) -> "Stream":
        return self

    def __repr__(self) -> str:
        return "<simulated stream>"


@cache
def _explain_missing_time() -> None:
    sys.stdout.flush()
    print("The simulator has no GPU clock, so events measure NaN.", file=sys.stderr, flush=True)


class Event:
    def record(self, stream: Any = 0) -> None: ...

    def wait(self, stream: Any = 0) -> None: ...

    def synchronize(self) -> None: ...

    def query(self) -> bool:
        return True

    def elapsed_time(self, evtend: "Event") -> float:
        _explain_missing_time()
        return math.nan

    def __repr__(self) -> str:
        return "<simulated event>"


def stream() -> Stream:
    return Stream()


default_stream = legacy_default_stream = per_thread_default_stream = stream


def event(timing: bool = True) -> Event:
    return Event()


def event_elapsed_time(evtstart: Event, evtend: Event) -> float:
    return evtstart.elapsed_time(evtend)


def synchronize() -> None: ...
