"""Time a job on the machine that is here. Every time is in milliseconds."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, partial
from statistics import median
from time import perf_counter
from typing import Any

import numpy as np

from course import backend
from course.backend import sharing

Job = Callable[[], object]

CLOCKS = {
    "gpu": "CUDA events",
    "host": "the host's clock, waiting for the GPU",
    "launch": "the host's clock, not waiting for the GPU",
    "first": "the host's clock, first call",
    "cpu": "the host's clock, CPU only",
}

MOST_SAMPLES, FEWEST_SAMPLES, BUDGET_MS = 9, 3, 30.0
BATCH_MS, LARGEST_BATCH = 1.0, 16
LONGEST_QUEUEING_MS = 1.0
SHORTEST_KERNEL_MS = 0.0005


def measure(job: Job, clock: str) -> dict[str, float]:
    if clock != "first":
        job()  # compiles, and wakes the GPU
    if clock == "gpu":
        _hold_up()
    with nullcontext() if clock == "cpu" else sharing.alone():
        if clock == "first":
            samples = [_on_host(job, wait=True)]
        elif clock == "gpu":
            samples = _repeat(_event_timer(job))
        else:
            samples = _repeat(partial(_on_host, job, wait=clock == "host"))
        backend.cuda.synchronize()
    figures = {"ms": median(samples), "fastest_ms": min(samples), "slowest_ms": max(samples)}
    return {name: float(f"{ms:.4g}") for name, ms in figures.items()} | {"runs": len(samples)}


def _repeat(sample: Callable[[], float]) -> list[float]:
    samples: list[float] = []
    deadline = perf_counter() + BUDGET_MS / 1e3
    while len(samples) < (MOST_SAMPLES if perf_counter() < deadline else FEWEST_SAMPLES):
        samples.append(sample())
    return samples


def _on_host(job: Job, wait: bool) -> float:
    backend.cuda.synchronize()
    start = perf_counter()
    job()
    if wait:
        backend.cuda.synchronize()
    return (perf_counter() - start) * 1e3


def _between_events(job: Job, calls: int = 1, head_start_ms: float = 0) -> tuple[float, bool]:
    """The time of a call, and whether all the calls were queued before the GPU began on them."""
    start, end = backend.cuda.event(), backend.cuda.event()
    if head_start_ms:
        _hold_up()(head_start_ms)
    start.record()
    for _ in range(calls):
        job()
    end.record()
    queued = not start.query()
    end.synchronize()
    return start.elapsed_time(end) / calls, queued


def _event_timer(job: Job) -> Callable[[], float]:
    """Python takes longer to launch a short kernel than the GPU takes to run it.

    So the GPU is kept busy while a batch of calls queues up, and then runs them back to back.
    A job that waits for the GPU, or works on the host, is timed as it comes.
    """
    queueing_ms = _on_host(job, wait=False)
    if queueing_ms < BUDGET_MS / 3:  # one reading may have been interrupted
        queueing_ms = min(_on_host(job, wait=False) for _ in range(2))
    if queueing_ms > LONGEST_QUEUEING_MS:
        return lambda: _between_events(job)[0]

    def batch(calls: int) -> tuple[float, bool]:
        for patience in (1, 3, 9):
            ms, queued = _between_events(job, calls, patience * (0.3 + 2 * calls * queueing_ms))
            if queued:
                break
        return ms, queued

    ms, queued = batch(1)
    calls = min(LARGEST_BATCH, math.ceil(BATCH_MS / max(ms, SHORTEST_KERNEL_MS)))
    if queued and (calls == 1 or batch(calls)[0] >= SHORTEST_KERNEL_MS):
        return lambda: batch(calls)[0]
    return lambda: _between_events(job)[0]


def _spin(steps: int, sink: Any) -> None:
    value = sink[0]
    for _ in range(steps):
        value = value * value + sink[1]
    sink[0] = value


@cache
def _hold_up() -> Callable[[float], None]:
    """A function that keeps the GPU busy for about so many milliseconds."""
    spin = backend.cuda.jit(_spin)[1, 1]
    sink = backend.cuda.to_device(np.zeros(2, np.float32))
    trial_steps = 200_000
    spin(1, sink)
    with sharing.alone():
        trial_ms = min(_between_events(partial(spin, trial_steps, sink))[0] for _ in range(3))
    return lambda ms: spin(int(trial_steps * ms / trial_ms), sink)
