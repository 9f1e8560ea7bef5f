"""A loop gives the same results, counters and errors in the interpreter as turn by turn.

COURSE_GENERATED_KERNELS sets how many random programs to try.
"""

import itertools
import os
import runpy
import tracemalloc
from contextlib import ExitStack

import numpy as np
import pytest
from numba import float32

import course
from course.simulator import cuda
from course.simulator.events import Observer, observe
from course.simulator.tight import loop, shortcuts
from tests.simulator.generated import THREADS, inputs, program

course.cuda  # noqa: B018 - its first use attaches the hazard checker


class EveryTurn(Observer):
    """Wants each branch, so every loop takes its turns one by one."""

    def branched(self, branch):
        pass


class Visits(Observer):
    runs = 0

    def repeated(self, repeats):
        self.runs += repeats.thread_runs


@pytest.fixture
def eager(monkeypatch):
    """Hand over even the shortest loop, from its second turn."""
    monkeypatch.setattr(shortcuts, "VISIT_STEPS", 1e-9)
    monkeypatch.setattr(shortcuts, "VISIT_STEPS_PER_LANE", 0)


def outcome(launch, arguments, *contexts):
    """The last argument's bytes after a launch, with every NaN the same."""
    arguments = [*arguments[:-1], out := arguments[-1].copy()]
    with ExitStack() as stack:
        for context in contexts:
            stack.enter_context(context)
        launch(*arguments)
    parts = out.view(out.real.dtype)
    return np.where(parts == parts, parts, parts.dtype.type(77))


def compare(launch, *arguments):
    """Check both ways against each other; gives the threads' runs of blocks in the interpreter."""
    visits, counted = Visits(), []
    expected = outcome(launch, arguments, observe(EveryTurn()))
    for watcher in (None, EveryTurn(), visits):
        with course.profile() if watcher else ExitStack() as report:
            found = outcome(launch, arguments, *[observe(watcher)] * bool(watcher))
        np.testing.assert_array_equal(found, expected)
        assert found.tobytes() == expected.tobytes()
        if watcher:
            (profile,) = report.launches
            counted.append([profile.counts, {k: v.counts for k, v in profile.lines.items()}])
    assert counted[0] == counted[1]
    return visits.runs


def load(tmp_path, source, name):
    path = tmp_path / "source.py"
    path.write_text(source)
    return runpy.run_path(str(path))[name]


def edges(name):
    dtype = np.dtype(name)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind == "c":
        parts = [0, 1.1, -2.7, 1e-30, 3e30, np.inf, np.nan]
        return np.array([complex(*pair) for pair in itertools.product(parts, parts)], dtype)
    if dtype.kind == "f":
        sizes = [0, 0.1, 0.5, 1, 1.5, 2.5, 7, 255.9, 1e-40, 1e10, 3e38, np.inf, np.nan]
        return np.array([*sizes, *(-float(size) for size in sizes)], dtype)
    sizes = [0, 1, 2, 3, 7, 31, 32, 63, 64, 65, 127, 2**24 + 1, 2**31, 2**52 - 1, 2**53 + 1]
    top = np.iinfo(dtype).max
    return np.array([*sizes, *(-n % 2**64 for n in sizes), top, top + 1 & 2**64 - 1], "u8").astype(
        dtype
    )


WHOLE = ["i1 i1", "u1 i2", "u2 u2", "i4 i4", "u4 u4", "u4 i8", "i8 i8", "u8 u8"]
REAL = ["f4 f4", "f8 f8", "f4 i8", "i4 f8"]
COMPLEX = ["c8 c8", "c16 c8", "c8 f4", "i4 c16"]
COMPARISONS = "a < b; a <= b; a > b; a >= b; a == b; a != b; not a; a if a and b else b"
FORMULAS = {
    "a + b; a - b; a * b; a * a + b; b + a * b; a * b - a; b - b * b; -a; +a; a ** 2": WHOLE
    + REAL
    + COMPLEX,
    f"a / 4; {COMPARISONS}; a in (1, 7); (a, b) < (b, a)": [*WHOLE[:-1], *REAL],
    COMPARISONS: ["u8 u8", "? ?"],
    "a // b; a % b; a // 8; a % 8; a // -3; a % 7; min(a, b); max(a, b, a)": WHOLE,
    "a & b; a | b; a ^ b; ~a": [*WHOLE, "? ?"],
    "a << b; a >> b; int8(a); uint8(a); int16(a); uint32(a); int32(a); uint64(a)": WHOLE,
    "float32(a); float64(a); bool(a); a / b; abs(a); cuda.selp(a, 3, 4)": [*WHOLE[:-1], *REAL],
    # Processors differ over which zero is the least, so adding one evens them out.
    "min(a, b) + 0.0; max(a, b) + 0.0; np.minimum(a, b) + 0.0; np.maximum(a, b) + 0.0": REAL,
    "math.sqrt(a); math.floor(a); math.ceil(a); math.trunc(a); math.fabs(a)": REAL,
    "math.isnan(a); math.isinf(a); math.isfinite(a); math.copysign(a, b if b == b else 1)": REAL,
    "cuda.fma(a, b, a); cuda.libdevice.rsqrtf(a); complex(a, b)": ["f4 f4"],
    "(a * b).real; (a * b).imag; (a + b).conjugate(); complex64(a)": COMPLEX,
}
# The interpreter stops at a value that is out of these operations' range.
GUARDED = {
    "int(a); int32(a); uint8(a); int8(a); uint64(a); round(a)": REAL[:2],
    "float32(a); float64(a); a / 3": ["u8 u8"],
    "abs(a)": COMPLEX[:2],
}
KERNEL = """
import math
import numpy as np
from numba import *
from course.simulator import cuda

@cuda.jit
def kernel(firsts, seconds, out):
    i = cuda.grid(1)
    if i < firsts.size:
        for turn in range(2):
            a, b = firsts[i], seconds[i]
            {names} = {formulas}
"""
KEEP = """
        out[i, {n}, 0] = {name}.real
        out[i, {n}, 1] = {name}.imag
        if {name}.imag == 0 and {name} == {name} and {name}.real % 1 == 0:
            out[i, {n}, 2] = int64({name}.real) & 0xFFFFFFFF
"""


def cases(table):
    return [(formulas, types) for formulas, pairs in table.items() for types in pairs]


def share_interpreted(formulas, types, tmp_path, is_chosen=lambda a: slice(None)):
    """Compare the formulas on every pair of edge values."""
    formulas = formulas.split("; ")
    names = [f"x{n}" for n in range(len(formulas))]
    source = KERNEL.format(names=", ".join(names), formulas=f"({'), ('.join(formulas)})")
    source += "".join(KEEP.format(n=n, name=name) for n, name in enumerate(names))
    kernel = load(tmp_path, source, "kernel")
    a, b = (values.ravel() for values in np.meshgrid(*map(edges, types.split())))
    a, b = a[is_chosen(a)], b[is_chosen(a)]
    return compare(kernel[-(-a.size // 64), 64], a, b, np.zeros((a.size, len(names), 3))) / a.size


@pytest.mark.parametrize(("formulas", "types"), cases(FORMULAS))
def test_each_operation_gives_numpys_bits(formulas, types, eager, tmp_path):
    assert share_interpreted(formulas, types, tmp_path) >= 1


@pytest.mark.parametrize(("formulas", "types"), cases(GUARDED))
def test_values_out_of_range_are_left_to_numpy(formulas, types, eager, tmp_path):
    assert share_interpreted(formulas, types, tmp_path) < 1
    assert (
        share_interpreted(formulas, types, tmp_path, lambda a: (a.real >= 0) & (abs(a) < 256)) == 1
    )


@pytest.mark.parametrize("seed", range(int(os.environ.get("COURSE_GENERATED_KERNELS", 24))))
def test_generated_kernel(seed, eager, monkeypatch, tmp_path):
    monkeypatch.setattr(loop, "MOST_RUNS", [2, 3, 7, 1000][seed % 4])
    source = program(seed, tight=True).replace(
        "def body(t, data, out):",
        "def body(data, outs):\n"
        "    t, out = int64(cuda.threadIdx.x), outs[cuda.blockIdx.x]\n"
        "    if t % 7 == 3 and cuda.blockIdx.x < 4:\n"
        "        return",
    )
    kernel = cuda.jit(load(tmp_path, f"from course.simulator import cuda\n{source}", "body"))
    data = tuple(map(cuda.to_device, inputs(seed)))
    compare(kernel[9, THREADS], data, np.zeros((9, THREADS, 9), np.int64))
    (compiled,) = kernel.function.programs.values()
    assert all(compiled.tight_loops.values())


@cuda.jit(device=True)
def escape_time(c, most):
    z = 0j
    for turn in range(most):
        z = z * z + c
        if abs(z) > 2:
            return turn
    return most


def test_many_batches_of_an_ordinary_loop_take_the_shortcut_unasked():
    @cuda.jit
    def kernel(out):
        x, y = cuda.grid(2)
        if x < out.shape[1]:
            out[y, x] = escape_time(complex(x / 100 - 2, y / 120 - 1), 40)

    assert compare(kernel[(25, 48), (13, 5)], np.zeros((240, 321))) > 500_000


def test_memory_does_not_grow_with_the_grid():
    @cuda.jit
    def kernel(total):
        if escape_time(complex(cuda.threadIdx.x / 100 - 2, 0.5), 9) < 0:
            cuda.atomic.add(total, 0, 1)

    def peak(blocks):
        tracemalloc.start()
        kernel[blocks, 256](np.zeros(1))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(512)
    assert peak(8192) < 1.2 * peak(512)


POINT = np.dtype([("weight", "f4"), ("sides", "i2", (2,))], align=True)
TABLE = np.arange(5.0)


def test_loads_of_every_kind_of_memory_and_view():
    @cuda.jit
    def kernel(matrix, points, waves, out):
        t = cuda.threadIdx.x
        tile = cuda.shared.array(48, float32)
        tile[t] = t
        cuda.syncthreads()
        total = 0j
        for k in range(200 + t):
            row, point = matrix[(t + k) % 6], points[k % 4]
            total += tile[t * k % 48] + TABLE[k % 5] + waves[(t + k) % 9] + row[k % len(row)]
            if t & 1:
                total += point.weight * point.sides[k & 1] + matrix.T[2, 1] + cuda.blockIdx.x
        out[cuda.grid(1)] = total

    points = np.array([(n / 2, (n, -n)) for n in range(4)], POINT)
    matrix = cuda.to_device(np.arange(120, dtype="u1").reshape(6, 20))[:, 1::3]
    waves = np.exp(1j * np.arange(9)).astype("c8")
    assert compare(kernel[3, 48], matrix, points, waves, np.zeros(144, "c16")) > 50_000


@pytest.mark.parametrize("most_runs", [2, 5, 1000])
def test_lanes_join_again_between_barriers(most_runs, eager, monkeypatch):
    monkeypatch.setattr(loop, "MOST_RUNS", most_runs)

    @cuda.jit
    def kernel(out):
        tile, t, total = cuda.shared.array(75, float32), cuda.threadIdx.x, 0.0
        for _ in range(3):
            tile[t] = total + t
            cuda.syncthreads()
            for k in range((7 * t + cuda.blockIdx.x) % 13):
                if tile[(t + k) % 75] == 60 + cuda.blockIdx.x:
                    return
                total += tile[t * k % 75]
            out[cuda.grid(1)] += total + cuda.activemask()
            cuda.syncthreads()

    assert compare(kernel[12, 75], np.zeros(900)) > 0


def test_a_warp_waits_for_a_long_search_of_memory_that_nobody_writes():
    @cuda.jit
    def kernel(a, out):
        at = 0
        while a[at] < 5000 * cuda.threadIdx.x:
            at += 1
        out[cuda.threadIdx.x] = cuda.activemask()

    out = np.zeros(2)
    assert compare(kernel[1, 2], np.arange(6000), out) > 0
    with observe(EveryTurn()):
        kernel[1, 2](np.arange(6000), out)
    assert out.tolist() == [3, 3]


def test_a_view_chosen_in_a_loop_by_some_lanes_can_be_filled():
    @cuda.jit
    def kernel(out):
        t = cuda.grid(1)
        for k in range(600):
            if k == 500 + t:
                row = out[t]
                break
        else:
            return
        row[:] = k

    assert compare(kernel[1, 128], np.zeros((128, 3))) > 0


@cuda.jit
def sum_from(a, start, turns, out):
    total = 0.0
    for k in range(turns):
        total += a[start + k + cuda.threadIdx.x]
    out[cuda.threadIdx.x] = total


def test_negative_indices_count_from_the_end():
    assert compare(sum_from[1, 4], np.arange(900.0), -300, 800, np.zeros(4)) > 0


def test_an_index_out_of_bounds_names_the_same_thread():
    messages = []
    for observer in (EveryTurn(), visits := Visits()):
        with observe(observer), pytest.raises(course.KernelError) as caught:
            sum_from[1, 4](np.zeros(900), 0, 1000, np.zeros(4))
        messages.append(str(caught.value))
    assert visits.runs and messages[0] == messages[1]
    assert "thread 3 of block 0 used a[900]" in messages[0]


def test_hazards_are_found_late_in_a_long_loop():
    unwritten, aliased = cuda.device_array(1000), cuda.to_device(np.zeros(1000))
    unwritten[:990] = np.zeros(990)
    with course.profile() as report:
        sum_from[1, 4](unwritten, 0, 995, np.zeros(4))
        sum_from[1, 4](aliased, 0, 995, aliased[990:])
    assert [finding.kind for finding in report.findings] == ["uninitialized", "race"]


def test_an_observer_of_accesses_hears_each_one():
    class Accesses(Observer):
        count = 0

        def accessed(self, access):
            self.count += 1

    with observe(accesses := Accesses()):
        sum_from[1, 4](np.zeros(900), 0, 800, np.zeros(4))
    assert accesses.count == 801


@cuda.jit
def stuck_inside(out):
    for turn in range(1000):
        left = turn
        while left > 0:
            if turn < 900 or cuda.threadIdx.x != 5:
                left -= 1
    out[0] = turn


@cuda.jit
def endless_outside(out):
    turn = total = 0
    while turn >= 0:
        for k in range(50):
            total += k
        turn += 1
    out[0] = total


@cuda.jit
def absurd_inside(out):
    total = 0
    for turn in range(1000):
        for k in range(10**15 if turn == 900 else 1):
            total += k
    out[0] = total


@pytest.mark.parametrize(
    ("kernel", "problem", "line"),
    [
        (stuck_inside, "never ends for thread 5", "while left"),
        (endless_outside, "seems endless", "while turn"),
        (absurd_inside, "seems endless", "for k"),
    ],
)
def test_the_right_one_of_nested_loops_is_called_endless(kernel, problem, line, monkeypatch):
    monkeypatch.setenv("COURSE_LOOP_LIMIT", "1e6")
    with observe(visits := Visits()), pytest.raises(course.KernelError, match=problem) as caught:
        kernel[1, 8](np.zeros(1))
    assert visits.runs and line in caught.value.line.text
