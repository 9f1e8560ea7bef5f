"""One rule for each operation: given its operands' types, it says what comes out and how."""

from course.simulator.compiler.rules import (  # noqa: F401 (importing registers them)
    arithmetic,
    arrays,
    atomics,
    indexing,
    mathematics,
    sequences,
    statements,
    threads,
)
from course.simulator.compiler.rules.registry import apply_rule

__all__ = ["apply_rule"]
