"""The table of rules, and the checks that they share."""

from __future__ import annotations

import difflib
import inspect
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

from course.simulator.compiler import types
from course.simulator.compiler.casts import cast
from course.simulator.compiler.context import Call, Context, known
from course.simulator.errors import Refusal, unsupported

Rule = TypeVar("Rule", bound=Callable[..., Call])
RULES: dict[str, Callable[..., Call]] = {}

_KINDS = {"biufc": "a number", "biuf": "a real number", "iu": "a whole number"}
_WHOLE_ARRAY = """sum min max amin amax mean prod any all argmin argmax var std
    nansum nanmin nanmax nanmean nanprod ndindex nditer ndenumerate""".split()
_signature = cache(inspect.signature)


def rule(*names: str) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, function))
        return function

    return register


def apply_rule(context: Context, operands: list[types.Type]) -> Call:
    instruction = context.instruction
    if (function := RULES.get(instruction.operation)) is None:
        raise unknown(instruction.operation)
    split = len(operands) - len(instruction.keywords)
    keywords = dict(zip(instruction.keywords, operands[split:], strict=True))
    try:
        _signature(function).bind(context, *operands[:split], **keywords)
    except TypeError as error:
        raise Refusal(f"This call of `{spelling(context)}` doesn't fit: {error}.") from None
    if not all(isinstance(kind, types.Scalar) and kind.value is not None for kind in operands):
        return function(context, *operands[:split], **keywords)
    arithmetic = context.arithmetic.copy()
    call = function(context, *operands[:split], **keywords)
    if call.machine or call.run is None or not isinstance(call.type, types.Scalar):
        return call
    context.arithmetic = arithmetic  # a compiler works constants out, so they cost nothing
    values: list[Any] = [getattr(kind, "value", None) for kind in operands]
    for place, dtype in enumerate(call.casts):
        if dtype is not None:
            values[place] = cast(values[place].dtype, dtype)(values[place])
    if instruction.operation == "copy":
        return replace(call, value=values[0])
    return known(call.run(*values), literal=instruction.detail is True)


def spelling(context: Context) -> str:
    return _short(context.instruction.operation)


def _short(name: str) -> str:
    return name.removeprefix("builtins.").removeprefix("method").replace("numpy.", "np.")


def unknown(name: str) -> Refusal:
    """Explain a function that has no rule."""
    library, _, last = name.rpartition(".")
    if library == "numpy":
        if hasattr(math, last):
            return Refusal(f"A kernel can't call `np.{last}`.", f"Use math.{last}.")
        if last in _WHOLE_ARRAY:
            return unsupported(f"`np.{last}` in a kernel", "Loop over the elements.")
        return Refusal(
            f"A kernel can't call `np.{last}`: most of NumPy works only on the host.",
            "Make arrays on the host and pass them in, or use cuda.local.array(size, dtype). "
            "Work on one element at a time, with `math`.",
        )
    if library == "method":
        return unsupported(f"the method `.{last}()` in a kernel", "Loop over the elements.")
    if name.startswith("cuda."):
        close = difflib.get_close_matches(name, RULES, 1, cutoff=0.85)
        if close:
            return Refusal(f"There is no `{name}`.", f"Did you mean {close[0]}?")
        return unsupported(f"`{name}` in a kernel")
    if last in (
        "isinstance",
        "type",
        "iter",
        "next",
        "hash",
        "map",
        "filter",
        "any",
        "all",
        "tuple",
    ):
        return unsupported(f"`{last}` in a kernel")
    return Refusal(f"A kernel can't call `{_short(name)}`.", "Do that part on the host.")


def number(context: Context, kind: types.Type, kinds: str = "biufc") -> types.DType:
    """The dtype of an operand that must be a number of one of these NumPy kinds."""
    if isinstance(kind, types.Scalar) and kind.dtype.kind in kinds:
        return kind.dtype
    wanted = _KINDS.get(kinds, "a whole number or a bool")
    advice = "Index the array to get one element." if isinstance(kind, types.Array) else ""
    raise Refusal(f"`{spelling(context)}` needs {wanted} here, not {kind}.", advice)


def literal_int(kind: types.Type) -> int | None:
    is_literal = isinstance(kind, types.Scalar) and kind.literal and kind.dtype.kind in "iu"
    return int(getattr(kind, "value", 0)) if is_literal else None


def scalar(dtype: Any, run: Callable[..., Any], *casts: Any, machine: bool = False) -> Call:
    return Call(types.Scalar(dtype), run, casts, machine)
