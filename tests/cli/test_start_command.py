import subprocess
import sys

import pytest

from course.cli import COMMANDS, main, start


@pytest.fixture
def shipped(tmp_path, monkeypatch):
    source = tmp_path / "shipped"
    for name in [
        "notebooks/index.ipynb",
        "notebooks/.ipynb_checkpoints/index-checkpoint.ipynb",
        "exercises/00_a.ipynb",
        "solutions/00_a.ipynb",
    ]:
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("first")
    monkeypatch.setattr(start, "materials", lambda: source)
    monkeypatch.chdir(tmp_path)
    return source


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_text() for p in folder.rglob("*.ipynb")}


def test_an_upgrade_adds_what_is_new_and_touches_nothing(shipped, tmp_path, capsys):
    folder = tmp_path / "Zoë's work"
    assert main(["start", str(folder), "--no-launch"]) == 0
    (folder / "exercises/00_a.ipynb").write_text("my answer")
    for name in ("00_a", "01_b"):
        (shipped / f"exercises/{name}.ipynb").write_text("second")
    assert main(["start", str(folder), "--no-launch"]) == 0
    assert contents(folder) == {
        "notebooks/index.ipynb": "first",
        "exercises/00_a.ipynb": "my answer",
        "exercises/01_b.ipynb": "second",
    }
    assert "Added 1 file to" in capsys.readouterr().out


def test_starting_inside_a_copy_reuses_it_but_a_clone_is_not_a_copy(shipped, monkeypatch):
    for folder in (shipped, shipped / "my-course"):
        monkeypatch.chdir(folder)
        assert main(["start", "--no-launch"]) == 0
        assert len(contents(shipped / "my-course")) == 2


def test_a_file_in_place_of_the_folder_is_refused(shipped, tmp_path, capsys):
    (tmp_path / "taken").write_text("mine")
    assert main(["start", "taken", "--no-launch"]) == 1
    assert "Cannot write" in capsys.readouterr().err
    assert (tmp_path / "taken").read_text() == "mine"


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name, capsys):
    with pytest.raises(SystemExit) as ending:
        main([name, "--help"])
    assert ending.value.code == 0
    assert f"course {name}" in capsys.readouterr().out


def test_the_command_table_imports_nothing_heavy():
    probe = "import sys, course.cli; print({'numpy', 'numba', 'nbformat'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
