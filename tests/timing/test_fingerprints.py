"""A fingerprint changes with the work, and with nothing else."""

import itertools
import linecache
import sys
import types

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from course.errors import CourseError
from course.timing.fingerprint import fingerprint

CELL = """
import numpy as np
from numba import float32, njit
from course import cuda

TILE = 32
WEIGHTS = np.array([0.25, 0.5, 0.25])
UNUSED = 1

@cuda.jit(device=True)
def double(x):
    return x * float32(2)

def make(step):
    def kernel(a):
        a[cuda.grid(1) * step] = double(a[0]) + TILE
    return cuda.jit(fastmath=True)(kernel)

strided = make(2)
on_cpu = njit(parallel=False)(lambda a: a.sum())

def setup(n, threads=TILE):
    import cupy
    a = cuda.to_device(np.ones(n) * sum(w for w in WEIGHTS))
    print(f"{n:>{threads}} elements", on_cpu(a))
    return lambda: strided[n // threads, threads](a)
"""
cell_numbers = itertools.count()


def run_cell(source):
    name = f"<cell {next(cell_numbers)}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    namespace = {"__name__": "__main__"}
    exec(compile(source, name, "exec"), namespace)
    return namespace


def edited(old, new):
    assert old in CELL
    return fingerprint(run_cell(CELL.replace(old, new))["setup"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("TILE = 32", "TILE = 16"),
        ("0.25, 0.5", "0.25, 0.6"),
        ("float32(2)", "float32(3)"),
        ("import float32,", "import float64 as float32,"),
        ("make(2)", "make(4)"),
        ("make(2)", "make(2.0)"),
        ("fastmath=True", "fastmath=False"),
        ("parallel=False", "parallel=True"),
        ("a.sum()", "a.max()"),
        ("n // threads", "n // threads + 1"),
        ("np.ones", "np.zeros"),
    ],
)
def test_a_change_anywhere_in_reach_changes_it(old, new):
    assert edited(old, new) != edited("", "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("UNUSED = 1", "UNUSED = 2"),
        ("TILE = 32", "\n\n# a comment\nTILE = 2**5"),
        ("def double(x):", 'def double(x: float) -> float:\n    "Twice x."'),
        ("x * float32(2)", "(x *\n  float32( 2 ))  # why"),
        ("0.25, 0.5", "0.25, 0.5000000000000001"),
    ],
)
def test_other_changes_leave_it(old, new):
    assert edited(old, new) == edited("", "")


def test_it_is_the_same_on_every_machine():
    """If this changes, every recording is lost. Seen on Python 3.11 to 3.13, and on a GPU."""
    assert edited("", "") == "b69b6caf1e6e8cd0878b"


def test_lambdas_on_one_line_are_told_apart():
    names = run_cell("a, b, c = (lambda: 1), (lambda: 2), (lambda: lambda: 2)\nd = lambda: 2")
    a, b, c, d = (fingerprint(names[name]) for name in "abcd")
    assert len({a, b, c}) == 3
    assert b == d == fingerprint(names["c"]())


def test_recursion_ends():
    source = "def even(n): return odd(n - 1)\ndef odd(n): return n and even(n - 1)"
    assert fingerprint(run_cell(source)["even"]) != fingerprint(run_cell(source + " + 1")["even"])


@pytest.mark.parametrize(
    "source",
    [
        "from course.kernels.reduce import reduce_sum\ndef setup(): return reduce_sum",
        "def setup():\n from course.kernels import reduce\n return reduce.reduce_sum",
        "def setup():\n import course.kernels.reduce\n return course.kernels.reduce.reduce_sum",
    ],
)
def test_the_tuned_kernels_count_but_their_caches_do_not(source, monkeypatch):
    from course import cuda
    from course.kernels import reduce

    setup = run_cell(source)["setup"]
    before = fingerprint(setup)
    reduce.reduce_sum(cuda.to_device(np.ones(10, np.float32)), stream=cuda.stream())
    assert fingerprint(setup) == before
    monkeypatch.setattr(reduce, "BATCH", 3)
    assert fingerprint(setup) != before


def test_a_function_without_source_is_refused():
    with pytest.raises(CourseError, match="cannot be read"):
        fingerprint(eval("lambda: 1", {"__name__": "__main__"}))


@settings(max_examples=30)
@given(st.integers(1, 2000), st.integers(0, 2**32))
def test_arrays_count_by_content_but_not_by_their_last_bit(size, seed):
    taps = np.sinc(np.random.default_rng(seed).integers(0, 40, size) / 8 + np.arange(size) % 2)
    taps[0] = 1
    assert fingerprint(taps) == fingerprint(np.nextafter(taps, 2))
    assert fingerprint(taps) != fingerprint(taps * 2)
    whole = np.arange(size)
    changed = whole.copy()
    changed[seed % size] += 1
    assert fingerprint(whole) != fingerprint(changed)


def test_pyopencl_counts_by_name_wherever_it_is_installed(monkeypatch, tmp_path):
    def with_version(number):
        module = types.ModuleType("pyopencl.elsewhere")
        module.__file__, module.VERSION = str(tmp_path / "elsewhere.py"), number
        monkeypatch.setitem(sys.modules, module.__name__, module)
        setup = run_cell("def setup():\n    return cl.VERSION\n")["setup"]
        setup.__globals__["cl"] = module
        return fingerprint(setup)

    assert with_version(1) == with_version(2)


def test_a_named_tuple_counts_by_its_fields_and_not_by_the_methods_python_gives_it():
    def made(fields):
        return run_cell(
            f"from collections import namedtuple\nPair = namedtuple('Pair', {fields!r})"
        )

    plain, extended = made("a b")["Pair"], made("a b")["Pair"]
    extended.__replace__ = extended._replace  # as Python 3.13 does
    assert fingerprint(plain) == fingerprint(extended) != fingerprint(made("b a")["Pair"])
