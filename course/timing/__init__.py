"""Times and results from a real GPU: measured where there is one, and otherwise recorded."""

from course.timing.results import Result, run_on_gpu
from course.timing.table import Timing, Timings
from course.timing.timer import time

__all__ = ["Result", "Timing", "Timings", "run_on_gpu", "time"]
