"""Finding the exercises: the course's own, and those in an instructor's folder."""

from __future__ import annotations

import difflib
import os
import runpy
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from course.checking.model import Cases, Exercise
from course.errors import CourseError

SPECS = Path(__file__).parent / "specs"
FOLDER_VARIABLE = "COURSE_CHECKS"


def catalogue(folder: Path | None = None) -> dict[str, Exercise]:
    """Every exercise by name, in lesson order, with those of `folder` (default: $COURSE_CHECKS)."""
    return _gather(_files(folder))


def find(name: str, folder: Path | None = None) -> Exercise:
    if not isinstance(name, str):
        raise CourseError('The name comes first, as in course.check("exercise-name", answer).')
    # Loading only the files that quote the name keeps a student's first check quick.
    quoted = (f'"{name}"', f"'{name}'")
    likely = [f for f in _files(folder) if any(q in f.read_text("utf-8") for q in quoted)]
    exercises = _gather(likely, only=name) or catalogue(folder)
    if name not in exercises:
        close = difflib.get_close_matches(name, exercises, n=1)
        guess = f' Did you mean "{close[0]}"?' if close else ""
        raise CourseError(f'There is no exercise called "{name}".{guess}')
    return exercises[name]


def use_folder(folder: str | Path) -> None:
    """Let `course.check` and `course.hint` find the exercises in an instructor's folder."""
    _files(Path(folder))
    os.environ[FOLDER_VARIABLE] = str(Path(folder).resolve())


def _files(folder: Path | None) -> list[Path]:
    files = sorted(SPECS.glob("lesson_*.py"))
    if chosen := folder or os.environ.get(FOLDER_VARIABLE):
        if not Path(chosen).is_dir():
            raise CourseError(f"The folder of checks, {chosen}, does not exist.")
        files += sorted(Path(chosen).resolve().glob("[!.]*.py"))
    return files


def _gather(files: Iterable[Path], only: str | None = None) -> dict[str, Exercise]:
    exercises: dict[str, Exercise] = {}
    further: list[tuple[Path, Cases]] = []
    for file in files:
        for item in _load(file, file.stat().st_mtime_ns):
            if only not in (None, item.exercise if isinstance(item, Cases) else item.name):
                continue
            if isinstance(item, Cases):
                further.append((file, item))
            elif item.name in exercises:
                raise CourseError(f'{file.name}: there is already an exercise "{item.name}".')
            else:
                exercises[item.name] = replace(item, lesson=file.stem.removeprefix("lesson_"))
    for file, cases in further:
        if (exercise := exercises.get(cases.exercise)) is None:
            raise CourseError(f'{file.name}: there is no exercise "{cases.exercise}" to add to.')
        exercises[exercise.name] = replace(exercise, private_cases=(*exercise.private_cases, cases))
    return exercises


@cache
def _load(file: Path, modified: int) -> list[Exercise | Cases]:
    if file.parent == SPECS:
        names = vars(import_module(f"course.checking.specs.{file.stem}"))
    else:
        try:
            names = runpy.run_path(str(file))
        except Exception as error:
            raise CourseError(f"{file} does not load: {type(error).__name__}: {error}") from error
    return [value for value in names.values() if isinstance(value, Exercise | Cases)]
