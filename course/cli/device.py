"""`course device`: deviceQuery, with the backend in use and why."""

import argparse
from dataclasses import replace

from course import gpus
from course.backend.choice import choose
from course.backend.devicequery import device


def add_arguments(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(gpus.KNOWN)
    parser.add_argument("gpu", nargs="?", metavar="GPU", help=f"{names} (default: this machine)")


def run(args: argparse.Namespace) -> int:
    report = device(args.gpu)
    if args.gpu is None and not choose().on_gpu:
        # A notebook leaves this reason out, so that its output is the same on every laptop.
        why = f"Backend: the simulator, because {choose().reason}\nIt has the limits of this GPU:"
        report = replace(report, backend=why)
    print(report)
    return 0
