"""Grey pictures and heat maps in labelled rows."""

import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter
from numpy.typing import ArrayLike, NDArray

from course.analyses.pages import counted
from course.pictures import style
from course.pictures.axes import heading, labelled
from course.pictures.picture import Picture, PictureError, drawing, new_figure

MAX_IMAGES = 24
MAX_SIDE = 1024  # pixels handed to matplotlib; the page shows fewer
SMALL = 128  # up to this side, each element is drawn as a sharp square


@drawing
def images(
    arrays: Mapping[Any, ArrayLike] | ArrayLike,
    *,
    title: str = "",
    histograms: bool = False,
    heat: str = "",
    limits: tuple[float, float] | None = None,
    columns: int | None = None,
) -> Picture:
    """2-D arrays on one scale of grey or, given the label of its colour bar, of `heat`."""
    planes = {label: _plane(array, label) for label, array in labelled(arrays).items()}
    if len(planes) > MAX_IMAGES:
        raise PictureError(f"A gallery holds at most {MAX_IMAGES} pictures, not {len(planes)}.")
    low, high = limits or _limits(list(planes.values()), bool(heat))
    if columns is None:
        columns = 3 if len(planes) in (5, 6, 9) else 4
    columns = max(1, min(columns, len(planes)))
    rows, side = -(-len(planes) // columns), min(2.7, 6.8 / columns)
    tall = side * np.clip(max(p.shape[0] / p.shape[1] for p in planes.values()), 0.2, 1.5)
    heights = [tall, 0.7] if histograms else [tall]
    figure = new_figure(
        side * columns + 0.8 * bool(heat) + 0.5 * histograms,
        rows * (sum(heights) + 0.25 + 0.4 * histograms) + 0.25 * bool(title),
    )
    heading(figure, title)
    cells = figure.add_gridspec(rows * len(heights), columns, height_ratios=heights * rows)
    colours = colormaps["viridis" if heat else "gray"].with_extremes(bad=style.HAZARD)
    frames = []
    for i, (label, plane) in enumerate(planes.items()):
        row, column = i // columns * len(heights), i % columns
        axes = figure.add_subplot(cells[row, column], xticks=[], yticks=[])
        step = -(-max(plane.shape) // MAX_SIDE)
        method = "nearest" if max(plane.shape) <= SMALL else "antialiased"
        shown = axes.imshow(plane[::step, ::step], colours, vmin=low, vmax=high)
        shown.set_interpolation(method)
        axes.set_title(textwrap.fill(label, int(side * 14)), size=9, weight="normal", loc="center")
        axes.spines[:].set(visible=True, color=style.RULE)
        frames.append(axes)
        if histograms:
            _histogram(figure.add_subplot(cells[row + 1, column]), plane, low, high, column == 0)
    if heat:
        figure.colorbar(shown, ax=frames, label=heat, shrink=0.85)
    smooth = any(max(p.shape) > SMALL and len(np.unique(p[::7, ::7])) > 4 for p in planes.values())
    alt = f"{'Heat maps' if heat else 'Grey pictures'}{' with histograms' * histograms}"
    alt = f"{alt}: {', '.join(planes)}. {title}".strip()
    return Picture(figure, counted(len(planes), "image"), alt, photograph=smooth)


def _plane(array: Any, label: str) -> NDArray:
    plane = np.asarray(array.copy_to_host() if hasattr(array, "copy_to_host") else array)
    if plane.ndim != 2 or not plane.size or plane.dtype.kind not in "buif":
        raise PictureError(
            f"{label or 'A picture'} must be a 2-D array of real numbers, but it has shape "
            f"{plane.shape} and type {plane.dtype}."
        )
    return plane.view(np.uint8) if plane.dtype == bool else plane


def _limits(planes: list[NDArray], heat: bool) -> tuple[float, float]:
    """Bytes keep their whole range, or a dull picture would be stretched into a good one."""
    if not heat and all(p.dtype == np.uint8 for p in planes):
        return (0, 255) if any(p.max() > 1 for p in planes) else (0, 1)
    finite = [values for p in planes if (values := p[np.isfinite(p)]).size]
    low = float(min((values.min() for values in finite), default=0))
    high = float(max((values.max() for values in finite), default=1))
    return low, high if high > low else low + 1


def _histogram(axes: Axes, plane: NDArray, low: float, high: float, leftmost: bool) -> None:
    if plane.dtype.kind in "ui" and high - low < 256:
        counts, edges = np.histogram(plane, int(high - low) + 1, (low - 0.5, high + 0.5))
    else:
        counts, edges = np.histogram(plane, 128, (low, high))
    axes.stairs(counts / plane.size, edges, fill=True, color=style.SERIES[0], linewidth=0.3)
    axes.yaxis.set_major_formatter(PercentFormatter(1, symbol=""))
    axes.locator_params(nbins=3)
    axes.set_xlabel("grey level" if plane.dtype == np.uint8 else "value", size=8)
    axes.set_ylabel("pixels (%)" if leftmost else "", size=8)
    axes.tick_params(labelsize=7)
