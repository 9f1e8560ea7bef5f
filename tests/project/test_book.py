import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

import bootstrap

pytest.importorskip("myst_nb", reason="the book extra is not installed")


def test_new_pages_appear_and_each_kind_of_bad_link_fails_the_build(tmp_path):
    pages = {
        "notebooks": "[good](../exercises/00_a.ipynb) [gone](99_gone.ipynb) <a href='x.png'>x</a>",
        "exercises": "[answers](../solutions/00_a.ipynb)",
        "solutions": "",
    }
    for folder, text in pages.items():
        (tmp_path / folder).mkdir()
        cells = [nbformat.v4.new_markdown_cell(f"# In {folder}\n\n{text}")]
        nbformat.write(nbformat.v4.new_notebook(cells=cells), tmp_path / folder / "00_a.ipynb")
    (tmp_path / "docs").mkdir()
    shutil.copy(Path(__file__).parents[2] / "docs/conf.py", tmp_path / "docs")
    (tmp_path / "docs/page.md").write_text("# In docs")
    (tmp_path / "README.md").write_text("# Front")

    command = [sys.executable, "-m", *bootstrap.TASKS["book"][1].split()]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert done.returncode == 1
    for complaint in ("99_gone", "broken link: x.png", "solutions/00_a"):
        assert complaint in done.stderr
    assert "../exercises" not in done.stderr
    front = (tmp_path / "build/book/index.html").read_text(encoding="utf-8")
    assert all(f"In {folder}" in front for folder in ("notebooks", "exercises", "docs"))
    assert "In solutions" not in front
