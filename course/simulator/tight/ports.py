"""Carrying values between the scheduler's variables and the interpreter's registers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from course.simulator.compiler.types import F64, I64, U64, DType
from course.simulator.runtime.access import if_uniform
from course.simulator.runtime.lanes import map_leaves
from course.simulator.tight.complexes import ComplexPlaceholder, complex_of
from course.simulator.tight.placeholder import Placeholder

if TYPE_CHECKING:
    from course.simulator.runtime.lanes import Registers
    from course.simulator.runtime.machine import Machine
    from course.simulator.tight.tracing import Recorder

Path = tuple[Callable[[Any], Any], ...]
WIDE = {"f": F64, "i": I64, "u": U64, "b": I64}


def parts(variable: Any, path: Path = ()) -> Iterator[tuple[Placeholder, Path]]:
    """A variable's real numbers, each with the steps that lead to it."""
    if isinstance(variable, tuple):
        for place, item in enumerate(variable):
            yield from parts(item, (*path, itemgetter(place)))
    elif isinstance(variable, ComplexPlaceholder):
        yield variable.real, (*path, attrgetter("real"))
        yield variable.imag, (*path, attrgetter("imag"))
    elif variable is not None:
        yield variable, path


def follow(path: Path, value: Any) -> Any:
    for step in path:
        value = step(value)
    return value


class Ports:
    def __init__(
        self, recorder: Recorder, register_of: dict[int, int], live: int, live_after: int
    ) -> None:
        self._variables = recorder.variables
        self._written = sorted(recorder.written, key=lambda slot: not live_after >> slot & 1)
        places = {value: place for place, value in enumerate(recorder.tape.inputs)}
        self._input_registers = np.array([register_of[value] for value in places], np.uint64)
        self._constants = np.array([recorder.tape.constants.get(v, 0) for v in places], I64)

        def routes(variable: Any) -> list[tuple[int, DType, Path]]:
            return [(places[x.value], WIDE[x.dtype.kind], path) for x, path in parts(variable)]

        self._slots = {s: routes(x) for s, x in self._variables.items() if live >> s & 1}
        self._built_ins = [(fetch, routes(x)) for fetch, x in recorder.built_ins.values()]
        written = [(s, x.value) for s in self._written for x, _ in parts(self._variables[s])]
        self._output_rows = {value: row for row, (_, value) in enumerate(written)}
        self.output_registers = np.array([register_of[value] for _, value in written], np.uint64)
        self.results = sum(live_after >> slot & 1 for slot, _ in written)

    def inputs(self, machine: Machine, registers: Registers) -> tuple[Any, Any, Any, Any]:
        """The four fields of a Visit that hold them. What no lane has assigned is zero."""
        given = [(registers.read(s), x) for s, x in self._slots.items() if registers.holds(s)]
        given += [(fetch(machine), routes) for fetch, routes in self._built_ins]
        agreed = self._constants.copy()
        varied: list[tuple[DType, Any]] = []
        rows, views = np.full(agreed.size, -1), {t: agreed.view(t) for t in (F64, I64, U64)}
        for whole, routes in given:
            for place, wide, path in routes:
                if type(value := follow(path, whole)) is np.ndarray:
                    rows[place] = len(varied)
                    varied.append((wide, value))
                else:
                    views[wide][place] = value
        table = np.empty((len(varied), machine.lanes.size), I64)
        for row, (wide, values) in zip(table, varied, strict=True):
            row.view(wide)[:] = values
        return self._input_registers, agreed, rows, table

    def write_back(self, registers: Registers, outputs: Any, live: int) -> None:
        value = partial(self._output, outputs)
        for slot in self._written:
            if live >> slot & 1:
                registers.write(slot, map_leaves(value, self._variables[slot]))

    def _output(self, outputs: Any, part: Any) -> Any:
        if isinstance(part, ComplexPlaceholder):
            return complex_of(
                part.dtype, *(self._output(outputs, x) for x in (part.real, part.imag))
            )
        bits = if_uniform(outputs[self._output_rows[part.value]])
        return bits.view(WIDE[part.dtype.kind]).astype(part.dtype, copy=False)
