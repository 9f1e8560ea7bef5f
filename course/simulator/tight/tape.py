"""A loop's instructions as they are recorded, and their assembly for the interpreter."""

from __future__ import annotations

import itertools
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from course.simulator.tight import interpreter as op


class Step(NamedTuple):
    """An instruction on numbered values. A load or branch has two plain numbers in `details`."""

    operation: int
    result: int
    operands: tuple[int, ...]
    details: tuple[int, ...] = ()


class Tape:
    """Block 0 is left for what the loop need only work out once."""

    def __init__(self) -> None:
        self._blocks: list[list[Step]] = [[]]
        self._numbers = itertools.count(op.RESERVED)
        self.inputs: list[int] = []  # variables and constants
        self._known: dict[Any, int] = {}
        self.constants: dict[int, int] = {}  # the bits of each
        self._constant_with: dict[int, int] = {}

    def start_block(self) -> None:
        self._blocks.append([])
        self._known = {}

    def variable(self) -> int:
        self.inputs.append(value := next(self._numbers))
        return value

    def constant(self, bits: int) -> int:
        if bits not in self._constant_with:
            self._constant_with[bits] = value = self.variable()
            self.constants[value] = bits
        return self._constant_with[bits]

    def record(self, operation: int, *operands: int, details: tuple[int, ...] = ()) -> int:
        if (key := (operation, operands, details)) not in self._known:
            self._known[key] = next(self._numbers)
            self._blocks[-1].append(Step(operation, self._known[key], operands, details))
        return self._known[key]

    def end_block(self, assignments: dict[int, int], test: int, targets: tuple[int, int]) -> None:
        """Variables change last and all at once, so a block that gives up has changed nothing."""

        def safe(value: int) -> int:
            return self.record(op.COPY, value) if value in assignments else value

        assignments = {to: value for to, value in assignments.items() if to != value}
        steps = [Step(op.ASSIGN, to, (safe(value),)) for to, value in assignments.items()]
        steps.append(Step(op.BRANCH, op.UNUSED, (safe(test),), targets))
        self._blocks[-1] += steps

    def assemble(self) -> tuple[op.Assembly, dict[int, int]]:
        """The code, and the register of each value that lasts from block to block."""
        self._hoist()
        values = [*range(op.RESERVED), *self.inputs, *(s.result for s in self._blocks[0][:-1])]
        lasting = {value: register for register, value in enumerate(values)}
        rows = [_allocate(_fuse(block, lasting), lasting) for block in self._blocks]
        code = np.array(list(itertools.chain(*rows)), np.uint64)
        starts = np.cumsum([0, *map(len, rows)]).astype(np.uint64)
        first_logs = [
            next((step.details[1] for step in block if step.operation in op.LOADS), -1)
            for block in self._blocks
        ]
        return op.Assembly(code, starts, np.array(first_logs, np.int64)), lasting

    def _hoist(self) -> None:
        once, *blocks = self._blocks
        assigned = {s.result for block in blocks for s in block if s.operation == op.ASSIGN}
        fixed = set(self.inputs) - assigned
        for block in blocks:
            for step in block:
                if step.operation < op.LOAD_1 and fixed.issuperset(step.operands):
                    once.append(step)
                    fixed.add(step.result)
            block[:] = [step for step in block if step.result not in fixed]
        once.append(Step(op.BRANCH, op.UNUSED, (op.ALL,), (1, 1)))


def _fuse(block: list[Step], lasting: dict[int, int]) -> list[Step]:
    """Join a product to the sum or difference that is its only use."""
    uses = Counter(value for step in block for value in step.operands)
    steps: dict[int, Step] = {}  # by result
    for step in block:
        orders = {op.F_ADD: (step.operands, step.operands[::-1]), op.F_SUB: (step.operands,)}
        for product, other in orders.get(step.operation, ()):
            is_spare = product not in lasting and uses[product] == 1
            if is_spare and steps[product].operation == op.F_MUL:
                joint = op.F_MUL_ADD if step.operation == op.F_ADD else op.F_MUL_SUB
                step = Step(joint, step.result, (*steps.pop(product).operands, other))
                break
        steps[step.result] = step
    return list(steps.values())


def _allocate(block: list[Step], lasting: dict[int, int]) -> list[tuple[int, ...]]:
    """Reuse registers, to stay in the cache. A result never shares one with its operands."""
    last_use = {value: step for step in block for value in (step.result, *step.operands)}
    unused = itertools.count(len(lasting))
    own: dict[int, int] = {}
    free: list[int] = []
    rows = []
    for step in block:
        if step.result not in lasting:
            own[step.result] = free.pop() if free else next(unused)
        registers = [own.get(v) or lasting[v] for v in (step.result, *step.operands)]
        operation, source = step.operation, step.operands[0]
        if operation == op.ASSIGN and source in own and last_use[source] is step:
            operation = op.MOVE
        rows.append((operation, *registers, *step.details, op.UNUSED, op.UNUSED)[:5])
        for value in {step.result, *step.operands}:
            if value in own and last_use[value] is step:
                free.append(own.pop(value))
    return rows
