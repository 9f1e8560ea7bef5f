"""The blocks under construction, and the names in scope."""

from __future__ import annotations

import ast
import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from course.simulator import limits
from course.simulator.capture import Function, Opaque, Symbol, dotted
from course.simulator.compiler.ir import Block, Exit, Instruction
from course.simulator.errors import unsupported


@dataclass(eq=False)
class Scope:
    """A kernel, or one inlined call of a device function."""

    function: Function
    tree: ast.FunctionDef
    prefix: str = ""
    caller: Scope | None = None
    outer: Scope | None = None  # where a nested `def` finds its free variables
    result: str = ""
    after: Block = field(default_factory=Block)
    loops: list[tuple[Block, Block]] = field(default_factory=list)  # (continue, break)
    aliases: dict[str, Any] = field(default_factory=dict)  # variables that name a function

    def __post_init__(self) -> None:
        self.assignments = Counter(
            node.id
            if isinstance(node, ast.Name)
            else node.arg
            if isinstance(node, ast.arg)
            else node.name
            for statement in (self.tree.args, *self.tree.body)
            for node in _own_nodes(statement)
            if isinstance(node, ast.arg | ast.FunctionDef)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        )

    def owner(self, name: str) -> Scope | None:
        if name in self.assignments:
            return self
        return self.outer and self.outer.owner(name)


def _own_nodes(node: ast.AST) -> list[ast.AST]:
    """The node and all below it, short of the insides of nested functions."""
    nodes = [node]
    for each in nodes:
        if not isinstance(each, ast.FunctionDef | ast.Lambda):
            nodes.extend(ast.iter_child_nodes(each))
    return nodes


@dataclass
class Nested:
    """A `def` inside a kernel."""

    tree: ast.FunctionDef
    scope: Scope


class Builder:
    def __init__(self, function: Function) -> None:
        self.scope = Scope(function, function.tree)
        self.line = function.line(function.tree)
        self.blocks: list[Block] = []
        self.numbers = itertools.count()
        self.start(Block())

    def start(self, block: Block) -> None:
        block.position = len(self.blocks)
        self.blocks.append(block)
        self.block = block

    def end(self, kind: str, *targets: Block, then: Block | None = None, **details: Any) -> None:
        """Close the current block, and go on in `then` or in one that nothing reaches."""
        self.block.exit = Exit(kind, self.line, targets, **details)
        self.start(then or Block())

    def fall_into(self, block: Block) -> None:
        self.end("jump", block, then=block)

    def temporary(self) -> str:
        number = next(self.numbers)
        if number > limits.MAX_INSTRUCTIONS:
            raise unsupported(f"kernels of over {limits.MAX_INSTRUCTIONS:,} operations")
        return f"${number}"

    def emit(self, operation: str, *operands: str, target: str = "", **details: Any) -> str:
        target = target or self.temporary()
        self.block.instructions.append(
            Instruction(target, operation, operands, self.line, **details)
        )
        return target

    def constant(self, value: Any, name: str = "") -> str:
        return self.emit("constant", detail=(value, name))

    def known(self, node: ast.expr) -> tuple[bool, Any]:
        """Whether `node` names a global or a function, and its value if so."""
        if not (path := dotted(node)):
            return False, None
        owner = self.scope.owner(path[0])
        names = owner.aliases if owner else self.scope.function.names
        for used in range(len(path), 0, -1):
            if (name := ".".join(path[:used])) in names:
                value = names[name]
                if isinstance(value, Symbol):
                    return True, Symbol(".".join([value.name, *path[used:]]))
                return used == len(path) or isinstance(value, Opaque), value
        return False, None
