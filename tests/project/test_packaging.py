import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
import yaml
from hatchling.builders.wheel import WheelBuilder

import bootstrap

ROOT = Path(__file__).parents[2]


def notebooks_in(folder, *parts):
    return {p.relative_to(folder) for part in parts for p in folder.glob(f"{part}/*.ipynb")}


def test_the_wheel_starts_the_whole_course_and_holds_no_solution(tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        names = set(archive.namelist())
        notebooks = [archive.read(name) for name in names if name.endswith(".ipynb")]
    assert not any(b"BEGIN SOLUTION" in notebook for notebook in notebooks)
    data = (p for p in (ROOT / "course").rglob("*.*") if "__pycache__" not in p.parts)
    assert {p.relative_to(ROOT).as_posix() for p in data if p.name[0] != "."} <= names

    subprocess.run(
        [sys.executable, "-m", "course", "start", str(tmp_path / "mine"), "--no-launch"],
        cwd=tmp_path / "site",
        check=True,
    )
    assert notebooks_in(tmp_path / "mine", "*") == notebooks_in(ROOT, "notebooks", "exercises")


def test_conda_provides_every_dependency():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    conda = {entry.replace("-base", "").split(",")[0] for entry in listed if isinstance(entry, str)}
    assert {re.split("[,;]", entry)[0] for entry in project["dependencies"]} <= conda


@pytest.mark.parametrize(
    ("answer", "extras"),
    [
        ("580.65.06, 9.0\n580.65.06, 9.0\n", {"gpu"}),
        ("550.54, 8.6\n", {"gpu-cu12"}),
        ("581.29, 6.1\n", {"gpu-cu12"}),
        ("No devices were found\n", set()),
    ],
)
def test_bootstrap_picks_the_toolkit_that_the_driver_can_run(monkeypatch, answer, extras):
    done = subprocess.CompletedProcess([], 0, answer)
    monkeypatch.setattr(subprocess, "run", lambda *args, **options: done)
    assert bootstrap.gpu_extras() == extras


def test_bootstrap_calls_pip_only_when_something_changed(tmp_path, monkeypatch):
    requests = []

    def pip(command, cwd):
        requests.append(command[-1])
        return subprocess.CompletedProcess(command, "broken" in command[-1])

    monkeypatch.setattr(subprocess, "run", pip)
    monkeypatch.setattr(bootstrap, "pip_command", list)
    monkeypatch.setattr(bootstrap, "ROOT", tmp_path)
    monkeypatch.setattr(bootstrap, "PYTHON", Path(sys.executable))
    monkeypatch.setattr(bootstrap, "STAMP", tmp_path / "stamp")
    (tmp_path / "pyproject.toml").write_text("1")
    for extra in ("gpu", "gpu", "test", "gpu"):
        bootstrap.install({extra})
    with pytest.raises(SystemExit, match="failed"):
        bootstrap.install({"broken"})
    (tmp_path / "pyproject.toml").write_text("2")
    bootstrap.install({"gpu"})
    assert requests == [".[gpu]", ".[gpu,test]", ".[broken,gpu,test]", ".[gpu,test]"]


@pytest.mark.parametrize(("ci", "outcome"), [("", "1 skipped"), ("true", "1 failed")])
def test_without_a_driver_the_opencl_lesson_is_skipped_except_in_ci(tmp_path, ci, outcome):
    (tmp_path / "conftest.py").write_text((ROOT / "conftest.py").read_text())
    (tmp_path / "pyopencl.py").write_text("def get_platforms(): return []")
    (tmp_path / "test_21_opencl.py").write_text("def test_lesson(): assert False")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q"],
        cwd=tmp_path,
        env=os.environ | {"CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert outcome in done.stdout
