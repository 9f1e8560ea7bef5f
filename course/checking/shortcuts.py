"""Right outputs that skip the point: work done by the host, by one thread or by the package."""

from __future__ import annotations

import ast
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.checking.hostwork import sign_of_host_work
from course.checking.outputs import Fault
from course.checking.trial import TUNED_KERNELS, Trial
from course.checking.watcher import Busiest

SMALL_PROBLEM = 64  # elements: below this, one thread may as well do it
TELLING_PROBLEM = 512  # elements: from here on, host work shows in any case, not just the last
FEW_WRITES = 8  # an honest thread may happen to place all of a result with fewer values
LONG_KERNEL = 10  # statements: a shorter kernel may equal the package's by chance


def shortcut(trial: Trial, answer: Any) -> Fault | None:
    """Look at a trial whose output is right, on a case large enough to tell."""
    if trial.exercise.kind == "function":
        message = "Your function calls the course's own answer. Write your own."
        return Fault("package kernel", message) if trial.borrowed else None
    for kernel in trial.watcher.kernels.values():
        borrowed = any(Path(f.file).is_relative_to(TUNED_KERNELS) for f in kernel.functions())
        if borrowed or _body(kernel.tree) in _tuned_bodies():
            message = f"`{kernel.name}` is, or calls, the course's own tuned code. Write your own."
            return Fault("package kernel", message)
    if fault := host_work(trial, answer):
        return fault
    if not trial.exercise.allow_one_thread and _one_thread_does_it_all(trial):
        message = "The values are right, but a single thread does the whole job. Share it out."
        return Fault("one thread", message)
    return None


def host_work(trial: Trial, answer: Any) -> Fault | None:
    if trial.exercise.kind != "function" and (sign := sign_of_host_work(trial, answer)):
        return Fault("host work", f"The values are right, but kernels must compute them: {sign}.")
    return None


def _one_thread_does_it_all(trial: Trial) -> bool:
    launches = trial.watcher.busiest
    outputs = max((result.size for result in trial.results()), default=1)
    if _one_thread_does(launches, trial.case.elements, outputs):
        return True
    # A sparse job is far smaller than its arrays, so measure it by what it reads and places too.
    read = min(sum(b.elements_read for b in launches), trial.case.elements)
    placed = _values_placed(trial)
    return _one_thread_does(launches, max(read, placed), max(placed, FEW_WRITES))


def _one_thread_does(launches: list[Busiest], size: int, outputs: int) -> bool:
    """Whether one thread does a job of `size` elements that has `outputs` values to write."""
    if size < SMALL_PROBLEM:
        return False
    alone = sum(b.accesses for b in launches if 2 * b.accesses > b.launch_accesses)
    # The second test catches every thread doing the whole job, side by side.
    return alone >= size / 2 or any(
        b.accesses >= 0.9 * size and b.writes >= 0.9 * outputs for b in launches
    )


def _values_placed(trial: Trial) -> int:
    """The most elements of any one result that are compared, changed and not mere background."""
    results = trial.results()[len(trial.case.outputs) :]
    counts = [_outside_background(returned) for returned in results]
    for out in trial.case.outputs.values():
        expected = np.atleast_1d(out.expected)
        compared = np.broadcast_to(out.where, expected.shape)
        count = _outside_background(expected[compared])
        if out.start is not None:
            start = np.empty_like(expected)
            start[...] = out.start
            count = min(count, int(np.count_nonzero(compared & (expected != start))))
        counts.append(count)
    return max(counts, default=0)


def _outside_background(array: NDArray[Any]) -> int:
    """How many elements differ from the commonest."""
    return array.size - int(np.unique(array, return_counts=True)[1].max(initial=0))


def _body(function: ast.AST) -> str:
    assert isinstance(function, ast.FunctionDef)
    return ast.unparse(ast.Module(function.body[bool(ast.get_docstring(function)) :], []))


@cache
def _tuned_bodies() -> frozenset[str]:
    """Read from the source, since a kernel sent as data may claim to come from any file."""
    return frozenset(
        _body(node)
        for file in TUNED_KERNELS.glob("*.py")
        for node in ast.walk(ast.parse(file.read_text("utf-8")))
        if isinstance(node, ast.FunctionDef)
        and node.decorator_list
        and sum(isinstance(part, ast.stmt) for part in ast.walk(node)) > LONG_KERNEL
    )
