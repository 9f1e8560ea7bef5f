import re
from pathlib import Path

import nbclient
import nbformat

ROOT = Path(__file__).parents[2]


def test_the_manuals_examples_show_each_picture_exactly_once():
    manual = (ROOT / "docs" / "pictures.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    shown_by = {
        examples[0]: ["grid over data", "lanes to sectors", "Replay"],
        examples[1]: ["roofline", "occupancy"],
        "chart = pictures.bars({'a': 1})": ["bar chart"],
        "chart": ["bar chart"],
        "for n in (1, 2):\n    display(pictures.signal([n, 2]))": ["signal", "signal"],
        "course.replay(t)": ["Replay"],
    }
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, shown_by)))
    nbclient.execute(notebook, cwd=ROOT, timeout=120)
    for cell, kinds in zip(notebook.cells, shown_by.values(), strict=True):
        for output, kind in zip(cell.outputs, kinds, strict=True):
            assert kind in output.data["text/plain"]
            assert "text/html" in output.data or output.data["image/png"].startswith("iVBOR")
    # nbval compares this text between runs.
    assert notebook.cells[0].outputs[-1].data == notebook.cells[-1].outputs[0].data
