"""Which lanes run next: always those at the lowest position, so that branches join again."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from course.simulator.compiler.ir import Loop
from course.simulator.compiler.program import Code, Edge, Program, leads_to
from course.simulator.errors import KernelError
from course.simulator.events import Branch
from course.simulator.limits import LANES_PER_STEP, loop_steps
from course.simulator.runtime import pairing
from course.simulator.runtime.collectives import FULL_MASK
from course.simulator.runtime.gates import Gates
from course.simulator.runtime.lanes import Lanes, Registers, merge, take
from course.simulator.runtime.machine import Machine
from course.simulator.runtime.progress import LoopWatch
from course.simulator.tight.shortcuts import Shortcuts


class Scheduler:
    def __init__(
        self, program: Program, code: dict[int, Code], machine: Machine, shortcuts: Shortcuts
    ) -> None:
        self._program, self._code, self._machine = program, code, machine
        self._registers = Registers(program.slot_types, machine.everyone, machine.width)
        self._gates = Gates(machine)
        self._ready: dict[int, list[Lanes]] = {}
        self._waiting: dict[int, tuple[Lanes, Any]] = {}  # at the gate that ends this block
        # Lanes in a loop that waits for others, with the memory version if only that can help.
        self._spinning: list[tuple[int, Lanes, LoopWatch, int | None]] = []
        self._loops: dict[Loop, LoopWatch] = {}
        self._shortcuts = shortcuts

    def run(self, arguments: tuple[Any, ...]) -> None:
        for slot, value in zip(self._program.parameter_slots, arguments, strict=True):
            self._registers.write(slot, value)
        self._run_group(0, self._machine.everyone)
        while self._ready or self._unblock():
            position = min(self._ready)
            self._run_group(position, merge(self._ready.pop(position), self._machine.everyone))

    def _activate(self, lanes: Lanes, also_needed: int = 0) -> None:
        for position in self._ready:
            also_needed |= self._code[position].needs
        for position, *_ in self._spinning:
            also_needed |= self._code[position].needs
        for position in self._waiting:
            also_needed |= self._code[position].edges[0].needs
        self._machine.lanes = self._registers.lanes = lanes
        self._registers.needed_elsewhere = also_needed

    def _run_group(self, position: int, lanes: Lanes) -> None:
        """Run lanes until they part, wait, end, or reach a position that others are not past."""
        self._activate(lanes)
        machine, work = self._machine, self._machine.work
        read, write = self._registers.read, self._registers.write
        on_execute, on_branch = machine.listeners["executed"], machine.listeners["branched"]
        horizon = min(self._ready, default=math.inf)
        weight = 1 + lanes.size / LANES_PER_STEP
        loops = self._program.loops
        while position < horizon:
            if position in loops and loops[position].last < horizon and self._run_tightly(position):
                return
            code = self._code[position]
            exit_ = code.exit
            work.done += code.cost * weight
            if work.done > work.limit:
                raise work.overrun(exit_.line)
            for listener in on_execute:
                listener(code.stretch, lanes.ids)
            result = code.run(machine, read, write)
            kind = exit_.kind
            if kind == "branch":
                taken = _agreed(result)
                for listener in on_branch:
                    listener(Branch(exit_.line, lanes.ids, taken))
                if not isinstance(taken, bool):
                    self._shortcuts.parted_at.add(position)
                    chosen, rest = lanes.split(taken)
                    self._follow(code.edges[0], chosen, code.edges[1].needs)
                    self._follow(code.edges[1], rest)
                    return
                edge = code.edges[not taken]
            elif kind == "jump":
                edge = code.edges[0]
            elif kind in ("return", "end"):
                if self._ready or self._waiting or self._spinning:
                    self._gates.leave(lanes, kind == "end" or self._went_round(position, lanes))
                return
            elif self._arrive(position, lanes, FULL_MASK if result is None else result):
                edge = code.edges[0]
            else:
                return
            if edge.convert:
                edge.convert(machine, read, write)
            position = edge.target
            if exit_.enters:
                self._watch(exit_.enters)
            elif exit_.repeats and self._spins(self._loops[exit_.repeats], position, lanes):
                return
        self._ready.setdefault(position, []).append(lanes)

    def _watch(self, loop: Loop) -> None:
        deadline = self._machine.work.done + loop_steps()
        self._loops[loop] = LoopWatch(loop.line, self._program.steering[loop], deadline)

    def _run_tightly(self, first: int) -> bool:
        """Take the active lanes through the loop that starts here, or part of it, if that pays."""
        if not (groups := self._shortcuts.take(first, self._machine, self._registers)):
            return False
        last = self._program.loops[first].last
        for (position, has_returned), lanes in groups.items():
            if has_returned:
                self._gates.leave(lanes, self._went_round(position, lanes))
            else:
                self._ready.setdefault(position, []).append(lanes)
        if min(self._ready, default=math.inf) <= last:
            for inner in self._program.steering:
                if first < inner.head.position <= last:
                    self._watch(inner)
        return True

    def _went_round(self, position: int, lanes: Lanes) -> Any:
        """Which returning lanes got here past a barrier at which their block still waits."""
        per_block = self._machine.launch.lanes_per_block
        skipped: Any = False
        for gate, (waiting, _) in self._waiting.items():
            if self._code[gate].exit.kind == "block" and leads_to(self._code, gate, position):
                skipped = skipped | np.isin(lanes.ids // per_block, waiting.ids // per_block)
        return skipped

    def _follow(self, edge: Edge, lanes: Lanes, also_needed: int = 0) -> None:
        if edge.convert:
            self._activate(lanes, also_needed)
            edge.convert(self._machine, self._registers.read, self._registers.write)
        self._ready.setdefault(edge.target, []).append(lanes)

    def _spins(self, watch: LoopWatch, position: int, lanes: Lanes) -> bool:
        verdict = watch.turn(self._machine, self._registers)
        if verdict != "busy":
            version = watch.version if verdict == "stuck" else None
            self._spinning.append((position, lanes, watch, version))
        return verdict != "busy"

    def _arrive(self, position: int, lanes: Lanes, masks: Any) -> bool:
        """Bring lanes to a gate; true if exactly these go straight through."""
        if position in self._waiting:
            earlier, earlier_masks = self._waiting.pop(position)
            by_lane = np.empty(self._machine.width, np.uint32)
            by_lane[earlier.ids], by_lane[lanes.ids] = earlier_masks, masks
            lanes = merge([earlier, lanes], self._machine.everyone)
            self._release(position, lanes, by_lane[lanes.ids])
            return False
        gate = self._code[position].exit
        if _agreed(self._gates.complete(gate, lanes, masks)) is True:
            self._gates.announce(gate, lanes, masks)
            return True
        self._release(position, lanes, masks)
        return False

    def _release(self, position: int, lanes: Lanes, masks: Any) -> None:
        """Let through the lanes that have nobody left to wait for; the others wait."""
        complete = self._gates.complete(self._code[position].exit, lanes, masks)
        self._let_through(position, lanes, masks, complete)

    def _let_through(self, position: int, lanes: Lanes, masks: Any, chosen: Any) -> None:
        code, complete = self._code[position], _agreed(chosen)
        if complete is False:
            self._waiting[position] = lanes, masks
            return
        if complete is not True:
            lanes, rest = lanes.split(complete)
            self._waiting[position], masks = (rest, take(masks, rest.pick)), take(masks, lanes.pick)
        self._gates.announce(code.exit, lanes, masks)
        self._follow(code.edges[0], lanes)

    def _unblock(self) -> bool:
        """Nothing is ready: find lanes that can move after all. False when all have ended."""
        for position in list(self._waiting):
            self._release(position, *self._waiting.pop(position))
        if not self._ready and len(self._waiting) > 1:
            for positions in pairing.siblings(self._code, list(self._waiting)):
                self._pair(positions)
        if not self._ready:
            self._wake_spinners()
        if not self._ready and self._waiting:
            self._force_gates()
        if not self._ready and self._spinning:
            _, self._machine.lanes, watch, _ = self._spinning[0]
            raise KernelError(
                f"This loop never ends: {self._machine.describe_thread(0)} waits for memory that "
                "no running thread will change.",
                watch.line,
                "Check that the loop moves on, or that a lock is released on every path. A block "
                "must not wait for one that may not have started.",
            )
        return bool(self._ready)

    def _pair(self, positions: list[int]) -> None:
        """Carry out one shuffle or vote across these gates, for lanes that lack nobody now."""
        machine, groups, operands = self._machine, [], []
        for position in positions:
            exchange: Any = self._code[self._code[position].edges[0].target].exchange
            groups.append(lanes := self._waiting[position][0])
            self._activate(lanes)
            operands.append(exchange.operands(machine, self._registers.read, None))
        machine.lanes = met = merge(groups, machine.everyone)
        pooled = pairing.pooled(groups, operands)
        complete = np.zeros(machine.width, np.bool_)
        complete[met.ids] = self._gates.complete(self._code[positions[0]].exit, met, pooled[0])
        done = met.split(complete[met.ids])[0]
        results = take(exchange.combine(machine, *pooled), done.pick)
        machine.paired = machine.paired or pairing.Results(machine.width)
        machine.paired.keep(exchange.form, done, results)
        for position in positions:
            lanes, masks = self._waiting.pop(position)
            self._let_through(position, lanes, masks, complete[lanes.ids])

    def _wake_spinners(self) -> None:
        spinning, self._spinning = self._spinning, []
        for entry in spinning:
            position, lanes, watch, version = entry
            if version == watch.memory_version(self._machine):
                self._spinning.append(entry)
            else:
                self._ready.setdefault(position, []).append(lanes)

    def _force_gates(self) -> None:
        """Lanes wait at different gates. Open them, so that the launch can show the damage."""
        kinds = {position: self._code[position].exit.kind for position in self._waiting}
        syncwarps = [position for position, kind in kinds.items() if kind == "warp"]
        if len(syncwarps) > 1:
            # Calls of syncwarp on different lines pair up, which is no fault.
            groups = [self._waiting[position][0] for position in syncwarps]
            masks = pairing.pooled(groups, [self._waiting[position][1] for position in syncwarps])
            met = merge(groups, self._machine.everyone)
            self._gates.announce(self._code[syncwarps[0]].exit, met, masks)
        elif self._spinning:
            return
        inner = [position for position, kind in kinds.items() if kind not in ("block", "grid")]
        for position in sorted(syncwarps if len(syncwarps) > 1 else inner or kinds):
            lanes, masks = self._waiting.pop(position)
            if len(syncwarps) <= 1:
                self._gates.announce(self._code[position].exit, lanes, masks, forced=True)
            self._follow(self._code[position].edges[0], lanes)


def _agreed(votes: Any) -> Any:
    """A bool if all lanes agree, else their votes."""
    if type(votes) is not np.ndarray:
        return bool(votes)
    count = np.count_nonzero(votes)
    return votes if 0 < count < votes.size else bool(count)
