"""Type inference: one type for each variable at each point, found before anything runs."""

from __future__ import annotations

import heapq
from collections.abc import Iterator

from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context
from course.simulator.compiler.ir import Block, Instruction
from course.simulator.compiler.rules import apply_rule
from course.simulator.errors import Refusal

Environment = dict[str, types.Type]

# Only a type that nests deeper on every turn of a loop could need more.
MAX_VISITS = 100


def infer(
    blocks: list[Block], live: list[set[str]], parameters: Environment, context: Context
) -> dict[int, Environment]:
    """The types of the live variables on entry to each block that can be reached."""
    entries = {0: parameters}
    visits = [0] * len(blocks)
    pending = [0]
    while pending:
        block = blocks[heapq.heappop(pending)]
        visits[block.position] += 1
        if visits[block.position] > MAX_VISITS:
            raise Refusal("The types in this loop never settle.").at(block.exit.line)
        known = dict(entries[block.position])
        for instruction in block.instructions:
            # What fails now may succeed once a later turn of a loop has been seen.
            try:
                known[instruction.target] = type_call(instruction, known, context).type
            except Refusal:
                known.pop(instruction.target, None)
        for target in successors(block, known):
            arriving = {n: kind for n, kind in known.items() if n in live[target.position]}
            before = entries.get(target.position)
            entries[target.position] = joined = _join(before or {}, arriving, block)
            if (before is None or _differs(before, joined)) and target.position not in pending:
                heapq.heappush(pending, target.position)
    return entries


def type_call(instruction: Instruction, known: Environment, context: Context) -> Call:
    for name in instruction.operands:
        if name not in known:
            raise Refusal(
                f"`{_spelling(name)}` is used before it has a value.", "Assign to it first."
            )
    context.instruction = instruction
    return apply_rule(context, [known[name] for name in instruction.operands])


def successors(block: Block, known: Environment) -> Iterator[Block]:
    """Where `block` can lead. Like Numba, we drop a branch that a constant rules out."""
    condition = known.get(block.exit.operand or "")
    if block.exit.kind == "branch" and getattr(condition, "value", None) is not None:
        yield block.exit.targets[not getattr(condition, "value", None)]
    else:
        yield from block.exit.targets


def _join(before: Environment, arriving: Environment, source: Block) -> Environment:
    joined = dict(before)
    for name, kind in arriving.items():
        if (both := types.unify(before.get(name, kind), kind)) is None:
            raise Refusal(
                f"`{_spelling(name)}` is {before[name]} on one path and {kind} on another.",
                "In a kernel a variable has one type where paths meet: use two variables.",
            ).at(source.exit.line)
        joined[name] = both
    return joined


def _differs(before: Environment, after: Environment) -> bool:
    return any(
        kind is not before.get(name) and kind != before.get(name) for name, kind in after.items()
    )


def _spelling(variable: str) -> str:
    name = variable.rpartition(".")[2]
    return "the result" if name.startswith("$") else name
