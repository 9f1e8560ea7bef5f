"""The third tier: the profiler's counters against the exercise's limits."""

from __future__ import annotations

from course.analyses.counters import Counters
from course.analyses.report import Report
from course.checking.model import Limit
from course.simulator.errors import quote

# These depend on whether NVIDIA's compiler is installed, and marks must not.
_MACHINE_DEPENDENT = ("registers_per_thread", "theoretical_occupancy_percent")
_WHOLE_LAUNCH = ("threads", "blocks", "idle", "busiest", "arithmetic_in", "integer_in")


def assess(limit: Limit, report: Report, elements: int) -> tuple[bool, str]:
    """Whether the limit is kept, and a line that says so."""
    value = _measure(limit, report, elements)
    kept = value <= limit.bound if limit.is_ceiling else value >= limit.bound
    label = limit.label or _label(limit)
    bound = f"{'at most' if limit.is_ceiling else 'at least'} {_number(limit.bound)}"
    shown = _number(value)
    if kept:
        return True, f"{label}: {shown} (budget: {bound})."
    if shown == _number(limit.bound):
        shown = f"{value:.6g}"
    lines = [f"{label}: {shown}, but the budget is {bound}.", _worst_line(limit, report)]
    return False, "\n".join(filter(None, [*lines, limit.advice]))


def _worst_line(limit: Limit, report: Report) -> str:
    """The source line that does most to break the limit, if the counter is one that lines have."""
    name = limit.counter
    if not isinstance(name, str) or not hasattr(Counters, name) or name.startswith(_WHOLE_LAUNCH):
        return ""
    if not limit.is_ceiling and not isinstance(getattr(Counters, name), property):
        return ""  # No line is to blame for too few of something.
    values = {line: counters[name] for line, counters in report.total.lines.items()}
    if len(set(values.values())) < 2:
        return ""
    return quote((max if limit.is_ceiling else min)(values, key=values.__getitem__))


def _measure(limit: Limit, report: Report, elements: int) -> float:
    if limit.counter in _MACHINE_DEPENDENT:
        raise ValueError(f"{limit.counter} differs between machines, so it can't be in a budget")
    value = limit.counter(report) if callable(limit.counter) else report[limit.counter]
    if limit.per is None:
        return value
    return value / max(1, elements if limit.per == "element" else report[limit.per])


def _label(limit: Limit) -> str:
    name = limit.counter if isinstance(limit.counter, str) else limit.counter.__name__
    if limit.per:
        name += f" per {limit.per.removesuffix('s')}"
    return name.replace("_percent", " (%)").replace("_", " ").capitalize()


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
