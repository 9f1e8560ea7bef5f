"""`course record`: run the notebooks on a GPU and keep their times for machines without one."""

import argparse
import os
import sys
from pathlib import Path
from textwrap import indent
from time import perf_counter

from course.errors import CourseError

FOLDERS = [Path("notebooks"), Path("solutions")]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="*", type=Path, metavar="NOTEBOOK", help="default: notebooks/, solutions/")
    add("--run-only", action="store_true", help="leave the recordings as they are")
    add("--missing", action="store_true", help="measure only what has no recording")
    add("--keep", type=Path, metavar="DIR", help="write the executed notebooks here")
    add("--jobs", type=int, metavar="N", help="notebooks at a time (default: suits the machine)")
    add("--timeout", type=int, default=300, metavar="SECONDS", help="for a cell (default: 300)")


def run(args: argparse.Namespace) -> int:
    from course import backend
    from course.backend.choice import choose
    from course.timing import recorder, recordings

    start = perf_counter()
    notebooks = _notebooks(args.paths or FOLDERS)
    if args.timeout < 1 or (args.jobs is not None and args.jobs < 1):
        raise CourseError("--jobs and --timeout must be at least 1.")
    if args.keep and any(p.resolve().parent.parent == args.keep.resolve() for p in notebooks):
        raise CourseError(f"--keep {args.keep} would overwrite the notebooks. Name another folder.")
    if not choose().on_gpu:
        raise CourseError(f"this needs a GPU, but {choose().reason}")
    jobs = args.jobs or _default_jobs(backend.present_gpu().memory_bytes)
    jobs = 1 if sys.platform == "win32" else min(jobs, len(notebooks))  # it has no shared locks

    failures = 0
    for result in recorder.run_all(notebooks, jobs, args.timeout, args.keep, args.missing):
        if not args.run_only:
            recordings.save(result.notebook, result.entries, complete=not result.errors)
        failures += bool(result.errors)
        status = "FAILED" if result.errors else "ok"
        summary = f"{status:6} {result.seconds:6.1f} s {len(result.entries):4} results"
        print(f"{summary}  {result.notebook}", flush=True)
        for error in result.errors:
            print(indent(error, "    "), flush=True)
    print(
        f"{len(notebooks) - failures} of {len(notebooks)} notebooks ran on the "
        f"{backend.present_gpu().name}, in {perf_counter() - start:.0f} s."
    )
    return 1 if failures else 0


def _notebooks(paths: list[Path]) -> list[Path]:
    notebooks: dict[Path, Path] = {}
    for path in paths:
        found = sorted(path.glob("*.ipynb")) if path.is_dir() else [path]
        if not path.exists() or not found:
            raise CourseError(f"there is no notebook at {path}.")
        notebooks |= {notebook.resolve(): notebook for notebook in found}
    return list(notebooks.values())


def _default_jobs(gpu_bytes: int) -> int:
    """Leave cores free for timings on the host, and allow each notebook 6 GB of the GPU."""
    return max(1, min((os.cpu_count() or 1) * 3 // 4, gpu_bytes // (6 * 2**30)))
