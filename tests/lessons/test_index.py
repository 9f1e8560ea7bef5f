"""The index lists every lesson as the lesson describes itself."""

import re
from pathlib import Path

import nbformat
import pytest

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"
LINK = r"\]\(([\w./]+\.ipynb)\)"


def opening(name):
    return nbformat.read(NOTEBOOKS / name, as_version=4).cells[0].source


@pytest.mark.parametrize("name", sorted(path.name for path in NOTEBOOKS.glob("[0-9]*.ipynb")))
def test_a_lessons_row_has_its_title_time_and_dependencies(name):
    header = opening(name)
    title = header.splitlines()[0].removeprefix("# ")
    minutes, builds_on = re.search(r"(?s)\*\*Time:\*\* (\d+)(.*?)\n\n", header).groups()
    (row,) = (r for r in opening("index.ipynb").splitlines() if r.startswith(f"| [{title}]"))
    assert f"| {minutes} |" in row
    assert re.findall(LINK, row) == [name, *re.findall(LINK, builds_on), f"../exercises/{name}"]


def test_every_link_leads_to_a_notebook():
    links = re.findall(LINK, opening("index.ipynb"))
    assert [link for link in links if not (NOTEBOOKS / link).exists()] == []
