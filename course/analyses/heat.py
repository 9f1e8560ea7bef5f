"""Weighs a line's counters against each other, to rank lines and problems.

A weight is the multiprocessor cycles that the work would take at the GPU's peak rates, with no
cache and nothing overlapping. That is too rough to be a time, so only shares of it are shown.
"""

from course.analyses.counters import SECTOR_BYTES, Counters
from course.gpus import Gpu

_ISSUE = 0.25  # a multiprocessor starts four warps' instructions a cycle
_SHARED_ATOMIC_PASS = 2  # a read and a write


def sector_weight(gpu: Gpu) -> float:
    return SECTOR_BYTES * gpu.multiprocessors * gpu.clock_khz * 1e3 / gpu.peak_bandwidth


def instruction_weight(line: Counters, gpu: Gpu) -> float:
    """A warp takes as long over an instruction however few of its lanes are active."""
    design = gpu.architecture
    arithmetic = (
        line.integer_operations / design.int32_units
        + (line.float_operations - line.float64_operations) / design.float32_units
        + line.float64_operations / design.float64_units
    )
    return arithmetic * 32 / line.active_lanes + _ISSUE * (line.warp_steps + line.branches)


def global_queue_weight(line: Counters, gpu: Gpu) -> float:
    """An address takes one atomic a cycle, however many multiprocessors are waiting."""
    return max(line.global_atomics_on_busiest_address - 1, 0) * gpu.multiprocessors


def shared_queue_weight(line: Counters) -> float:
    return _SHARED_ATOMIC_PASS * (line.shared_atomic_passes - line.shared_atomic_requests)


def barrier_weight(line: Counters) -> float:
    return line.warp_steps if line.barriers else 0


def weight(line: Counters, gpu: Gpu) -> float:
    return (
        instruction_weight(line, gpu)
        + sector_weight(gpu) * (line.global_sectors + line.global_atomic_sectors)
        + global_queue_weight(line, gpu)
        + line.shared_wavefronts
        + _SHARED_ATOMIC_PASS * line.shared_atomic_passes
        + line.constant_passes
        + (line.local_loads + line.local_stores) / line.active_lanes
        + line.shuffles
        + line.fences
        + barrier_weight(line)
    )
