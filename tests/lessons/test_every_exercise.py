"""What holds for all the exercises. Choose one lesson's with `-k 06_`."""

import pytest
from answers import SOLUTIONS, attempt, attempt_starter, notebook_of, run_cells, sections

from course.checking import catalogue, find, markup, release
from course.checking.discovery import SPECS
from course.checking.feedback import as_text
from course.cli import main

NOTEBOOKS = sorted(SOLUTIONS.glob("*.ipynb"))
INSTRUCTORS_SEED = 20270102


def marks_for(path):
    return [pytest.mark.opencl] if "opencl" in path.stem else []


each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
each_exercise = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, id=f"{path.stem}-{name}", marks=marks_for(path))
        for path in NOTEBOOKS
        for name in sections(path)
    ],
)


def test_every_spec_is_set_in_its_own_notebook_and_no_other():
    set_in = [
        (name, path)
        for path in NOTEBOOKS
        for cell in release.read(path).cells
        if (name := release.exercise_of(cell))
    ]
    assert sorted(set_in) == sorted((name, notebook_of(name)) for name in catalogue())


def test_every_exercise_notebook_has_a_solution():
    released = sorted((SOLUTIONS.parent / "exercises").glob("*.ipynb"))
    assert [path.name for path in released] == [path.name for path in NOTEBOOKS]


def test_the_specs_hold_no_kernels():
    assert [file.name for file in SPECS.glob("*.py") if "\n@cuda.jit" in file.read_text()] == []


@each_notebook
def test_the_exercise_notebook_is_current(path, capsys):
    status = main(["release", path.name, "--check", "--root", str(SOLUTIONS.parent)])
    assert status == 0, capsys.readouterr()


@each_notebook
def test_each_answer_has_a_name_of_its_own(path):
    variables = [find(name).variable for name in sections(path)]
    assert len(set(variables)) == len(variables)


@pytest.mark.parametrize(
    "path", [pytest.param(p, id=p.stem, marks=marks_for(p)) for p in NOTEBOOKS]
)
def test_an_untouched_notebook_runs_and_defines_every_answer(path):
    names = run_cells(markup.starter(cell) for cells in sections(path).values() for cell in cells)
    assert {find(name).variable for name in sections(path)} <= names.keys()


@each_exercise
def test_the_solution_gets_full_marks_on_the_public_and_further_inputs(name):
    verdict = attempt(name, seed=INSTRUCTORS_SEED)
    assert verdict.passed, as_text(verdict)


@each_exercise
def test_the_starter_fails_and_earns_nothing(name):
    verdict = attempt_starter(name)
    assert not verdict.passed
    assert verdict.earned == 0, f"Give the tiers that it passes no marks:\n{as_text(verdict)}"


@each_exercise
def test_there_are_hints(name):
    assert find(name).hints
