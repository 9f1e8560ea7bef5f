"""Turning one typed block into a Python function that calls NumPy.

The generated text holds only names made here, never anything from the kernel's source.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from course.simulator.compiler import types
from course.simulator.compiler.casts import converter
from course.simulator.compiler.context import Call
from course.simulator.compiler.ir import Instruction


class Emitter:
    def __init__(self, slot: Callable[[str, types.Type], int]) -> None:
        self._slot = slot
        self._lines: list[tuple[str, str, list[str]]] = []  # result, function, arguments
        self._constants: dict[str, Any] = {}
        self._holders: dict[str, str] = {}  # the Python name that holds each variable
        self._converted: dict[tuple[str, Any], str] = {}
        self.assigned: set[str] = set()

    def __len__(self) -> int:
        return len(self._lines)

    def constant(self, value: Any) -> str:
        name = f"c{len(self._constants)}"
        self._constants[name] = value
        return name

    def call(self, function: Any, *arguments: str) -> str:
        result = f"v{len(self._lines)}"
        name = function if isinstance(function, str) else self.constant(function)
        self._lines.append((result, name, list(arguments)))
        return result

    def read(self, variable: str, kind: types.Type, wanted: types.Type | None = None) -> str:
        if variable not in self._holders:
            if isinstance(kind, types.Static):
                holder = "None"
            elif isinstance(kind, types.Scalar) and kind.value is not None:
                holder = self.constant(kind.value)
            else:
                holder = self.call("read", str(self._slot(variable, kind)))
            self._holders[variable] = holder
        holder = self._holders[variable]
        if wanted is None or (convert := converter(kind, wanted)) is None:
            return holder
        if holder in self._constants:
            return self.constant(convert(self._constants[holder]))
        key = holder, types.storage(wanted)
        if key not in self._converted:
            self._converted[key] = self.call(convert, holder)
        return self._converted[key]

    def write(self, variable: str, kind: types.Type, stored: types.Type) -> None:
        if not isinstance(stored, types.Static):
            holder = self.read(variable, kind, stored)
            self.call("write", str(self._slot(variable, stored)), holder)

    def operands(self, instruction: Instruction, call: Call, kinds: list[types.Type]) -> list[str]:
        casts = (*call.casts, *[None] * len(kinds))
        return [
            self.read(name, kind, None if cast is None else types.Scalar(cast))
            for name, kind, cast in zip(instruction.operands, kinds, casts, strict=False)
        ]

    def instruction(self, instruction: Instruction, call: Call, kinds: list[types.Type]) -> None:
        if instruction.operation == "copy":
            holder = self.read(instruction.operands[0], kinds[0])
        elif call.run is None:
            holder = self.constant(call.value)
        else:
            operands = self.operands(instruction, call, kinds)
            holder = (
                operands[0]
                if call.run is same
                else self.call(call.run, *["machine"] * call.machine, *operands)
            )
        self._holders[instruction.target] = holder
        self.assigned.add(instruction.target)

    def finish(self, result: str = "None") -> Callable[..., Any]:
        """Compile the function. Values are freed early, so that their memory is reused warm."""
        needed, body = {result}, [f"return {result}"]
        for name, function, arguments in reversed(self._lines):
            if last_uses := {a for a in arguments if a[0] == "v"} - needed:
                body.append(f"del {', '.join(last_uses)}")
            assignment = f"{name} = " if name in needed else ""
            body.append(f"{assignment}{function}({', '.join(arguments)})")
            needed.update(arguments)
        source = "def block(machine, read, write):\n    " + "\n    ".join(reversed(body))
        exec(compile(source, "<kernel block>", "exec"), self._constants)
        function_: Callable[..., Any] = self._constants["block"]
        return function_


def same(value: Any, *_: Any) -> Any:
    """The `run` of an instruction that only converts its first operand."""
    return value
