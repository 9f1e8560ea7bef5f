"""`course grade` on classes of two sizes: python benchmarks/grading.py [LESSON [SMALL LARGE]]

Every student hands in the solved notebook, each with a comment of their own so that none is
skipped as a copy. Run it on an idle machine: the times are wall-clock times.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

SOLUTIONS = Path(__file__).parents[1] / "solutions"
MB = 2**20


def make_class(folder, paths, students):
    for path in paths:
        notebook = json.loads(path.read_bytes())
        for number in range(students):
            own = {"cell_type": "code", "metadata": {}, "source": f"# student {number}"}
            target = folder / f"student{number}" / path.name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(json.dumps({**notebook, "cells": [own, *notebook["cells"]]}))


def measure(folder, *options):
    """Seconds, the share of all cores that was busy, and the peak MB of all the processes."""
    command = [sys.executable, "-m", "course", "grade", folder / "in", "--out", folder / "out"]
    psutil.cpu_percent()
    start, peak = time.perf_counter(), 0
    run = psutil.Popen([*command, *options], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while run.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, sum(p.memory_info().rss for p in [run, *run.children(True)]))
        time.sleep(0.1)
    seconds = time.perf_counter() - start
    assert run.returncode == 0, "course grade failed"
    rows = (folder / "out" / "grades.csv").read_text("utf-8-sig").splitlines()[1:]
    assert all(row.split(",")[1] == row.split(",")[2] for row in rows), "a solution lost marks"
    return seconds, psutil.cpu_percent(), peak / MB


def main(lesson="06", small="30", large="300"):
    every = sorted(SOLUTIONS.glob("*.ipynb"))
    with tempfile.TemporaryDirectory() as scratch:
        make_class(Path(scratch, "all", "in"), every, 1)
        seconds, _, _ = measure(Path(scratch, "all"), "--jobs", "1")
        print(f"All {len(every)} notebooks on one core: {seconds / len(every):.2f} s each\n")

        print(f"Notebook {lesson} on {psutil.cpu_count()} cores")
        print("students  seconds  cores busy  peak MB  rerun, s")
        times = []
        for students in map(int, (small, large)):
            folder = Path(scratch, str(students))
            make_class(folder / "in", SOLUTIONS.glob(f"{lesson}_*.ipynb"), students)
            (seconds, busy, peak), (again, _, _) = measure(folder), measure(folder)
            print(f"{students:8} {seconds:8.1f} {busy:10.0f}% {peak:8.0f} {again:9.1f}", flush=True)
            times.append(seconds)
        print(f"{large} take {times[1] / times[0]:.1f} times as long as {small}")


if __name__ == "__main__":
    main(*sys.argv[1:])
