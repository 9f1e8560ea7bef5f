"""A Python function's syntax tree, and the names in it."""

import ast
import dis
import inspect
from functools import lru_cache
from types import CodeType
from typing import Any

from course.errors import CourseError

Definition = ast.FunctionDef | ast.Lambda


def definition(code: CodeType) -> Definition:
    try:
        lines, _ = inspect.findsource(code)
    except OSError:
        lines = []
    # Several lambdas can start on one line: take the smallest that holds all the instructions.
    candidates = [node for node in _definitions("".join(lines)) if _could_be(node, code)]
    if not candidates:
        raise CourseError(
            f"The source of {code.co_name} cannot be read, so its recording cannot be looked up. "
            "Define it in a notebook cell or a file."
        )
    return candidates[-1]


@lru_cache(maxsize=64)
def _definitions(source: str) -> list[Definition]:
    """Outer functions come before those inside them."""
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, Definition)]


def _could_be(node: Definition, code: CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        first_line = node.decorator_list[0].lineno if node.decorator_list else node.lineno
        return (node.name, first_line) == (code.co_name, code.co_firstlineno)
    if ("<lambda>", node.lineno) != (code.co_name, code.co_firstlineno):
        return False
    places: list[Any] = [
        step.positions
        for step in dis.get_instructions(code)
        if step.opname != "RETURN_VALUE" and step.positions and step.positions.end_col_offset
    ]
    if not places:  # Python 3.12 gives no place to a lambda that only returns a constant
        body = compile(ast.Expression(node.body), "", "eval")
        return not body.co_names and body.co_consts[-1:] == code.co_consts[-1:]
    start, end = (node.body.lineno, node.body.col_offset), (node.end_lineno, node.end_col_offset)
    return all(
        start <= (place.lineno, place.col_offset)
        and (place.end_lineno, place.end_col_offset) <= end
        for place in places
    )


def global_names(code: CodeType) -> set[str]:
    """The globals that `code` reads, counting the functions inside it."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"}
    return names.union(*(global_names(c) for c in code.co_consts if isinstance(c, CodeType)))
