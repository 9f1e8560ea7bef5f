"""Records launches, so that they can be drawn and replayed."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral, Number
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from course.analyses.traced import Array, Assignment, Barrier, Step, Touch, TracedLaunch
from course.errors import CourseError
from course.simulator.events import Access, Batch, Ints, Launch, Line, Observer, Sync, observe

if TYPE_CHECKING:
    from course.simulator.errors import KernelError
    from course.simulator.memory import Memory

MAX_LAUNCHES = 100
MAX_TRACE_ENTRIES = 4_000_000  # no launch is begun past this
MAX_COPIED = 4096  # the elements of an argument whose first values are kept


@dataclass(eq=False, repr=False)
class Trace:
    """The launches inside a `with course.trace()` block."""

    launches: list[TracedLaunch] = field(default_factory=list)
    dropped: int = 0  # later launches that did not fit

    def __repr__(self) -> str:
        more = f" and {self.dropped} more that did not fit" if self.dropped else ""
        return f"<Trace of {', '.join(map(str, self.launches)) or 'no launch'}{more}>"


@contextmanager
def trace(block: int = 0) -> Iterator[Trace]:
    """Simulate and record the launches inside. Of a large one, only `block` is kept."""
    from course.backend import simulate

    if not isinstance(block, Integral) or block < 0:
        raise CourseError(f"block must be a block's number, 0 or more, not {block!r}.")
    tracer = Tracer(block)
    with simulate(), observe(tracer):
        yield tracer.trace


class Tracer(Observer):
    def __init__(self, focus: int = 0) -> None:
        self.trace = Trace()
        self._focus = focus
        self._launch: TracedLaunch | None = None
        self._first_lane = 0
        self._clock = itertools.count()
        self._memory_numbers: weakref.WeakKeyDictionary[Memory, int] = weakref.WeakKeyDictionary()
        self._declared: dict[tuple[Any, ...], Array] = {}
        self._atomic: tuple[Touch, Memory, Ints] | None = None

    def launch_started(self, launch: Launch) -> None:
        kept = self.trace.launches
        entries = sum(log.entries for each in kept for log in each.logs)
        if len(kept) >= MAX_LAUNCHES or entries > MAX_TRACE_ENTRIES:
            self._launch = None
            self.trace.dropped += 1
            return
        source = tuple(
            Line(function.name, function.file, function.first_line + i, text)
            for function in launch.kernel.functions()
            for i, text in enumerate(function.source.splitlines())
        )
        focus = min(self._focus, launch.blocks - 1)
        self._launch = traced = TracedLaunch(
            launch.kernel.name, source, launch.grid, launch.block, launch.lanes_per_block, focus
        )
        self._declared, self._atomic = {}, None
        for name, value in launch.arguments.items():
            self._add_argument(traced, name, value)
        kept.append(traced)

    def _add_argument(self, traced: TracedLaunch, name: str, value: Any) -> None:
        if isinstance(value, tuple):
            for i, part in enumerate(value):
                self._add_argument(traced, f"{name}[{i}]", part)
        elif isinstance(value, Number | np.generic):
            traced.numbers[name] = value
        elif hasattr(value, "memory"):
            data, memory = value.data, value.memory
            number = self._memory_numbers.setdefault(memory, next(self._clock))
            array = Array(
                name, memory.space, data.dtype, data.shape, data.strides, value.offset, number
            )
            if data.size <= MAX_COPIED:
                array.before = data.flatten()
                if memory.defined is not None:
                    flags = as_strided(memory.defined[value.offset :], data.shape, data.strides)
                    array.defined = flags.flatten()
            traced.arrays.append(array)

    def batch_started(self, batch: Batch) -> None:
        self._read_atomic()
        self._first_lane = batch.first_lane

    def accessed(self, access: Access) -> None:
        self._read_atomic()
        traced, site, memory = self._launch, access.site, access.memory
        if traced is None or memory.space == "local":
            return
        if (part := traced.touches.wants(access.lanes, self._first_lane)) is None:
            return
        lanes, places = access.lanes[part] + self._first_lane, access.offsets[part].copy()
        offsets = places % memory.pitch if memory.space == "shared" else places
        if site.kind == "store":
            with np.errstate(all="ignore"):
                values = np.broadcast_to(access.values, access.lanes.shape)[part].astype(site.dtype)
        else:
            values = memory.at_every_byte(site.dtype)[places]
        array = self._array(traced, access, offsets)
        time = next(self._clock)
        touch = Touch(time, site.line, lanes, site.kind, site.number, array, offsets, values)
        if site.kind == "atomic":
            self._atomic = (touch, memory, places)
        else:
            traced.touches.add(touch)

    def _read_atomic(self) -> None:
        """An atomic is announced before it happens, so its result is read at the next event."""
        if self._atomic and self._launch:
            touch, memory, places = self._atomic
            touch.values = memory.at_every_byte(touch.values.dtype)[places]
            self._launch.touches.add(touch)
        self._atomic = None

    def _array(self, traced: TracedLaunch, access: Access, offsets: Ints) -> Array:
        site, memory = access.site, access.memory
        number = self._memory_numbers.get(memory)
        if arguments := [array for array in traced.arrays if array.memory == number]:
            if len(arguments) > 1:  # views of one memory
                arguments.sort(key=lambda a: (a.elements(offsets).min() < 0, a.name != site.array))
            return arguments[0]
        shape, dtype, name = memory.shape, memory.dtype, memory.name or site.array
        if memory.space != "shared":
            # A constant's memory is only bytes, so take the kernel's word.
            dtype, name = site.dtype, site.array
            shape = (memory.pitch // dtype.itemsize,)
            if all(map(np.isscalar, access.shape)) and math.prod(access.shape) == shape[0]:
                shape = tuple(map(int, access.shape))
        key = (site.roots, memory.name, memory.space, dtype)
        for (roots, *rest), array in self._declared.items():
            if roots & site.roots and tuple(rest) == key[1:]:
                return array
        strides = tuple(math.prod(shape[i + 1 :]) * dtype.itemsize for i in range(len(shape)))
        array = Array(name, memory.space, dtype, tuple(shape), strides, 0, next(self._clock))
        self._declared[key] = array
        traced.arrays.append(array)
        return array

    def synchronised(self, sync: Sync) -> None:
        if (traced := self._launch) and sync.kind in ("block", "warp", "grid"):
            if part := traced.barriers.wants(sync.lanes, self._first_lane):
                lanes = sync.lanes[part] + self._first_lane
                traced.barriers.add(Barrier(next(self._clock), sync.line, lanes, sync.kind))

    def stepped(self, line: Line, lanes: Ints) -> None:
        if (traced := self._launch) and (part := traced.steps.wants(lanes, self._first_lane)):
            traced.steps.add(Step(next(self._clock), line, lanes[part] + self._first_lane))

    def assigned(self, line: Line, name: str, values: Any, lanes: Ints) -> None:
        if (traced := self._launch) and (part := traced.assignments.wants(lanes, self._first_lane)):
            values = np.broadcast_to(values, lanes.shape)[part].copy()
            lanes = lanes[part] + self._first_lane
            traced.assignments.add(Assignment(next(self._clock), line, lanes, name, values))

    def launch_ended(self, launch: Launch, error: KernelError | None) -> None:
        self._read_atomic()
        if self._launch:
            self._launch.finished = error is None
        self._launch = None
