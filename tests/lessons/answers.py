"""Judging the answers in solutions/, as they are or spoilt by small edits."""

import itertools
import linecache
import re
from functools import cache
from pathlib import Path

from course.checking import find, markup, release
from course.checking.judging import judge

SOLUTIONS = Path(__file__).parents[2] / "solutions"

_cell_numbers = itertools.count(1)


def attempt(name, *edits, seed=0):
    """The verdict on an exercise's solution after each edit, a pair (old text, new text)."""
    before, cells = _section(name)
    starters = re.compile(f"(?s){markup.STARTER}\n.*?(?={markup.END})")
    cells = [starters.sub("", cell) for cell in cells]
    for old, new in edits:
        count = sum(cell.count(old) for cell in cells)
        assert count == 1, f"{old!r} occurs {count} times in the cells of {name}, not once"
        cells = [cell.replace(old, new) for cell in cells]
    return _judge(name, run_cells(cells, before), seed)


def attempt_with(name, source):
    """The verdict on `source`, a cell that is run after the solution's and replaces its answer."""
    before, cells = _section(name)
    return _judge(name, run_cells([*cells, source], before))


def attempt_starter(name):
    before, cells = _section(name)
    return _judge(name, run_cells(map(markup.starter, cells), before))


def run_cells(cells, before=None):
    """Run code as a notebook does, with its source where `inspect` can find it."""
    names = dict(before or {"__name__": "__main__", "display": lambda *shown: None})
    for cell in cells:
        source = re.sub(r"(?m)^[%!].*", "", cell) + "\n"
        file = f"cell-{next(_cell_numbers)}.py"
        linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
        exec(compile(source, file, "exec"), names)
    return names


def notebook_of(name):
    found = [path for path in SOLUTIONS.glob("*.ipynb") if find(name).is_set_in(path.stem)]
    assert len(found) == 1, f"{name} needs one notebook solutions/{find(name).lesson}_*.ipynb"
    return found[0]


@cache
def sections(path):
    """By exercise, the code that a student sees between the check before and its own."""
    found, cells = {}, []
    for cell in release.read(path).cells:
        if cell.cell_type == "code" and not release.is_explanation(cell):
            if name := release.exercise_of(cell):
                found[name], cells = cells, []
            else:
                cells.append(cell.source)
    return found


@cache
def _names_after(path, count):
    if count == 0:
        return None
    return run_cells(list(sections(path).values())[count - 1], _names_after(path, count - 1))


def _section(name):
    path = notebook_of(name)
    return _names_after(path, list(sections(path)).index(name)), sections(path)[name]


def _judge(name, names, seed=0):
    exercise = find(name)
    return judge(exercise, names[exercise.variable], seed)
