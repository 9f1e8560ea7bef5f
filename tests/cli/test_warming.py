import os
import subprocess
import sys

from course.cli import warming

# Runs a script as if at a terminal.
AT_A_TERMINAL = """
import sys
from course.cli import main

sys.stderr.isatty = lambda: True
sys.exit(main(["run", "--profile", sys.argv[1]]))
"""
SCRIPT = """
import numpy as np
from numba import cuda, njit

@cuda.jit
def count(a, total):
    cuda.atomic.add(total, 0, a[cuda.grid(1)])

count[2, 32](np.ones(64), np.zeros(1))
njit(lambda: 1)()
"""


def notices(script, cache):
    command = [sys.executable, "-c", AT_A_TERMINAL, str(script)]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    return done.stderr.splitlines()


def test_after_warming_nothing_is_left_to_compile(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    assert warming.start_in_background().wait() == 0
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    assert notices(script, tmp_path / "cache") == []

    for index in (tmp_path / "cache").rglob("unwritten.*.nbi"):
        index.unlink()
    assert notices(script, tmp_path / "cache") == [warming.NOTICE]
