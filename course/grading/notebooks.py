"""Read the cells of a notebook, however it was saved. Outputs and metadata are not trusted."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from course.errors import CourseError

MAX_CELLS = 2_000
MAX_SOURCE_CHARACTERS = 2_000_000


class Cell(NamedTuple):
    kind: str
    source: str
    labels: tuple[str, ...] = ()  # its id and its nbgrader id, where it has them


def read_cells(path: Path) -> list[Cell]:
    """Raises a CourseError whose message follows the file's name."""
    data = path.read_bytes()
    if not data.strip():
        raise CourseError("is empty")
    try:
        # nbformat would refuse files that Jupyter opens, such as those without metadata.
        notebook = json.loads(data, strict=False)
    except (ValueError, RecursionError) as error:
        conflict = b"\n<<<<<<< " in data
        cause = "it holds a git merge conflict" if conflict else f"its JSON is broken: {error}"
        raise CourseError(f"is not a readable notebook ({cause})") from None
    try:
        cells = [_cell(cell) for cell in notebook["cells"]]
    except (TypeError, KeyError, AttributeError):
        raise CourseError("is not a notebook in Jupyter's format 4") from None
    if len(cells) > MAX_CELLS:
        raise CourseError(f"has more than {MAX_CELLS:,} cells")
    if sum(len(cell.source) for cell in cells if cell.kind == "code") > MAX_SOURCE_CHARACTERS:
        raise CourseError(f"has more than {MAX_SOURCE_CHARACTERS:,} characters of code")
    return cells


def _cell(cell: dict[str, Any]) -> Cell:
    metadata = cell.get("metadata") or {}
    labels = [cell.get("id"), metadata.get("id"), (metadata.get("nbgrader") or {}).get("grade_id")]
    source = "".join(cell.get("source") or "").encode(errors="replace").decode()
    return Cell(
        str(cell["cell_type"]),
        source.replace("\r\n", "\n").removeprefix("\ufeff"),
        tuple(label for label in labels if isinstance(label, str)),
    )


def code_of(cells: list[Cell]) -> list[str]:
    """Other cells stay as empty places, so that a cell keeps its number."""
    return [cell.source if cell.kind == "code" else "" for cell in cells]
