"""What the charts share: their frame, their scales and their reading of numbers."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from numpy.typing import ArrayLike, NDArray

from course.pictures import style
from course.pictures.picture import PictureError, new_figure

WIDTH = 6.8  # inches
LEGEND_ROWS = 5  # a longer legend makes the picture taller, rather than squeeze the plot
LEGEND_ROW_INCHES = 0.17
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def frame(height: float, title: str, note: str = "") -> tuple[Figure, Axes]:
    figure = new_figure(WIDTH, height + 0.2 * bool(title) + 0.2 * bool(note))
    heading(figure, title, note)
    return figure, figure.add_subplot()


def heading(figure: Figure, title: str, note: str = "") -> None:
    if title:
        figure.suptitle(title, x=0.01, ha="left", size=10, weight="bold", wrap=True)
    if note:
        figure.supxlabel(note, x=0.01, ha="left", size=8, color=style.FAINT, wrap=True)


def legend(axes: Axes) -> None:
    """Above the plot, where it hides nothing."""
    labels = axes.get_legend_handles_labels()[1]
    if labels:
        columns = max(1, 75 // (max(map(len, labels)) + 7))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, borderaxespad=0.1)
        if (extra_rows := -(-len(labels) // columns) - LEGEND_ROWS) > 0:
            figure = cast(Figure, axes.figure)
            figure.set_figheight(figure.get_figheight() + extra_rows * LEGEND_ROW_INCHES)


def numbers(values: Any, what: str, *, log: bool = False) -> NDArray[np.float64]:
    """A row of floats, with NaN for whatever the axis cannot show."""
    try:
        row = np.array(values if hasattr(values, "shape") else list(values), dtype=np.float64)
    except (TypeError, ValueError):
        raise PictureError(f"{what} must be numbers, not {values!r:.80}.") from None
    if row.ndim != 1 or not row.size:
        raise PictureError(f"{what} must be one row of numbers, but the shape is {row.shape}.")
    row[~np.isfinite(row) | (log & (row <= 0))] = np.nan
    return row


def labelled(series: Mapping[Any, ArrayLike] | ArrayLike) -> dict[str, Any]:
    """Series by label; a bare series gets an empty one."""
    if not isinstance(series, Mapping):
        return {"": series}
    if not series:
        raise PictureError("There is nothing to draw: the dict is empty.")
    return {str(label): values for label, values in series.items()}


def plain_ticks(axis: Axis) -> None:
    """Numbers as people write them. Call it once the data and the scale are set."""
    axis.set_minor_locator(NullLocator())
    if axis.get_scale() == "log":
        low, high = sorted(axis.get_view_interval())
        steps = (1,) if high > 200 * low else (1, 2, 5) if high > 5 * low else range(1, 10)
        axis.set_major_locator(LogLocator(subs=tuple(steps), numticks=12))
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick(value)))


def tick(value: float) -> str:
    if value == 0 or 1e-4 <= abs(value) < 1e6:
        return f"{value:,.6g}"
    digits, exponent = f"{value:.3e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPTS)
    return power if float(digits) == 1 else f"{float(digits):g}×{power}"


def power_of_two(value: float) -> str:
    if value < 1e4:
        return tick(value)
    return "2" + str(round(np.log2(value))).translate(_SUPERSCRIPTS)


def guides(axes: Axes, marks: Mapping[str, float], levels: Mapping[str, float]) -> None:
    """Labelled lines: upright at each mark, flat at each level."""
    line: dict[str, Any] = {"color": style.FAINT, "linewidth": 0.8, "linestyle": "--", "zorder": 1}
    text: dict[str, Any] = {"color": style.FAINT, "size": 8, "textcoords": "offset points"}
    for row, (label, x) in enumerate(marks.items()):
        if np.isfinite(x):
            axes.axvline(x, **line)
            at = ("data", "axes fraction")
            axes.annotate(label, (x, 1), (3, -9 - 10 * (row % 3)), xycoords=at, **text)
    for label, y in levels.items():
        if np.isfinite(y):
            axes.axhline(y, **line)
            axes.annotate(label, (0, y), (4, 3), xycoords=("axes fraction", "data"), **text)
