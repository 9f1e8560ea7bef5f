"""The picture that stands in for a replay where scripts cannot run.

It is SVG written out here, because it is part of text that must not vary with matplotlib.
"""

from html import escape
from itertools import groupby
from typing import Any

from course.analyses.pages import counted
from course.pictures import style
from course.pictures.stepper.script import unpacked

STEPS = 24
ROW, TOP, LEFT, BAR, WIDTH = 15, 62, 36, 256, 760


def still(script: dict[str, Any]) -> str:
    steps, threads = script["steps"][:STEPS], script["threads"]
    bottom = TOP + ROW * len(steps)
    bars, captions = [], []
    for i, step in enumerate(steps):
        # Consecutive threads keep the same distance from their place in the list.
        for _, group in groupby(enumerate(unpacked(step["threads"])), lambda p: p[1] - p[0]):
            run = [thread for _, thread in group]
            bars.append(f"M{run[0]} {i}.5h{len(run)}")
        number, text = script["source"][step["row"]] if step["row"] >= 0 else ("", "")
        code = escape(f"{number:>3} {text.removeprefix('    ')[:58]}").replace(
            " ", "\N{NO-BREAK SPACE}"
        )
        y = TOP + ROW * i + 11
        captions.append(f'<text x="8" y="{y}">{i + 1}</text><text x="298" y="{y}">{code}</text>')
    rows = "".join(f"M0 {i}.5h{threads}" for i in range(len(steps)))
    more = len(script["steps"]) - len(steps)
    foot = f"{counted(more, 'more step')}. " * bool(more)
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 28}" '
        f'font-family="sans-serif" font-size="12" fill="{style.INK}">'
        f'<rect width="100%" height="100%" fill="{style.PAPER}"/>'
        f'<text x="8" y="20" font-weight="bold" font-size="14">{escape(script["title"])}</text>'
        '<text x="8" y="37">The threads that run each step are green.</text>'
        f'<text x="{LEFT}" y="56">thread 0</text>'
        f'<text x="{LEFT + BAR}" y="56" text-anchor="end">{threads - 1}</text>'
        f'<g transform="translate({LEFT} {TOP}) scale({BAR / threads:.4f} {ROW})" '
        f'stroke-width=".85"><path stroke="{style.IDLE}" d="{rows}"/>'
        f'<path stroke="{style.ACTIVE}" d="{"".join(bars)}"/></g>'
        f'<g font-family="monospace">{"".join(captions)}</g>'
        f'<text x="8" y="{bottom + 18}" fill="{style.FAINT}">{foot}'
        "Run this cell in Jupyter to step through the block.</text></svg>"
    )
