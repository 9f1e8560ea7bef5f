"""Right outputs that skip the point: work done by the host, by one thread or by the package."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from course.checking.cases import OnHost
from course.checking.comparing import plain
from course.checking.outputs import Fault, output_fault
from course.checking.trial import Trial, run
from course.checking.watcher import Blinder
from course.simulator.events import observe

TUNED_KERNELS = Path(__file__).parents[1] / "kernels"
SMALL_PROBLEM = 64  # elements: below this, one thread may as well do it
SMALL_DOWNLOAD = 512  # bytes: room for counts, totals and partial sums
SMALL_TABLE = 256  # different values: room for coefficients and lookup tables
LONG_KERNEL = 10  # statements: a shorter kernel may equal the package's by chance


def shortcut(trial: Trial, answer: Any) -> Fault | None:
    """Look at a trial whose output is right, on a case large enough to tell."""
    for kernel in trial.watcher.kernels.values():
        borrowed = any(Path(f.file).is_relative_to(TUNED_KERNELS) for f in kernel.functions())
        if borrowed or _body(ast.parse(kernel.source).body[0]) in _tuned_bodies():
            message = f"`{kernel.name}` is, or calls, the course's own tuned code. Write your own."
            return Fault("package kernel", message)
    if sign := _sign_of_host_work(trial, answer):
        return Fault("host work", f"The values are right, but kernels must compute them: {sign}.")
    if not trial.exercise.allow_one_thread and _one_thread_does_it_all(trial):
        message = "The values are right, but a single thread does the whole job. Share it out."
        return Fault("one thread", message)
    return None


def _sign_of_host_work(trial: Trial, answer: Any) -> str:
    watcher, case = trial.watcher, trial.case
    if not watcher.wrote:
        return "no kernel wrote anything"
    inputs = case.inputs.values()
    host_has_inputs = any(isinstance(value, OnHost) for value in case.arguments.values())
    if host_has_inputs:
        with observe(Blinder()):
            blind = run(trial.exercise, answer, case)
        if not blind.error and not _wrong_apart_from_inputs(blind):
            return "the result does not depend on what your kernels read"
    elif inputs and not (watcher.read_given or watcher.from_host):
        return "no kernel read the input"
    if trial.exercise.allow_host_work:
        return ""

    allowance = max(SMALL_DOWNLOAD, sum(array.nbytes for array in inputs) // 8)
    if not host_has_inputs and (early := watcher.bytes_to_host_before_last_launch) > allowance:
        return f"{early:,} bytes went back to the host before the last launch"
    if _reads_a_result_from_the_host(trial):
        return "your kernel reads values that the host worked out"
    if host_has_inputs or not inputs or watcher.bytes_to_host > allowance:
        products = b"".join(watcher.products.values())
        for result in _results(trial):
            finished_from_partials = host_has_inputs and result.size == 1
            if not finished_from_partials and not _made_by_kernels(result, products):
                return "the result is not what they wrote"
    return ""


def _wrong_apart_from_inputs(trial: Trial) -> bool:
    trial.arguments |= trial.case.inputs
    return output_fault(trial) is not None


def _reads_a_result_from_the_host(trial: Trial) -> bool:
    by_type: dict[np.dtype[Any], list[NDArray[Any]]] = {}
    for values in trial.watcher.from_host:
        if values.dtype.kind in "iuf":
            by_type.setdefault(values.dtype, []).append(values)
    for dtype, parts in by_type.items():
        foreign = np.unique(np.concatenate(parts))
        with np.errstate(all="ignore"):
            for array in trial.case.inputs.values():
                foreign = np.setdiff1d(foreign, _readings(array, dtype))
        if foreign.size > SMALL_TABLE:
            return True
        for result in _results(trial):
            if result.dtype.kind in "iuf" and (wanted := np.unique(result)).size >= SMALL_PROBLEM:
                # A lookup table holds the result's values too, but is much shorter than it.
                is_table = result.size > 2 * SMALL_TABLE
                if not is_table and np.isin(wanted, foreign).mean() > 0.5:
                    return True
    return False


def _readings(array: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """What a kernel that loads `dtype` could find in an upload of `array`, converted or not."""
    raw = array.tobytes()
    viewed = np.frombuffer(raw, dtype, len(raw) // dtype.itemsize)
    return np.append(viewed, array.astype(dtype)) if array.dtype.kind in "biuf" else viewed


def _results(trial: Trial) -> Iterator[NDArray[Any]]:
    for name, out in trial.case.outputs.items():
        result = plain(trial.arguments[name])
        if out.start is not None and result.dtype.names is None:
            result = np.where(result == out.start, result.dtype.type(0), result)
        yield result
    if trial.case.expected is not None:
        for part in trial.result if isinstance(trial.result, tuple) else [trial.result]:
            if isinstance(part, np.ndarray | int | float | complex):
                yield np.atleast_1d(part)


def _made_by_kernels(result: NDArray[Any], products: bytes) -> bool:
    """Whether short runs sampled from the result occur in what the kernels wrote."""
    if result.dtype.kind not in "biufc":
        return True
    flat = result.ravel()
    (starts,) = np.nonzero(flat)
    runs = [flat[start : start + 3] for start in starts[:: max(1, starts.size // 16)]]
    # The host may have widened a number, as `float(total[0])` does.
    narrower = {"f": ["f4"], "c": ["c8"], "i": ["i4", "u4", "u1"], "u": ["u4"], "b": ["i4"]}
    with np.errstate(all="ignore"):
        return any(
            2 * sum(run.astype(dtype).tobytes() in products for run in runs) >= len(runs)
            for dtype in [flat.dtype.str, *narrower[flat.dtype.kind]]
        )


def _one_thread_does_it_all(trial: Trial) -> bool:
    size, launches = trial.case.elements, trial.watcher.busiest
    if size < SMALL_PROBLEM:
        return False
    alone = sum(b.accesses for b in launches if 2 * b.accesses > b.launch_accesses)
    outputs = max((result.size for result in _results(trial)), default=1)
    # The second test catches every thread doing the whole job, side by side.
    return alone >= size / 2 or any(
        b.accesses >= 0.9 * size and b.writes >= 0.9 * outputs for b in launches
    )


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
