"""Sentences and tables, written once and shown as text or as HTML.

GitHub strips styles from a notebook's HTML, so they only decorate: the characters carry the
meaning. No colour is opaque, so a page suits light and dark themes alike.
"""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Literal

TEXT_WIDTH = 100
_HEAT_COLOUR = "213,94,0"
_RULE = "1px solid rgba(128,128,128,.5)"
_NO_BREAK = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Sentence:
    """Prose, in which `backquotes` mark code."""

    words: str
    heading: bool = False

    def text(self) -> str:
        return textwrap.fill(self.words, TEXT_WIDTH, break_on_hyphens=False)

    def html(self) -> str:
        words = re.sub("`([^`]+)`", r"<code>\1</code>", escape(self.words))
        if self.heading:
            return f'<p style="margin:.8em 0 .2em"><b>{words}</b></p>'
        return f'<p style="margin:.3em 0;max-width:60em">{words}</p>'


@dataclass(frozen=True)
class Column:
    title: str  # may take several lines
    cells: Sequence[str]
    kind: Literal["number", "words", "code", "heat"] = "number"


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    heat: Sequence[float] = ()  # for each row, from 0 to 1

    def text(self) -> str:
        # Code goes last, where a long line pushes nothing out of a terminal.
        columns = sorted(self.columns, key=lambda column: column.kind == "code")
        depth = max(column.title.count("\n") for column in columns)
        padded = []
        for column in columns:
            title = "\n" * (depth - column.title.count("\n")) + column.title
            cells = [*title.split("\n"), *column.cells]
            pad = str.rjust if column.kind == "number" else str.ljust
            width = max(map(len, cells))
            padded.append([pad(cell, width) for cell in cells])
        return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))

    def html(self) -> str:
        head = "".join(_title_html(column) for column in self.columns)
        rows = []
        for row in range(len(self.columns[0].cells)):
            alpha = 0.3 * self.heat[row] if self.heat else 0
            cells = "".join(_cell_html(column, column.cells[row]) for column in self.columns)
            rows.append(f'<tr style="background:rgba({_HEAT_COLOUR},{alpha:.2f})">{cells}</tr>')
        return (
            '<div style="overflow-x:auto">'
            '<table style="border-collapse:collapse;margin:4px 0;table-layout:auto;font-size:12px">'
            f"<thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table></div>"
        )


def _side(column: Column) -> str:
    return "right" if column.kind == "number" else "left"


def _title_html(column: Column) -> str:
    side, title = _side(column), escape(column.title).replace("\n", "<br>")
    style = f"text-align:{side};padding:2px 6px;vertical-align:bottom;border-bottom:{_RULE}"
    return f'<th align="{side}" style="{style}">{title}</th>'


def _cell_html(column: Column, cell: str) -> str:
    if not cell:
        return '<td style="padding:0"></td>'
    if column.kind == "code":
        return _code_html(cell)
    side, cell = _side(column), escape(cell)
    if column.kind == "heat":
        cell = cell.replace(" ", "\N{FIGURE SPACE}")
        cell = re.sub("█+", rf'<span style="color:rgb({_HEAT_COLOUR})">\g<0></span>', cell)
    style = f"text-align:{side};padding:1px 6px;white-space:nowrap"
    return f'<td align="{side}" style="{style}">{cell}</td>'


def _code_html(line: str) -> str:
    """In a narrow window the source wraps, with a hanging indent, so the counters stay in view."""
    code = line.lstrip()
    indent = len(line) - len(code)
    style = (
        "display:block;background:none;border:0;font-size:inherit;white-space:pre-wrap;"
        f"min-width:24ch;padding:0 0 0 {indent + 2}ch;text-indent:-{indent + 2}ch"
    )
    return (
        '<td align="left" style="text-align:left;padding:1px 6px;max-width:none">'
        f'<code style="{style}">{_NO_BREAK * indent}{escape(code)}</code></td>'
    )


Page = list[Sentence | Table]


class Shown:
    """Something that shows its page in a notebook, and in a terminal."""

    def page(self) -> Page:
        raise NotImplementedError

    def __repr__(self) -> str:
        parts = []
        after_table = False
        for part in self.page():
            is_table = isinstance(part, Table)
            if is_table or after_table or (isinstance(part, Sentence) and part.heading):
                parts.append("")
            parts.append(part.text())
            after_table = is_table
        return "\n".join(parts).strip("\n")

    def _repr_html_(self) -> str:
        body = "\n".join(part.html() for part in self.page())
        # The classes stop MathJax from reading a kernel's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


@dataclass(frozen=True, repr=False)
class Display(Shown):
    parts: Page

    def page(self) -> Page:
        return self.parts


def counter_value(name: str, value: float) -> str:
    return percent(value) if name.endswith("percent") else number(value)


def number(value: float) -> str:
    """A count in full, or a ratio to three figures or so."""
    if value == round(value) or abs(value) >= 100:
        return f"{round(value):,}"
    return f"{value:.3g}" if abs(value) >= 0.001 else f"{value:.1e}"


def percent(value: float) -> str:
    """Never rounded to none or all."""
    if 0 < value < 0.1:
        return "<0.1%"
    return ">99.9%" if 99.9 < value < 100 else f"{round(value, 1):g}%"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{number(count)} {noun if count == 1 else plural or noun + 's'}"


def byte_size(count: float) -> str:
    """In the course's units, where a KB is 1,024 bytes."""
    for unit, size in (("GB", 2**30), ("MB", 2**20), ("KB", 2**10)):
        if count >= size:
            return f"{number(count / size)} {unit}"
    return counted(count, "byte")


def listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
