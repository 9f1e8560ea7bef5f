"""`course gradescope --notebooks NAME ...`: build a Gradescope autograder."""

import argparse
from pathlib import Path

from course.cli.grade import add_assignment, require_unix


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_assignment(parser, required=True)
    parser.add_argument(
        "--out",
        type=Path,
        default=Path("autograder.zip"),
        metavar="FILE",
        help="(default: autograder.zip)",
    )


def run(args: argparse.Namespace) -> int:
    require_unix()
    from course.grading.gradescope import build

    possible = build(args.out, args.notebooks, args.checks, args.seed)
    print(f"Wrote {args.out}. Set the assignment's autograder points to {possible}.")
    return 0
