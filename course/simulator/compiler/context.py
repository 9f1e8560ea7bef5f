"""What a typing rule returns, and what it may note about the kernel on the way."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from course.simulator.arrays import DeviceNDArray, from_host
from course.simulator.compiler import types
from course.simulator.compiler.ir import Instruction
from course.simulator.events import AccessKind, Line, Site
from course.simulator.memory import Memory, Space


@dataclass(slots=True)
class Call:
    """An instruction's result type, and how to compute the result."""

    type: types.Type
    run: Callable[..., Any] | None = None  # None when the result is `value`
    casts: tuple[types.DType | None, ...] = ()  # to apply to the operands first
    machine: bool = False  # `run` takes the Machine before the operands
    value: Any = None


def known(number: Any, literal: bool = False) -> Call:
    number = types.number(number)
    return Call(types.Scalar(number.dtype, number, literal), value=number)


@dataclass
class Declaration:
    """A shared or local array. Shared with no elements is the launch's dynamic memory."""

    space: Space
    name: str
    dtype: types.DType
    shape: tuple[int, ...]
    line: Line

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Context:
    instruction: Instruction
    phases: frozenset[int] = frozenset()

    def __init__(self, argument_roots: int, used_variables: set[str]) -> None:
        self._used = used_variables
        self.argument_roots = argument_roots
        # The memories after the arguments', in the order of their root numbers.
        self.owned: dict[Any, Declaration | Memory] = {}
        self._arrays: dict[int, DeviceNDArray] = {}
        self.forget_effects()

    def forget_effects(self) -> None:
        """Inference visits an instruction many times; only the last pass counts."""
        self.sites: list[Site] = []
        self.sites_of: dict[Instruction, list[Site]] = {}
        self.arithmetic: Counter[tuple[Line, str]] = Counter()
        self.has_fence = False

    def root(self, key: Any, owner: Declaration | Memory) -> int:
        self.owned[key] = owner
        return self.argument_roots + list(self.owned).index(key)

    def global_array(self, array: Any, name: str) -> tuple[types.Type, Any]:
        """A NumPy array named by the kernel is frozen into constant memory."""
        is_constant = not isinstance(array, DeviceNDArray)
        if is_constant:
            if id(array) not in self._arrays:
                self._arrays[id(array)] = from_host(np.asarray(array))
            array = self._arrays[id(array)]
            array.memory.space, array.memory.name = "constant", name
        return types.of_array(array, self.root(array.memory, array.memory), is_constant)

    def site(self, kind: AccessKind, array: types.Array, name: str) -> Site:
        instruction = self.instruction
        site = Site(
            len(self.sites),
            kind,
            instruction.line,
            name,
            array.dtype,
            array.roots,
            array.grain,
            atomic=instruction.operation.rpartition(".")[2] if kind == "atomic" else "",
            result_used=instruction.target in self._used,
            phases=self.phases,
        )
        self.sites.append(site)
        self.sites_of.setdefault(self.instruction, []).append(site)
        return site

    def count(self, dtype: types.DType, operations: int = 1) -> None:
        if dtype.kind == "c":
            dtype, operations = np.dtype(f"f{dtype.itemsize // 2}"), 2 * operations
        if dtype.kind != "b":
            self.arithmetic[self.instruction.line, dtype.name] += operations
