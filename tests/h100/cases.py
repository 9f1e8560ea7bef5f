"""Loads the cases that were recorded on an H100, with the course's `cuda` in place of Numba's."""

import json
from functools import cache
from pathlib import Path

HERE = Path(__file__).parent


@cache
def load(name):
    path = HERE / f"{name.removesuffix('.py')}.py"
    source = path.read_text().replace(
        "from numba import cuda,", "from course import cuda; from numba import"
    )
    namespace = {"__name__": name}
    exec(compile(source, path, "exec"), namespace)
    return namespace


@cache
def recorded(name):
    return json.loads((HERE / f"{name}.json").read_text())["cases"]
