"""Small device arrays kept between calls, because allocating one costs more than a launch."""

from collections.abc import Hashable
from threading import Lock, get_ident
from typing import Any

import numpy as np

from course import cuda
from course.kernels.arguments import DeviceArray, Stream

MAX_WORKSPACES = 64
MAX_TABLES = 16

_idle: dict[Hashable, "Workspace"] = {}
_lock = Lock()


class Workspace:
    """The scratch memory of one stream, whose kernels run in turn and so can share it."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.context = cuda.current_context()  # Held, so that no other context can get its id.
        self.multiprocessors: int = cuda.get_current_device().MULTIPROCESSOR_COUNT
        self._arrays: dict[Hashable, DeviceArray] = {}
        self._tables: dict[Hashable, DeviceArray] = {}

    def array(self, name: str, size: int, dtype: Any) -> DeviceArray:
        """At least `size` elements: zeros at first, then whatever the last kernel left."""
        kept = self._arrays.get((name, dtype))
        if kept is None or kept.size < size:
            kept = cuda.to_device(np.zeros(size, dtype), stream=self.stream)
            self._arrays[name, dtype] = kept
        return kept

    def table(self, make: Any, *parameters: Hashable) -> DeviceArray:
        """The host array `make(*parameters)` on the device, sent only when it is new."""
        key = (make, parameters)
        if key not in self._tables:
            if len(self._tables) == MAX_TABLES:
                del self._tables[next(iter(self._tables))]
            self._tables[key] = cuda.to_device(make(*parameters), stream=self.stream)
        return self._tables[key]


class borrow:
    """Lends a stream's workspace to a `with` block."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream
        self.key = (id(cuda.current_context()), get_ident(), stream)

    def __enter__(self) -> Workspace:
        with _lock:
            idle = _idle.pop(self.key, None)
        self.workspace = idle or Workspace(self.stream)
        return self.workspace

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        # A simulated kernel that was interrupted leaves its counters half way: forget them.
        if error is None:
            with _lock:
                _idle[self.key] = self.workspace
                if len(_idle) > MAX_WORKSPACES:
                    del _idle[next(iter(_idle))]
