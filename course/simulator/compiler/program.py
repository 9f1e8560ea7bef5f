"""A kernel compiled for one set of argument types."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from course import gpus
from course.simulator import limits
from course.simulator.capture import Function
from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context, Declaration
from course.simulator.compiler.emitter import Emitter
from course.simulator.compiler.expressions import GATES
from course.simulator.compiler.inference import Environment, infer, successors, type_call
from course.simulator.compiler.ir import (
    Block,
    Exit,
    Instruction,
    Loop,
    barrier_phases,
    live_variables,
)
from course.simulator.compiler.lowering import Lowering
from course.simulator.errors import KernelError, Refusal
from course.simulator.events import Line, Stretch
from course.simulator.memory import Memory


@dataclass(slots=True)
class Edge:
    target: int
    needs: int  # a bit for each register slot that lanes on this edge may still read
    convert: Callable[..., Any] | None = None  # widens variables to the target's types


@dataclass(slots=True)
class Exchange:
    """A shuffle or vote, in parts, for when lanes on other lines take part in it too."""

    form: Any  # equal for those that can meet
    operands: Callable[..., Any]
    combine: Any

    def run(self, machine: Any, *operands: Any) -> Any:
        own = self.combine(machine, *operands)
        return machine.paired.collect(self.form, machine.lanes, own) if machine.paired else own


@dataclass(slots=True)
class Code:
    """A block, ready to run."""

    run: Callable[..., Any]  # returns the exit's condition or mask
    exit: Exit
    edges: list[Edge]
    needs: int
    cost: int
    stretch: Stretch
    exchange: Exchange | None  # the one that it starts with


def leads_to(code: dict[int, Code], start: int, goal: int) -> bool:
    """Whether lanes can get from one position to another without going round a loop."""
    reached = {start}
    for position in range(start, goal):
        if position in reached:
            reached.update(edge.target for edge in code[position].edges)
    return goal in reached


class Span(NamedTuple):
    """A loop of any kind, which is known by its first position."""

    last: int
    cost: int  # of all its blocks


def _find_loops(code: dict[int, Code]) -> dict[int, Span]:
    ends = {e.target: at for at, block in code.items() for e in block.edges if e.target <= at}
    return {
        first: Span(last, sum(code[at].cost for at in range(first, last + 1) if at in code))
        for first, last in ends.items()
    }


@dataclass
class Steering:
    """What decides whether a `while` loop goes round again."""

    slots: list[int] = field(default_factory=list)
    roots: set[int] = field(default_factory=set)  # the memories that it reads to decide
    polls: bool = False  # it reads them with an atomic, as a lock does


class Program:
    def __init__(self, function: Function, arguments: tuple[types.Type, ...], roots: int) -> None:
        lowered = Lowering(function)
        self._blocks = lowered.blocks
        self._live = live_variables(self._blocks)
        self._phases = barrier_phases(self._blocks)
        used = {n for block in self._blocks for i in block.instructions for n in i.operands}
        self._context = context = Context(roots, used)
        self._slots: dict[tuple[str, Any], int] = {}
        self.slot_types: list[types.Type] = []
        starred = function.tree.args.vararg
        names = function.parameters + ((starred.arg,) if starred else ())
        parameters = dict(zip(names, arguments, strict=True))
        self.parameter_slots = [self._slot(name, kind) for name, kind in parameters.items()]
        with np.errstate(all="ignore"):
            self._entries = infer(self._blocks, self._live, parameters, context)
        self._code = {False: self._emit(stepping=False)}
        self.loops = _find_loops(self._code[False])
        self.tight_loops: dict[int, Any] = {}  # as they are recorded; None for one that can't be
        self.sites, self.has_fence = tuple(context.sites), context.has_fence
        self.owned = list(context.owned.values())
        self.steering = {loop: self._steering(loop) for loop in lowered.loops}
        self.syncs_grid = any(code.exit.kind == "grid" for code in self._code[False].values())
        self.shared_bytes = self._checked_bytes("shared", gpus.H100.shared_bytes_per_block)
        self.local_bytes = self._checked_bytes("local", limits.MAX_LOCAL_BYTES)
        constants = [m for m in self.owned if isinstance(m, Memory) and m.space == "constant"]
        if (total := sum(m.bytes.size for m in constants)) > gpus.H100.constant_bytes:
            raise KernelError(
                f"The arrays that `{function.name}` uses by name take {total:,} bytes, and "
                f"constant memory holds {gpus.H100.constant_bytes:,}.",
                function.line(function.tree),
                "Pass large arrays as arguments.",
            )

    def code(self, stepping: bool) -> dict[int, Code]:
        """The blocks by position; with `stepping`, they announce each line and assignment."""
        if stepping not in self._code:
            self._code[stepping] = self._emit(stepping)
        return self._code[stepping]

    def _slot(self, variable: str, kind: types.Type) -> int:
        slot = self._slots.setdefault((variable, types.storage(kind)), len(self._slots))
        if slot == len(self.slot_types):
            self.slot_types.append(kind)
        return slot

    def _needs(self, known: Environment, position: int) -> int:
        return sum(
            1 << self._slot(n, kind) for n, kind in known.items() if n in self._live[position]
        )

    def _emit(self, stepping: bool) -> dict[int, Code]:
        self._context.forget_effects()
        with np.errstate(all="ignore"):
            return {p: self._emit_block(self._blocks[p], stepping) for p in sorted(self._entries)}

    def _emit_block(self, block: Block, stepping: bool) -> Code:
        emitter, known = Emitter(self._slot), dict(self._entries[block.position])
        context = self._context
        context.arithmetic.clear()
        context.phases = self._phases[block.position]
        exchange = None
        for instruction in block.instructions:
            try:
                call = type_call(instruction, known, context)
                kinds = [known[name] for name in instruction.operands]
                if GATES.get(instruction.operation) in ("shuffle", "vote"):
                    exchange = self._exchange(instruction, call, kinds)
                    call = replace(call, run=exchange.run)
                emitter.instruction(instruction, call, kinds)
            except Refusal as refusal:
                raise refusal.at(instruction.line) from None
            known[instruction.target] = call.type
            if stepping:
                _announce(emitter, instruction, call.type)
        exit_, operand = block.exit, block.exit.operand
        result = emitter.read(operand, known[operand]) if operand else "None"
        targets = list(successors(block, known))
        if len(targets) < len(exit_.targets):
            exit_ = Exit("jump", exit_.line)
        for name in sorted(emitter.assigned):
            waits_on_it = name == operand and exit_.kind not in ("branch", "jump")
            if waits_on_it or any(name in self._live[target.position] for target in targets):
                emitter.write(name, known[name], known[name])
        edges = [self._edge(known, target.position) for target in targets]
        lines = tuple(dict.fromkeys(instruction.line for instruction in block.instructions))
        stretch = Stretch(lines, dict(context.arithmetic))
        needs = self._needs(self._entries[block.position], block.position)
        return Code(
            emitter.finish(result), exit_, edges, needs, len(emitter) + 1, stretch, exchange
        )

    def _exchange(self, instruction: Instruction, call: Call, kinds: list[types.Type]) -> Exchange:
        emitter = Emitter(self._slot)
        packed = emitter.call(lambda *values: values, *emitter.operands(instruction, call, kinds))
        moved = None if call.casts[1:] == (types.BOOL,) else types.storage(kinds[1])
        return Exchange((instruction.operation, moved), emitter.finish(packed), call.run)

    def _edge(self, known: Environment, target: int) -> Edge:
        emitter = Emitter(self._slot)
        for name, kind in self._entries[target].items():
            if name in known and types.storage(known[name]) != types.storage(kind):
                emitter.write(name, known[name], kind)
        return Edge(target, self._needs(known, target), emitter.finish() if len(emitter) else None)

    def _steering(self, loop: Loop) -> Steering:
        blocks = self._blocks[loop.head.position : loop.last + 1]
        deciding = {block.exit.operand for block in blocks if block.exit.operand}
        pending = {instruction for block in blocks for instruction in block.instructions}
        steering = Steering()
        while found := {each for each in pending if each.target in deciding}:
            pending -= found
            for instruction in found:
                deciding.update(instruction.operands)
                for site in self._context.sites_of.get(instruction, ()):
                    steering.roots |= site.roots
                    steering.polls |= site.kind == "atomic"
        for name, kind in self._entries.get(loop.head.position, {}).items():
            if name in deciding and not isinstance(kind, types.Static):
                steering.slots.append(self._slot(name, kind))
        return steering

    def _checked_bytes(self, space: str, limit: int) -> int:
        total = 0
        for array in self.owned:
            if isinstance(array, Declaration) and array.space == space:
                total += -total % array.dtype.alignment + array.nbytes
                if total > limit:
                    owner = "block" if space == "shared" else "thread"
                    raise KernelError(
                        f"The kernel needs {total:,} bytes of {space} memory; a {owner} can "
                        f"have {limit:,}.",
                        array.line,
                        "Use smaller arrays, or a smaller element type.",
                    )
        return total


def _announce(emitter: Emitter, instruction: Instruction, kind: types.Type) -> None:
    line = instruction.line
    if instruction.operation == "step":
        emitter.call(partial(_tell, "stepped", (line,)), "machine")
    elif instruction.operation == "copy" and instruction.detail and isinstance(kind, types.Scalar):
        value = emitter.read(instruction.target, kind)
        emitter.call(partial(_tell, "assigned", (line, instruction.detail)), "machine", value)


def _tell(event: str, known: tuple[Line | str, ...], machine: Any, *values: Any) -> None:
    for listener in machine.listeners[event]:
        listener(*known, *values, machine.lanes.ids)
