import os

import pytest

if os.name != "posix":
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session")
def confined():
    from course.errors import CourseError
    from course.grading.confinement import Confinement

    try:
        Confinement().require()
    except CourseError:
        return False
    return True


@pytest.fixture(scope="session")
def bubblewrap(confined):
    if not confined:
        pytest.skip("bubblewrap doesn't work here")


@pytest.fixture(scope="session")
def options(confined):
    """These tests' notebooks are harmless, so they also run where there is no bubblewrap."""
    return [] if confined else ["--unconfined"]
