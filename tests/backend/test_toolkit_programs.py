"""The toolkit's programs, with stand-ins for those that need a GPU."""

import sys

import pytest

from course.backend import toolkit
from course.backend.query import shortcoming
from course.errors import CourseError


def test_a_programs_output_comes_back():
    assert toolkit.run(sys.executable, "-c", "print(6 * 7)") == "42\n"


def test_a_failure_shows_what_the_program_said():
    with pytest.raises(CourseError, match="no good"):
        toolkit.run(sys.executable, "-c", "raise SystemExit('no good')")


@pytest.mark.parametrize("name", ["nvcc", "ncu"])
def test_a_missing_program_falls_back_on_the_recording(name, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError) as caught:
        getattr(toolkit, name)("anything")
    assert shortcoming(caught.value) == f"{name} was not found"


def test_forbidden_counters_fall_back_on_the_recording(monkeypatch):
    def refuse(*command):
        raise CourseError("ncu failed:\n==ERROR== ERR_NVGPUCTRPERM")

    monkeypatch.setattr(toolkit, "run", refuse)
    with pytest.raises(FileNotFoundError) as caught:
        toolkit.ncu("program")
    assert "permission" in shortcoming(caught.value)


def test_a_profile_keeps_its_table_and_drops_process_numbers(monkeypatch):
    report = "==PROF== Connected to process 7\n[7] python\n  add (1, 1, 1)\n    Duration  us  9\n"
    monkeypatch.setattr(toolkit, "run", lambda *command: report)
    assert toolkit.ncu("program") == "Duration  us  9"
