"""The backend in use. Importing this module makes the choice."""

import sys
from importlib import import_module
from typing import Any

from course.backend.choice import choose

choice = choose()
on_gpu = choice.on_gpu

# The module itself, since the compiler cannot see through a stand-in.
cuda: Any = import_module("numba.cuda" if on_gpu else "course.simulator.cuda")

if choice.gpu_unusable:
    print(f"Using the simulator: {choice.reason}", file=sys.stderr)
