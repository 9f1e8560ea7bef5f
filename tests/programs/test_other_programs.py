"""`course run` on programs written for Numba itself. Each checks its own results."""

import subprocess
import sys
from pathlib import Path

import pytest

# What each prints on an H100.
PRINTED = {
    "jacobi": "the heat is 517.882",
    "mandelbrot": "1763 points stay",
    "monte_carlo": "pi is about 3.1415",
    "nbody": "the strongest pull is 53.1",
    "sparse": "the search took 7 levels",
}


@pytest.mark.parametrize("name", PRINTED)
def test_runs_unchanged(name):
    script = Path(__file__).with_name(f"{name}.py")
    command = [sys.executable, "-m", "course", "run", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"{PRINTED[name]}\n"), done.stderr
    assert "line " not in done.stderr  # as every finding has
