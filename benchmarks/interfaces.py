"""CPU time of every command and public call: `python benchmarks/interfaces.py [WORD ...]`.

Each runs at its usual size and at ten times that, on the simulator. Words choose rows by name.
A command's figure is for its whole process. "First" includes whatever a call has to import, and
"Usual" is the best later run. `course grade` has benchmarks/grading.py.
"""

import contextlib
import io
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

os.environ |= {"COURSE_BACKEND": "sim", "OPENBLAS_NUM_THREADS": "1"}

import numpy as np
from numba import float32
from PIL import Image

import course
from course import cuda, pictures
from course.errors import CourseError

ROOT = Path(__file__).resolve().parents[1]
rng = np.random.default_rng(0)
Job = Callable[[], Any]


@cuda.jit
def ripple(a, index, out, turns):
    """A gather, a divergent loop, bank conflicts and an atomic: something for every picture."""
    tile = cuda.shared.array(512, float32)
    i, t = cuda.grid(1), cuda.threadIdx.x
    tile[2 * t] = a[index[i]]
    for _ in range(turns):
        cuda.syncthreads()
        left = tile[2 * max(t - 1, 0)]
        cuda.syncthreads()
        if left > tile[2 * t]:
            tile[2 * t] = left
    cuda.atomic.add(out, i // 2, tile[2 * t])


@cuda.jit
def to_fahrenheit(celsius, out):
    i = cuda.grid(1)
    if i < out.size:
        out[i] = celsius[i] * 1.8 + 32


def rippling(blocks: int, threads: int = 256, turns: int = 2) -> Job:
    n = blocks * threads
    arrays = rng.random(n, np.float32), rng.permutation(n), np.zeros(n, np.float32)
    return partial(ripple[blocks, threads], *map(cuda.to_device, arrays), turns)


def within(context: Callable[[], Any], job: Job) -> Any:
    with context() as result:
        job()
    return result


def traced(blocks: int, threads: int, turns: int = 2) -> Any:
    return within(course.trace, rippling(blocks, threads, turns))


def reports(count: int) -> dict[str, Any]:
    return {f"{n} turns": within(course.profile, rippling(4, turns=n)) for n in range(count)}


def rendered(function: Callable[..., Any], *args: Any, **options: Any) -> Job:
    """A call, and what a notebook then does to show its result."""

    def job() -> None:
        result = function(*args, **options)
        repr(result)
        for form in ("_repr_html_", "bundle"):
            getattr(result, form, str)()

    return job


def repeated(times: int, job: Job) -> Job:
    return lambda: [job() for _ in range(times)]


def failing_check(turns: int) -> Job:
    @cuda.jit
    def slow_and_wrong(celsius, out):
        i = cuda.grid(1)
        if i < out.size:
            for _ in range(turns):
                out[i] = celsius[i]

    def job() -> None:
        with contextlib.suppress(CourseError):
            course.check("fahrenheit", slow_and_wrong, picture=True)

    return job


def noise(n: int) -> np.ndarray:
    return rng.standard_normal(n) + 1j * rng.standard_normal(n)


def grey(pixels: int) -> np.ndarray:
    return rng.binomial(255, 0.3, (int(pixels**0.5) - 3, int(pixels**0.5) + 3)).astype(np.uint8)


def picture_file(pixels: int, suffix: str = "png") -> str:
    Image.fromarray(grey(pixels)).save(name := f"{pixels}.{suffix}", compress_level=1)
    return name


def spans(count: int) -> dict[str, Any]:
    return {f"stream {s}": [("kernel", n, n + 0.8) for n in range(count // 4)] for s in range(4)}


def command(*words: str) -> Job:
    program = [sys.executable, "-m", "course", *words]
    return partial(subprocess.run, program, check=True, capture_output=True)


def script(threads: int) -> str:
    Path(name := f"script_{threads}.py").write_text(
        "import numpy as np\nfrom numba import cuda\n"
        "@cuda.jit\ndef mix(a, out):\n    i = cuda.grid(1)\n    out[i] = a[i * 7 % a.size] * 2\n"
        f"mix[{threads // 250}, 250](np.ones({threads}), np.zeros({threads}))\n"
    )
    return name


def fresh_start() -> None:
    shutil.rmtree("copy", ignore_errors=True)
    command("start", "copy", "--no-launch")()


def release_check(k: int) -> Job:
    lessons = ["06", "13"] if k == 1 else []
    return command("release", "--check", "--root", str(ROOT), *lessons)


P, R = pictures, rendered
# A row's usual size in words, and a function from 1 or 10 to the job at that many times the size.
CALLS: dict[str, tuple[str, Callable[[int], Job]]] = {
    "launch": ("100,000 threads", lambda k: rippling(391 * k)),
    "profile": ("100,000 threads", lambda k: R(within, course.profile, rippling(391 * k))),
    "profile, many": (
        "100 launches",
        lambda k: R(within, course.profile, repeated(100 * k, rippling(1))),
    ),
    "compare": ("3 reports", lambda k: R(course.compare, reports(3 * k))),
    "occupancy": ("1 call", lambda k: repeated(k, R(course.occupancy, 96, 71, 9000, "t4"))),
    "check": ("1 call", lambda k: repeated(k, R(course.check, "fahrenheit", to_fahrenheit))),
    "check, failing": ("20 turns, drawn", lambda k: failing_check(20 * k)),
    "hint": ("1 call", lambda k: repeated(k, R(course.hint, "fahrenheit"))),
    "progress": ("1 call", lambda k: repeated(k, R(course.progress))),
    "trace": ("4,096 threads", lambda k: R(within, course.trace, rippling(16 * k))),
    "replay": ("32 threads, 4 turns", lambda k: R(course.replay, traced(1, 32, 4 * k))),
    "time": (
        "3 unrecorded sizes",
        lambda k: R(course.time, rippling, over={"turns": range(3 * k)}, blocks=9, small={}),
    ),
    "photo": ("1 megapixel file", lambda k: partial(course.photo, picture_file(10**6 * k))),
    "photo, tiled": (
        "4 megapixels",
        lambda k: partial(course.photo, "retina", shape=(2000, 2000 * k)),
    ),
    "device": ("1 call", lambda k: repeated(k, R(course.device))),
    "source": ("1 call", lambda k: repeated(k, R(course.source, ripple))),
    "grid": ("48 threads", lambda k: R(P.grid, traced(3 * k, 16))),
    "lanes": ("3 turns", lambda k: R(P.lanes, traced(1, 32, 3 * k))),
    "sectors": ("512 threads", lambda k: R(P.sectors, traced(2 * k, 256))),
    "banks": ("512 threads", lambda k: R(P.banks, traced(2 * k, 256))),
    "dataflow": ("16 threads", lambda k: R(P.dataflow, traced(1, 16 * k))),
    "roofline": ("3 reports", lambda k: R(P.roofline, reports(3 * k))),
    "occupancy curves": (
        "1 kernel",
        lambda k: R(P.occupancy, {f"{r}": course.occupancy(96, 30 + r) for r in range(k)}),
    ),
    "bars": ("6 bars", lambda k: R(P.bars, {f"v{n}": n + 1 for n in range(6 * k)}, "ms")),
    "sweep": ("12 points", lambda k: R(P.sweep, range(12 * k), rng.random(12 * k), "n", "ms")),
    "images": ("1 megapixel", lambda k: R(P.images, grey(10**6 * k), histograms=True)),
    "timeline": ("24 spans", lambda k: R(P.timeline, spans(24 * k), "ms")),
    "signal": ("10,000 samples", lambda k: R(P.signal, noise(10**4 * k), "s", "V")),
    "spectrum": ("100,000 samples", lambda k: R(P.spectrum, noise(10**5 * k), 1e6)),
}
COMMANDS: dict[str, tuple[str, Callable[[int], Job | None]]] = {
    "--help": ("", lambda k: command("--help") if k == 1 else None),
    "start": ("the whole course", lambda k: fresh_start if k == 1 else None),
    "device": ("", lambda k: command("device") if k == 1 else None),
    "progress": ("", lambda k: command("progress") if k == 1 else None),
    "run": ("1,000,000 threads", lambda k: command("run", script(10**6 * k))),
    "run --profile": (
        "1,000,000 threads",
        lambda k: command("run", "--profile", script(10**6 * k)),
    ),
    "equalize": ("2 megapixels", lambda k: command("equalize", picture_file(2**21 * k), "o.png")),
    "release --check": ("2 lessons, then all", release_check),
}


def cpu_seconds(job: Job) -> float:
    def clock() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    began = clock()
    with contextlib.redirect_stdout(io.StringIO()):
        job()
    return clock() - began


def main(words: list[str]) -> None:
    print("| Interface | Usual size | First (s) | Usual (s) | Ten times (s) |")
    print("|---|---|--:|--:|--:|")
    for name, (size, make) in (CALLS | {f"course {n}": c for n, c in COMMANDS.items()}).items():
        if words and not any(word in name for word in words):
            continue
        usual, large = make(1), make(10)
        times = [cpu_seconds(usual) for _ in range(3 if name in CALLS else 2)]
        figures = [f"{times[0]:.3f}", f"{min(times[1:]):.3f}"]
        figures.append(f"{cpu_seconds(large):.3f}" if large else "")
        print(f"| {name} | {size} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main(sys.argv[1:])
