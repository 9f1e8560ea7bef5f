"""Recording a loop, by running its blocks on placeholders."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from course.simulator.compiler import types
from course.simulator.errors import KernelError
from course.simulator.events import Site
from course.simulator.tight import interpreter as op
from course.simulator.tight.complexes import complex_of
from course.simulator.tight.placeholder import Placeholder, Untraceable
from course.simulator.tight.ports import follow, parts
from course.simulator.tight.tape import Tape

if TYPE_CHECKING:
    from course.simulator.compiler.program import Code
    from course.simulator.runtime.machine import Machine

LOAD_OF_SIZE = {1: op.LOAD_1, 2: op.LOAD_2, 4: op.LOAD_4, 8: op.LOAD_8}


@dataclass
class Load:
    site: Site
    root: int
    block: int


class Recorder:
    """Stands in for the machine and the registers. What it lacks, a tight loop can't do."""

    def __init__(self, slot_types: list[types.Type], machine: Machine) -> None:
        self._slot_types, self._machine = slot_types, machine
        self.tape = Tape()
        self.variables: dict[int, Any] = {}  # placeholders, by slot
        self.written: set[int] = set()
        self.built_ins: dict[Any, tuple[Callable[[Machine], Any], Placeholder]] = {}
        self.loads: list[Load] = []
        self.roots: list[int] = []
        self._block = 0

    def record(self, code: Code, targets: list[int]) -> None:
        self.tape.start_block()
        self._block += 1
        self._latest: dict[int, Any] = {}
        try:
            test = code.run(self, self._read, self._latest.__setitem__)
            # Widening a variable fills a slot of its own, which the other edge doesn't mind.
            for edge in code.edges:
                if edge.convert:
                    edge.convert(self, self._read, self._latest.__setitem__)
        except (AttributeError, OverflowError, TypeError, KernelError) as error:
            raise Untraceable(error) from error
        assignments = {
            part.value: Placeholder.of(self.tape, follow(path, value), part.dtype).value
            for slot, value in self._latest.items()
            for part, path in parts(self._variable(slot))
        }
        self.written.update(self._latest)
        truth = Placeholder.of(self.tape, test, types.BOOL).value if len(targets) > 1 else op.ALL
        self.tape.end_block(assignments, truth, (targets[0], targets[-1]))

    def index(self, register: str, axis: int) -> Placeholder:
        return self._built_in("index", register, axis)

    def own_offset(self, root: int) -> Placeholder:
        return self._built_in("own_offset", root)

    def load(self, site: Site, view: Any, index: Any) -> Any:
        if len(site.roots) > 1 or site.grain != site.dtype.itemsize:
            raise Untraceable(site)
        (root,), (_, start, shape, strides) = site.roots, view
        offset = Placeholder.of(self.tape, start, types.I64)
        for given, extent, stride in zip(index, shape, strides, strict=True):
            place = Placeholder.of(self.tape, given, given.dtype).read_as(types.I64)
            place.require_below(Placeholder.of(self.tape, extent, types.I64))
            offset = offset + place * stride
        if root not in self.roots:
            self.roots.append(root)
        self.loads.append(Load(site, root, self._block))
        details = self.roots.index(root), len(self.loads) - 1
        if site.dtype.kind != "c":
            return self._element(site.dtype, offset, details)
        part = site.dtype.type(0).real.dtype
        imag = self._element(part, offset + part.itemsize, details)
        return complex_of(site.dtype, self._element(part, offset, details), imag)  # logged last

    def _element(self, dtype: types.DType, offset: Placeholder, details: Any) -> Placeholder:
        operation = op.LOAD_F32 if dtype == types.F32 else LOAD_OF_SIZE[dtype.itemsize]
        value = self.tape.record(operation, offset.value, details=details)
        if dtype.kind == "f":
            return Placeholder(self.tape, dtype, value)
        return Placeholder(self.tape, np.dtype(f"u{dtype.itemsize}"), value).astype(dtype)

    def _built_in(self, *request: Any) -> Placeholder:
        if request not in self.built_ins:
            fetch = methodcaller(*request)
            self.built_ins[request] = fetch, self._new(types.Scalar(fetch(self._machine).dtype))
        return self.built_ins[request][1]

    def _read(self, slot: int) -> Any:
        return self._latest[slot] if slot in self._latest else self._variable(slot)

    def _variable(self, slot: int) -> Any:
        if slot not in self.variables:
            self.variables[slot] = self._new(self._slot_types[slot])
        return self.variables[slot]

    def _new(self, kind: types.Type) -> Any:
        match kind:
            case types.Scalar(dtype) if dtype.kind == "c":
                part = types.Scalar(dtype.type(0).real.dtype)
                return complex_of(dtype, self._new(part), self._new(part))
            case types.Scalar(dtype):
                return Placeholder(self.tape, dtype, self.tape.variable())
            case types.Tuple(items):
                return tuple(map(self._new, items))
            case types.Array(ndim=ndim):
                whole = types.Scalar(types.I64)
                axes = types.Tuple((whole,) * ndim)
                return self._new(types.Tuple((whole, whole, axes, axes)))
        return None
