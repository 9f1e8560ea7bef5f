"""A kernel's lines are numbered and quoted as its cell shows them."""

import nbformat
from nbclient import NotebookClient

SET_UP = """
import course, numpy as np
from course import cuda

def race(kernel):
    with course.profile() as report:
        kernel[1, 32](out := np.zeros(1))
    (finding,) = report.findings
    return finding.lines[0], finding.message.splitlines()[2].partition(":")[2].strip(), int(out[0])
"""
KERNEL = """@cuda.jit
def clash(a):
    a[0] = cuda.grid(1) {sign} 1
{name} = clash
"""
OPENINGS = ["", "\n \n", "%%time\n", "\n%%time\n\n", "%%capture\n", "%precision 3\n"]


def printed(*sources):
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources)))
    NotebookClient(notebook).execute()
    return [
        "".join(output.text for output in cell.outputs if output.get("name") == "stdout")
        for cell in notebook.cells
    ]


def test_lines_count_from_the_top_of_the_cell_however_it_opens():
    kernel, launch = KERNEL.format(sign="+", name="kernel"), "print(race(kernel))"
    cells = [cell for opening in OPENINGS for cell in (opening + kernel, launch)]
    assert printed(SET_UP, *cells)[2::2] == [
        f"{(3 + len(opening.splitlines()), 'a[0] = cuda.grid(1) + 1', 32)}\n"
        for opening in OPENINGS
    ]


def test_a_timed_kernel_keeps_its_own_source_when_the_cell_is_edited():
    old, new = KERNEL.format(sign="+", name="old"), KERNEL.format(sign="-", name="new")
    found = printed(SET_UP, f"%%time\n{old}", f"%%time\n{new}", "print(race(old), race(new))")
    assert found[-1] == "(4, 'a[0] = cuda.grid(1) + 1', 32) (4, 'a[0] = cuda.grid(1) - 1', 30)\n"
