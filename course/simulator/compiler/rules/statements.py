"""Constants, assignment, declared signatures, `print` and `raise`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from course.simulator.arrays import DeviceNDArray
from course.simulator.capture import Opaque, Symbol
from course.simulator.compiler import types
from course.simulator.compiler.context import Call, Context, known
from course.simulator.compiler.emitter import same
from course.simulator.compiler.rules.registry import RULES, rule, scalar, unknown
from course.simulator.compiler.rules.threads import INDICES, built_in_index
from course.simulator.compiler.types import Array, Scalar, Static, Tuple, Type
from course.simulator.errors import KernelError, Refusal, unsupported

ADVICE = {
    "not defined": "Check its spelling, and run the cell or import that defines it.",
    "a part of `cuda` under a name of its own": "Spell it out, starting with `cuda.`.",
    "a plain Python function": "Put @cuda.jit(device=True) above its definition.",
}


@rule("constant")
def constant(context: Context) -> Call:
    value, name = context.instruction.detail
    if isinstance(value, Symbol) and value.name in INDICES:
        return built_in_index(value.name)

    def describe(value: Any) -> tuple[Type, Any]:
        if isinstance(value, np.ndarray | np.void | DeviceNDArray):
            return context.global_array(value, name)
        if isinstance(value, int | float | complex | np.number | np.bool_):
            call = known(value, literal=isinstance(value, int))
            return call.type, call.value
        if isinstance(value, tuple):
            return types.of_tuple(value, describe)
        if isinstance(value, Opaque):
            advice = ADVICE.get(value.description, "Use a number, a tuple or a NumPy array.")
            problem = f"`{name}` is {value.description}"
            if value.description != "not defined":
                problem += ", which a kernel can't use"
            raise Refusal(f"{problem}.", advice)
        if isinstance(value, Symbol) and value.name.startswith("cuda.") and value.name not in RULES:
            if any(index.startswith(f"{value.name}.") for index in INDICES):
                raise unsupported(f"`{name}` as a whole", f"Choose an axis, such as {name}.x.")
            raise unknown(value.name)
        return Static(value), None

    kind, runtime_value = describe(value)
    return Call(kind, value=runtime_value)


@rule("copy")
def copy(context: Context, value: Type) -> Call:
    return Call(value, same)


@rule("default")
def default(context: Context, value: Type) -> Call:
    """A literal argument reaches a device function as a literal, but a default doesn't."""
    return Call(replace(value, literal=False) if isinstance(value, Scalar) else value, same)


@rule("step")
def step(context: Context) -> Call:
    return Call(types.NONE)


@rule("kernel result")
def kernel_result(context: Context, value: Type) -> Call:
    if value != types.NONE:
        raise Refusal(
            "A kernel can't return a value.",
            "Pass in an array, and store the result in it. (To call this function from a kernel, "
            "leave out the [blocks, threads].)",
        )
    return Call(types.NONE)


@rule("choose signature")
def choose_signature(context: Context, *arguments: Type) -> Call:
    def score(given: Type, declared: Any) -> int:
        if isinstance(declared, tuple):
            fits = isinstance(given, Array) and (given.dtype, given.ndim) == declared[:2]
            return 0 if fits else -(10**6)
        if declared is None or declared.names:
            return 0
        if not isinstance(given, Scalar):
            return -(10**6)
        return int(given.dtype == declared) + int(np.can_cast(given.dtype, declared))

    scores = {
        signature: sum(map(score, arguments, signature.parameters))
        for signature in context.instruction.detail
        if len(signature.parameters) == len(arguments)
    }
    if max(scores.values(), default=-1) < 0:
        listed = ", ".join(map(str, arguments))
        raise Refusal(f"No signature of this device function takes ({listed}).")
    return Call(Static(max(scores, key=scores.__getitem__)))


@rule("declared")
def as_declared(context: Context, value: Type, chosen: Static) -> Call:
    place = context.instruction.detail
    declared = chosen.value.result if place is None else chosen.value.parameters[place]
    if isinstance(declared, np.dtype) and isinstance(value, Scalar):
        return scalar(declared, same, declared)
    return Call(value, same)


@rule("fail")
def fail(context: Context) -> Call:
    problem, line = context.instruction.detail, context.instruction.line

    def run(machine: Any) -> None:
        raise KernelError(f"{problem} in {machine.describe_thread(0)}.", line)

    return Call(types.NONE, run, machine=True)


@rule("divisor")
def require_nonzero(context: Context, divisor: Type) -> Call:
    line = context.instruction.line

    def run(machine: Any, values: Any) -> None:
        if np.any(is_zero := values == 0):
            thread = machine.describe_thread(int(np.argmax(is_zero)))
            raise KernelError(f"Division by zero in {thread}.", line, "Test the divisor first.")

    return Call(types.NONE, run if isinstance(divisor, Scalar) else None, machine=True)


@rule("builtins.print")
def print_line(context: Context, *items: Type) -> Call:
    def text(kind: Type, value: Any, lane: int) -> str:
        match kind:
            case Static(str(string)):
                return string
            case Tuple(parts, "tuple"):
                shown = [text(p, v, lane) for p, v in zip(parts, value, strict=True)]
                return f"({', '.join(shown)}{',' * (len(shown) == 1)})"
            case Scalar(dtype) if dtype.kind != "c":
                number = value[lane] if value.ndim else value
                return f"{number:f}" if dtype.kind == "f" else str(number)
        if isinstance(kind, Static):
            raise unsupported(f"printing {kind}")
        raise Refusal(f"A kernel can't print {kind}.", "Print real numbers, one by one.")

    def example(kind: Type) -> Any:
        return tuple(map(example, kind.items)) if isinstance(kind, Tuple) else np.int64(0)

    for kind in items:
        text(kind, example(kind), 0)

    def run(machine: Any, *values: Any) -> None:
        machine.printer.print(
            " ".join(text(kind, value, lane) for kind, value in zip(items, values, strict=True))
            for lane in range(machine.lanes.size)
        )

    return Call(types.NONE, run, machine=True)
