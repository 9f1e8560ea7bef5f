"""Exercises: their specs, the judging of answers, and the making of the students' notebooks.

`judge(exercise, answer, seed) -> Verdict` is in `course.checking.judging`.
"""

from course.checking.discovery import catalogue, find, use_folder
from course.checking.model import Exercise
from course.checking.verdict import Tier, Verdict

__all__ = ["Exercise", "Tier", "Verdict", "catalogue", "find", "use_folder"]
