"""Finding a function in the notebook cell as it was typed.

IPython drops a cell's opening blank lines and `%%` magics before it numbers the lines, and keeps
no source for what `%%time` runs.
"""

import inspect
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from types import CodeType
from typing import Any


def running_shell() -> Any:
    """IPython's shell, or None outside it. Asking never imports IPython."""
    return sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None


def typed_lines(code: CodeType, known: list[str]) -> tuple[list[str], int]:
    """The function's lines, and its first one's number. `known` is what Python has of them."""
    shell = running_shell()
    for cell in reversed(shell.history_manager.input_hist_raw) if shell else ():
        if f"def {code.co_name}" not in cell:
            continue
        lines = [f"{line}\n" for line in cell.split("\n")]
        dropped = len(list(takewhile(_is_dropped, lines)))
        first = dropped + code.co_firstlineno
        rest = lines[first - 1 :]
        if known and rest[: len(known)] == known:
            return known, first
        with suppress(SyntaxError):
            if not known and code in _codes(compile("".join(lines[dropped:]), "", "exec")):
                return inspect.getblock(rest), first
    return known, code.co_firstlineno


def _is_dropped(line: str) -> bool:
    return line.isspace() or line.startswith("%%")


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
