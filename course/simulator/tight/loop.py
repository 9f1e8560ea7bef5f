"""A recorded loop: handing lanes to the interpreter, and taking them back."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from course.simulator.compiler.types import I64
from course.simulator.events import Loads, Repeats
from course.simulator.runtime.lanes import Lanes, Registers
from course.simulator.tight import interpreter as op
from course.simulator.tight.placeholder import Untraceable
from course.simulator.tight.ports import Ports
from course.simulator.tight.tracing import Recorder

if TYPE_CHECKING:
    from course.simulator.compiler.program import Program
    from course.simulator.runtime.machine import Machine

# One visit to the interpreter is short, so that limits are checked and the user can interrupt.
MOST_RUNS = 2**15  # of blocks, by each tile
MOST_LANE_RUNS = 2**24
MOST_LANE_LOADS = 2**19  # which an observer may want a list of
INSTRUCTIONS_PER_STEP, LANE_INSTRUCTIONS_PER_STEP = 64, 4096

_NO_MEMORY = np.frombuffer(b"", np.uint8)


class Stop(NamedTuple):
    """Where the interpreter left some lanes: before a block, or after one that returns."""

    position: int
    has_returned: bool = False


class TightLoop:
    """Raises Untraceable unless the blocks from `first` to `last` only calculate and load."""

    def __init__(self, program: Program, machine: Machine, first: int) -> None:
        code, last = program.code(stepping=False), program.loops[first].last
        inside = [at for at in code if first <= at <= last]
        self.blocks = [code[at] for at in inside]
        exits = sorted({edge.target for block in self.blocks for edge in block.edges} - {*inside})
        if exits[:1] and exits[0] < first:
            raise Untraceable("a jump back out of the loop")
        # What each of the interpreter's block numbers stands for.
        self._stops = [Stop(at) for at in (first, *inside, *exits)]
        self._stops += [Stop(at, True) for at in inside if code[at].exit.kind == "return"]
        self._needs_at = [0 if returned else code[at].needs for at, returned in self._stops]
        number = {stop: place for place, stop in enumerate(self._stops)}
        recorder = Recorder(program.slot_types, machine)
        for at, block in zip(inside, self.blocks, strict=True):
            if block.exit.kind not in ("jump", "branch", "return"):
                raise Untraceable(block.exit.kind)
            targets = [Stop(edge.target) for edge in block.edges] or [Stop(at, True)]
            recorder.record(block, [number[target] for target in targets])
        if len(recorder.roots) > op.MEMORIES:
            raise Untraceable("too many arrays")
        self.loads = recorder.loads
        self._roots = recorder.roots
        self._assembly, register_of = recorder.tape.assemble()
        self._registers = max(len(register_of), int(self._assembly.code[:, 1].max()) + 1)
        self.has_float32 = op.ROUND_TO_F32 in self._assembly.code[self._assembly.starts[1] :, 0]
        live_after = reduce(or_, [code[at].needs for at in exits], 0)
        self._ports = Ports(recorder, register_of, code[first].needs, live_after)

    def run(self, machine: Machine, registers: Registers) -> tuple[dict[Stop, Lanes], int]:
        """Take the active lanes on: where they are then, and how many instructions it took."""
        lanes, loads = machine.lanes, len(self.loads)
        most_lane_runs = MOST_LANE_LOADS // loads if loads else MOST_LANE_RUNS
        most_runs = min(max(most_lane_runs // lanes.size, 2), MOST_RUNS)
        memories = [machine.memories[root].bytes for root in self._roots]
        outputs = np.empty((self._ports.output_registers.size, lanes.size), I64)
        reached = np.empty(lanes.size, np.int32)
        listeners = machine.listeners["repeated"]
        counted = lanes.size if listeners else 0
        blocks, logs = len(self.blocks) + 1, np.empty((2, loads, counted * most_runs + 1), I64)
        counts = op.Counts(
            np.zeros((blocks, 3), I64),
            np.zeros((blocks, counted), np.uint16),
            logs[0],
            logs[1],
            np.empty(op.TILE + 1, np.uint64),
        )
        visit = op.Visit(
            lanes.ids,
            most_runs,
            (*map(_read_only, memories), *[_NO_MEMORY] * (op.MEMORIES - len(memories))),
            *self._ports.inputs(machine, registers),
            self._ports.output_registers,
            self._ports.results,
            outputs,
            reached,
            np.empty(blocks + 1, I64),
        )
        instructions, lane_instructions = op.interpret(
            self._assembly, _register_file(self._registers), visit, counts
        )
        machine.work.done += (
            instructions / INSTRUCTIONS_PER_STEP + lane_instructions / LANE_INSTRUCTIONS_PER_STEP
        )
        for repeats in self._repeats(machine, counts) if listeners else ():
            for listener in listeners:
                listener(repeats)
        groups = list(_group(lanes, reached))
        live = reduce(or_, [self._needs_at[block] for block, _ in groups])
        self._ports.write_back(registers, outputs, live)
        tiles = -(-lanes.size // op.TILE)
        return {self._stops[block]: group for block, group in groups}, instructions // tiles

    def _repeats(self, machine: Machine, counts: op.Counts) -> Iterator[Repeats]:
        totals, runs, lane_log, offset_log, _ = counts
        for number, block in enumerate(self.blocks, 1):
            threads, warps, divergent = totals[number].tolist()
            if not threads:
                continue
            lanes = self._assembly.first_logs[number], slice(threads)
            loads = [
                Loads(load.site, machine.memories[load.root], lane_log[lanes], offsets[:threads])
                for load, offsets in zip(self.loads, offset_log, strict=True)
                if load.block == number
            ]
            test = block.exit.line if block.exit.kind == "branch" else None
            ids = machine.lanes.ids
            yield Repeats(block.stretch, ids, runs[number], threads, warps, test, divergent, loads)


def _read_only(array: Any) -> Any:
    """Some arrays are so already, and the interpreter is compiled for one kind."""
    view = array.view()
    view.flags.writeable = False
    return view


def _register_file(count: int) -> op.Registers:
    room = np.empty(count * op.TILE + 8, I64)
    start = -room.ctypes.data % 64 // 8  # vector instructions are fastest on whole cache lines
    ints = room[start : start + count * op.TILE]
    views = ints, ints.view(np.uint64), ints.view(np.float64)
    return op.Registers(*views, np.empty(count, I64), np.empty(count, np.uint64))


def _group(lanes: Lanes, blocks: Any) -> Iterator[tuple[int, Lanes]]:
    while not (is_first := blocks == blocks[0]).all():
        group, lanes = lanes.split(is_first)
        yield int(blocks[0]), group
        blocks = blocks[lanes.pick]
    yield int(blocks[0]), lanes
