"""`course.opencl_device` chooses a device, or says what to install."""

import sys
from types import SimpleNamespace

import pytest

import course
from course.errors import CourseError

CPU, GPU = SimpleNamespace(type=2), SimpleNamespace(type=4)


class DriverError(Exception):
    pass


def broken():
    raise DriverError


def platforms(*listings):
    return lambda: [SimpleNamespace(get_devices=listing) for listing in listings]


@pytest.fixture
def install(monkeypatch):
    def install(get_platforms):
        module = SimpleNamespace(
            get_platforms=get_platforms,
            Error=DriverError,
            CompilerWarning=UserWarning,
            device_type=SimpleNamespace(GPU=GPU.type),
        )
        monkeypatch.setitem(sys.modules, "pyopencl", module)

    return install


def test_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "pyopencl", None)
    with pytest.raises(CourseError, match="pip install pyopencl"):
        course.opencl_device()


@pytest.mark.parametrize("get_platforms", [broken, platforms(), platforms(list, broken)])
def test_without_a_driver(install, get_platforms):
    install(get_platforms)
    with pytest.raises(CourseError, match="pocl-opencl-icd"):
        course.opencl_device()


def test_a_gpu_is_preferred_even_behind_a_broken_driver(install):
    install(platforms(lambda: [CPU], broken, lambda: [GPU]))
    assert course.opencl_device() is GPU


def test_a_cpu_will_do(install):
    install(platforms(lambda: [CPU]))
    assert course.opencl_device() is CPU
