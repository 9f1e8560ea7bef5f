"""Functions and values, and what a student sees of them: feedback, hints and progress."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import course
from course.checking import catalogue, find
from course.checking.comparing import Closeness, plain
from course.checking.discovery import SPECS as SPECS_FOLDER
from course.checking.feedback import as_html, as_text
from course.checking.judging import judge
from course.checking.slips import pattern_slip
from course.cli import main
from course.errors import CourseError

SPECS = """
from course.checking.spec import *

@value_exercise("t-diagnose", hints=["Look.", "Look again."])
def bugs():
    return Case().returns({"A": "lost updates", "B": 4711}).slip("Count bytes.", {"B": 1})

@function_exercise("t-grid", sizes=[1, 16, range(100, 5000)])
def grid(rng, n):
    return Case(n=n).returns(blocks((n, n), 16)).slip("Round up.", (n // 16, n // 16))

@function_exercise("t-even", sizes=[3])
def even(rng, n):
    return Case(n=n).judged_by(lambda got: "It is odd." if got % 2 else None)

@function_exercise("t-sort", sizes=[50])
def ordered(rng, n):
    a = floats(rng, n)
    return Case(a=a).returns(Out(a, any_order=True))
"""
RIGHT = {"A": "Lost-updates ", "B": np.int32(4711)}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    for name in ("checks", "exercises", "notebooks", "solutions"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.ipynb").touch()
    (tmp_path / "checks" / "mine.py").write_text(SPECS)
    monkeypatch.setenv("COURSE_CHECKS", str(tmp_path / "checks"))
    monkeypatch.chdir(tmp_path / "exercises")
    return tmp_path


class Agreeable:
    def __eq__(self, other):
        return True


class AgreeableWord(str):
    def __eq__(self, other):
        return True


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (..., "isn't filled in"),
        ({"A": ..., "B": 4}, "isn't filled in"),
        ({"A": "race", "B": 1}, "Count bytes."),
        ({"A": "<b>race</b>", "B": "4"}, "0 of 2 right"),
        ({"A": "race"}, "exactly these keys"),
        (7, "should be a dict"),
        (Agreeable(), "can't be checked"),
        ({"A": AgreeableWord(), "B": Agreeable()}, "can't be checked"),
        ({"A": AgreeableWord(), "B": 0}, "0 of 2 right"),
    ],
)
def test_a_wrong_value_is_explained_but_not_given_away(answer, words):
    verdict = judge(find("t-diagnose"), answer)
    assert verdict.earned == 0 and words in as_text(verdict)
    for secret in ("lost", "4711"):
        assert secret not in as_text(verdict) + as_html(verdict)


@pytest.mark.parametrize(
    ("name", "answer", "words"),
    [
        ("t-grid", lambda n: [(n + 15) // 16] * 2, "passed"),
        ("t-grid", lambda n: (n // 16, n // 16), "Round up."),
        ("t-grid", lambda n: (np.ceil(n / 16),) * 2, "type `int`"),
        ("t-grid", lambda n: None, "waiting"),
        ("t-even", lambda n: n + 1, "passed"),
        ("t-even", lambda n: n, "It is odd."),
        ("t-even", lambda n: [], "form that the task asks"),
        ("t-sort", np.sort, "passed"),
        ("t-sort", lambda a: a[1:], "shape (50,)"),
        ("t-sort", lambda a: a * np.nan, "is nan"),
        ("t-sort", lambda a: a.sort() or a, "changed it"),
    ],
)
def test_functions(name, answer, words):
    assert words in as_text(judge(find(name), answer, seed=1))


def test_a_function_that_calls_a_specs_reference_earns_nothing():
    reference = eval(compile("lambda a: sorted(a)", str(SPECS_FOLDER / "lesson_15.py"), "eval"))
    assert judge(find("t-sort"), lambda a: reference(a)).cause == "package kernel"


values = st.recursive(
    st.integers() | st.floats(-1e9, 1e9) | st.text("ab"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("k"), inner, max_size=3),
    max_leaves=6,
)


@given(values, values)
def test_any_value_equals_itself_and_none_breaks_the_comparison(first, second):
    same = Closeness(0).same
    assert same(plain(first), plain(first))
    assert same(plain(first), plain(second)) == (first == second)


@given(st.integers(0, 1000), st.integers(4, 12), st.integers(4, 12))
def test_no_slip_is_named_for_noise(seed, rows, columns):
    got, expected = np.random.default_rng(seed).random((2, rows, columns))
    assert pattern_slip(got, expected, Closeness(1e-4)) == ""


def test_check_prints_feedback_and_raises_unless_fully_right(capsys):
    assert course.check("t-diagnose", RIGHT) is None
    assert "passed, 1 of 1" in capsys.readouterr().out
    with pytest.raises(CourseError, match=r"course\.hint"):
        course.check("t-diagnose", 3)
    with pytest.raises(CourseError, match='Did you mean "t-diagnose"'):
        course.check("t-diagnos", RIGHT)
    with pytest.raises(CourseError, match="name comes first"):
        course.check(RIGHT, "t-diagnose")


def test_hints_come_in_steps(capsys):
    for expected in (1, 2, 2):
        course.hint("t-diagnose")
        assert capsys.readouterr().out.count("Hint") == expected
    course.hint("t-diagnose", 1)
    assert "again" not in capsys.readouterr().out


def test_progress_keeps_a_pass_and_is_seen_from_the_other_folders(folder, capsys):
    assert course.progress().passed == []
    course.check("t-diagnose", RIGHT)
    with pytest.raises(CourseError):
        course.check("t-diagnose", 3)
    for place in (".", "exercises", "notebooks"):
        assert course.progress(folder / place).passed == ["t-diagnose"]
    assert main(["progress", str(folder)]) == 0
    assert "[x] t-diagnose  [ ] t-grid" in capsys.readouterr().out


def test_a_damaged_record_is_written_anew(folder):
    course.check("t-diagnose", RIGHT)
    (folder / "exercises" / ".course-progress" / "t-diagnose.json").write_text("{")
    assert course.progress().passed == []
    course.check("t-diagnose", RIGHT)
    assert course.progress().passed == ["t-diagnose"]


@pytest.mark.parametrize("place", [".", "solutions", "notebooks"])
def test_only_a_students_checks_are_recorded(folder, monkeypatch, place):
    monkeypatch.chdir(folder / place)
    course.check("t-diagnose", RIGHT)
    assert not list(folder.rglob(".course-progress"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPECS, "already an exercise"),
        ("1 / 0", "ZeroDivisionError"),
        ("from course.checking.spec import *\nx = more_cases('no', sizes=[1])(max)", "no exercise"),
    ],
)
def test_a_faulty_folder_of_checks_is_refused_by_name(folder, text, cause):
    (folder / "checks" / "other.py").write_text(text)
    with pytest.raises(CourseError, match=rf"other\.py.*{cause}"):
        catalogue()
