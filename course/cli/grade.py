"""`course grade SUBMISSIONS --out DIR`: mark a whole class."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from course.errors import CourseError

MOST_LISTED = 20


def at_least(least: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return whole_number


def add_assignment(parser: argparse.ArgumentParser, required: bool) -> None:
    default = "" if required else " (default: those that anybody handed in)"
    parser.add_argument(
        "--notebooks",
        nargs="+",
        action="extend",
        metavar="NAME",
        required=required,
        help=f"the notebooks that were set, such as 04 06_coalescing{default}",
    )
    parser.add_argument(
        "--checks",
        type=Path,
        metavar="DIR",
        default=os.environ.get("COURSE_CHECKS") or None,
        help="a folder of your own exercises and private checks",
    )
    parser.add_argument(
        "--seed", type=at_least(1), help="for the further inputs (default: a secret one, kept)"
    )


def require_unix() -> None:
    if os.name != "posix":
        raise CourseError("Grading needs Linux or macOS. On Windows, run it in WSL.")


def printable(text: str) -> str:
    """Students' names and file names must not steer the terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "submissions",
        type=Path,
        metavar="SUBMISSIONS",
        help="a folder with a folder per student, or the zip from Canvas, Moodle or Blackboard",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    add_assignment(parser, required=False)
    parser.add_argument(
        "--time-limit",
        type=at_least(1),
        default=10,
        metavar="SECONDS",
        help="for each statement of a notebook, and each call of an answer (default: 10)",
    )
    parser.add_argument(
        "--memory-limit", type=at_least(400), default=2048, metavar="MB", help="(default: 2048)"
    )
    parser.add_argument(
        "--jobs", type=at_least(1), metavar="N", help="notebooks at a time (default: one a core)"
    )
    parser.add_argument("--scheduler", metavar="ADDRESS", help="grade on this Dask cluster")
    parser.add_argument(
        "--unconfined",
        action="store_true",
        help="accept running students' code without bubblewrap, with access to all your files",
    )


def run(args: argparse.Namespace) -> int:
    require_unix()
    from course.grading.classroom import Options, grade_class
    from course.grading.processes import Limits

    options = Options(
        args.notebooks,
        args.checks,
        args.seed,
        Limits(args.time_limit, args.memory_limit),
        "none" if args.unconfined else "bubblewrap",
        args.jobs,
        args.scheduler,
    )
    outcome = grade_class(args.submissions, args.out, options)
    students = outcome.statuses.total()
    for lesson, count in outcome.handed_in.items():
        print(f"Notebook {lesson}: handed in by {count} of {students}.")
    print(f"Notebooks marked in this run: {outcome.marked}. The rest were known already.")
    print("Students: " + ", ".join(f"{n} {status}" for status, n in outcome.statuses.items()) + ".")
    for doubt in outcome.doubts[:MOST_LISTED]:
        print(f"  needs review: {printable(doubt)}")
    if outcome.unmarked:
        print(
            f"Written answers to mark in {args.out / 'written.csv'}: {outcome.unmarked}. "
            "Run this again afterwards, to count them."
        )
    if outcome.set_aside:
        print(
            f"grades.csv had been edited, so that copy is now {outcome.set_aside}. "
            "Marks in overrides.csv last."
        )
    print(f"Wrote grades.csv, summary.html and feedback/ in {args.out}.")
    return 0
