"""Finding and parsing a function's source text."""

import ast
import inspect
from types import FunctionType

from course.simulator.errors import KernelError

# Ends each line of a source that was recovered from bytecode, before the original line number.
RECOVERED = "  # recovered from line "


def source_of(python: FunctionType) -> str:
    code = python.__code__
    if code.co_name == "<lambda>":
        return _recover(python)
    try:
        lines, _ = inspect.getsourcelines(code)
    except OSError:
        return _recover(python)
    # textwrap.dedent gives up on a comment or string that starts further left than the `def`.
    margin = lines[0][: len(lines[0]) - len(lines[0].lstrip())]
    return "".join(line.removeprefix(margin) for line in lines)


def _recover(python: FunctionType) -> str:
    from course.simulator.recovery import recover

    return recover(python)


def parse(source: str) -> ast.FunctionDef:
    try:
        match ast.parse(source).body:
            case [ast.FunctionDef() as function]:
                return function
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        pass
    raise KernelError(
        "The kernel's source is not one plain `def`.",
        advice="If its file changed after Python loaded it, load it again.",
    )
