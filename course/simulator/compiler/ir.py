"""Basic blocks of three-address instructions.

Blocks are numbered in source order. Running the lowest-numbered block that any lane has reached
makes lanes wait for each other wherever branches join.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from course.simulator.events import Line


@dataclass(eq=False, slots=True)
class Instruction:
    target: str
    operation: str  # a key of rules.RULES
    operands: tuple[str, ...]
    line: Line
    detail: Any = None  # a constant, an attribute's name, or the source text of an array
    keywords: tuple[str, ...] = ()  # names of the last operands
    name: str = ""  # the variable that the source assigns the result to


@dataclass(eq=False, slots=True)
class Exit:
    """How a block ends.

    kind:    "jump"; "branch" (on `operand`, to the first target if true); "return" and "end"
             (a thread leaves early, or runs off the end); or a gate, where lanes wait for each
             other: "block", "grid", and with a mask in `operand`, "warp", "vote" and "shuffle".
    """

    kind: str
    line: Line
    targets: tuple[Block, ...] = ()
    operand: str | None = None
    enters: Loop | None = None
    repeats: Loop | None = None


@dataclass(eq=False, slots=True)
class Block:
    position: int = -1
    instructions: list[Instruction] = field(default_factory=list)
    exit: Exit = field(init=False)


@dataclass(eq=False, slots=True)
class Loop:
    """A `while` loop, which may wait for another thread or never end."""

    line: Line
    head: Block
    last: int = -1  # the position of its last block


def live_variables(blocks: list[Block]) -> list[set[str]]:
    """For each block, the variables whose values it or a later block may still read."""
    live: list[set[str]] = []
    written: list[set[str]] = []
    for block in blocks:
        reads = {block.exit.operand} if block.exit.operand else set()
        for instruction in reversed(block.instructions):
            reads.discard(instruction.target)
            reads.update(instruction.operands)
        live.append(reads)
        written.append({instruction.target for instruction in block.instructions})
    changed = True
    while changed:
        changed = False
        for block in reversed(blocks):
            mine = live[block.position]
            for target in block.exit.targets:
                if more := live[target.position] - written[block.position] - mine:
                    mine |= more
                    changed = True
    return live


def barrier_phases(blocks: list[Block]) -> list[frozenset[int]]:
    """For each block, the barriers that can be the last one passed before it (0 for none)."""
    phases: list[set[int]] = [set() for _ in blocks]
    barriers = [block for block in blocks if block.exit.kind in ("block", "grid")]
    for start in [blocks[0], *(barrier.exit.targets[0] for barrier in barriers)]:
        pending = [start]
        while pending:
            block = pending.pop()
            if start.position not in phases[block.position]:
                phases[block.position].add(start.position)
                if block.exit.kind not in ("block", "grid"):
                    pending.extend(block.exit.targets)
    return list(map(frozenset, phases))
