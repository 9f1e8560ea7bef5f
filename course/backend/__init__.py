"""Where kernels run: numba-cuda on a working NVIDIA GPU, and otherwise the simulator.

This is the only package that imports NVIDIA's. Each name is resolved on first use.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "cuda": "course.backend.active",
    "device": "course.backend.devicequery",
    "expect_error": "course.backend.simulation",
    "on_gpu": "course.backend.active",
    "present_gpu": "course.backend.query",
    "release_memory": "course.backend.query",
    "running_on_gpu": "course.backend.simulation",
    "shortcoming": "course.backend.query",
    "simulate": "course.backend.simulation",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'course.backend' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value
