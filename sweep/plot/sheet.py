"""A figure of panels: make it, title it, give it legends, fit it around its text, and save it."""

import base64
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Text
from numpy.typing import NDArray

from sweep.errors import SweepError, suggestion
from sweep.plot.looks import Look
from sweep.plot.words import LITERAL, Values, phrase, wrapped

Ax = Axes | Sequence[Axes] | NDArray[Any] | None
Key = Mapping[str, Look]  # a legend's entries

FORMATS = ("pdf", "png", "svg")
DPI = 150
PANEL = (3.0, 2.3)  # inches, as are the gaps
GAP, MARGIN = 0.16, 0.08
SMALL, NORMAL = 8, 9  # points
LETTERS_PER_INCH = 14
LINE: Look = {"linewidth": 1.3, "markersize": 4, "markeredgewidth": 0.8}


class NotebookFigure(Figure):
    """Shows itself in a notebook, which otherwise takes pyplot."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110)
        return buffer.getvalue()


@dataclass(frozen=True)
class Sheet:
    """``size`` is each panel's, or None where the axes, and so the layout, are the caller's."""

    axes: list[Axes]
    titles: Sequence[Values]
    columns: int
    size: tuple[float, float] | None


def room(ax: Ax, max_panels: int) -> int:
    """How many panels a figure may have."""
    if (count := max_panels if ax is None else np.size(np.array(ax, object))) < 1:
        raise SweepError("A figure needs room for at least one panel.")
    return count


def open_sheet(
    titles: Sequence[Values], ax: Ax, size: tuple[float, float] = PANEL, most_columns: int = 3
) -> Sheet:
    if ax is not None:
        return Sheet(list(np.array(ax, object).flat)[: len(titles)], titles, len(titles), None)
    figure = NotebookFigure(figsize=size, dpi=DPI, layout="none")  # type: ignore[arg-type]
    FigureCanvasAgg(figure)
    axes = [figure.add_axes((0, 0, 1, 1)) for _ in titles]
    for panel in axes:
        panel.spines[["top", "right"]].set_visible(False)
        panel.tick_params(labelsize=SMALL, length=3, pad=2)
    return Sheet(axes, titles, columns_for(titles, most_columns), size)


def columns_for(titles: Sequence[Values], most: int) -> int:
    """A row for each value of the first axis that varies, where that makes a tidy grid."""
    count = len(titles)
    for axis, value in titles[0].items():
        alike = sum(title.get(axis) == value for title in titles)
        if 1 < alike < count and alike <= most and count % alike == 0:
            return alike
    return 2 if count == 4 else min(count, most)


def label_axes(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(wrapped(x, 44), size=NORMAL, labelpad=3, **LITERAL)
    ax.set_ylabel(wrapped(y, 32), size=NORMAL, labelpad=3, **LITERAL)


def add_grid(ax: Axes, axis: Literal["x", "y"], colour: str = "0.92") -> None:
    ax.grid(axis=axis, color=colour, linewidth=0.6)
    ax.set_axisbelow(True)


def agree(keys: Sequence[Key]) -> bool:
    """Whether the fullest of these legends serves for all."""
    fullest = max(keys, key=len)
    return all(fullest.get(text) == look for key in keys for text, look in key.items())


def add_legends(sheet: Sheet, keys: Sequence[Key]) -> None:
    """One legend ends a row whose panels agree, unless the row above has it; else each panel has its own."""
    above: Key = {}
    for start in range(0, len(keys), sheet.columns):
        axes, row = sheet.axes[start : start + sheet.columns], keys[start : start + sheet.columns]
        fullest = max(row, key=len)
        if not agree(row):
            above = {}
            for ax, key in zip(axes, row, strict=True):
                add_legend(sheet, ax, key)
        elif fullest != above:
            above = fullest
            last = max((index for index, key in enumerate(row) if key), default=0)
            add_legend(sheet, axes[last], fullest)


def add_legend(sheet: Sheet, ax: Axes, key: Key) -> None:
    if not key:
        return
    beside: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1.03, 1), "frameon": False}
    legend = ax.legend(
        [Line2D([], [], **(LINE | look)) for look in key.values()],
        [wrapped(text, 56) for text in key],
        fontsize=SMALL if sheet.size else SMALL - 1,
        handlelength=2.8,
        handletextpad=0.5,
        labelspacing=0.35,
        **(beside | {"borderaxespad": 0, "borderpad": 0} if sheet.size else {"ncols": 1 + (len(key) > 8)}),
    )
    for text in legend.get_texts():
        text.set(**LITERAL)


def finish(sheet: Sheet, remarks: Sequence[str], note: str) -> Figure:
    """Title each panel, above its remark. What all titles share goes once into a heading, with ``note``."""
    figure = sheet.axes[0].get_figure(root=True)
    assert figure is not None
    once = sheet.size and len(sheet.axes) > 1
    shared = {a: v for a, v in sheet.titles[0].items() if once and all(t.get(a) == v for t in sheet.titles)}
    for ax, values, remark in zip(sheet.axes, sheet.titles, remarks, strict=True):
        title = phrase({axis: value for axis, value in values.items() if axis not in shared})
        lines = [title, remark] if sheet.size else [title, remark, note]
        text = wrapped("\n".join(lines), max(20, int(ax.bbox.width / figure.dpi * LETTERS_PER_INCH)))
        ax.set_title(text, y=1, pad=5, size=NORMAL, **LITERAL)
    if sheet.size:
        arrange(figure, sheet, sheet.size, phrase(shared), note)
    return figure


def arrange(figure: Figure, sheet: Sheet, size: tuple[float, float], heading: str, note: str) -> None:
    """Grow the figure around panels of a fixed size.

    Ticks and text depend on that size alone, so one measurement is exact. Constrained layout would shrink
    the panels to make room, and measures everything again at each draw.
    """
    rows = -(-len(sheet.axes) // sheet.columns)
    overhang = np.zeros((rows * sheet.columns, 4))
    for index, ax in enumerate(sheet.axes):
        extras = [artist for artist in (ax.get_legend(), *ax.child_axes) if artist]
        outer = ax.get_tightbbox(bbox_extra_artists=extras)
        assert outer is not None
        overhang[index] = np.abs(np.subtract(outer.extents, ax.bbox.extents)) / DPI
    left, below, right, above = overhang.T.reshape(4, rows, sheet.columns)
    widths = left.max(0) + size[0] + right.max(0) + GAP
    heights = above.max(1) + size[1] + below.max(1) + GAP

    letters = int(widths.sum() * LETTERS_PER_INCH)
    head = figure.text(0, 0, wrapped(heading, letters), size=NORMAL, weight="bold", va="top", **LITERAL)
    foot = figure.text(0, 0, wrapped(note, letters), size=SMALL, color="0.35", va="bottom", **LITERAL)
    (head_width, head_height), (foot_width, foot_height) = space_for(head), space_for(foot)
    width = max(widths.sum() - GAP, head_width, foot_width) + 2 * MARGIN
    height = head_height + heights.sum() - GAP + foot_height + 2 * MARGIN

    figure.set_size_inches(width, height)
    head.set_position((MARGIN / width, 1 - MARGIN / height))
    foot.set_position((MARGIN / width, MARGIN / height))
    xs = MARGIN + widths.cumsum() - widths + left.max(0)
    ys = height - MARGIN - head_height - heights.cumsum() + GAP + below.max(1)
    for index, ax in enumerate(sheet.axes):
        row, column = divmod(index, sheet.columns)
        ax.set_position((xs[column] / width, ys[row] / height, size[0] / width, size[1] / height))


def space_for(text: Text) -> tuple[float, float]:
    box = text.get_window_extent()
    return (box.width / DPI, box.height / DPI + MARGIN) if text.get_text() else (0, 0)


def save(figure: Figure, target: str | os.PathLike[str] | IO[bytes], format: str | None = None) -> None:
    """Write a figure as PNG, PDF or SVG.

    Parameters
    ----------
    figure : Figure
    target : path or binary buffer
    format : str, optional
        "png", "pdf" or "svg". By default it is a path's suffix, and PNG for a buffer.

    Examples
    --------
    >>> save(bias_curves(cubes), "bias.pdf")  # doctest: +SKIP
    """
    path = Path(target) if isinstance(target, str | os.PathLike) else None
    format = (format or (path.suffix[1:] if path else "png")).lower()
    if format not in FORMATS:
        raise SweepError(f"Cannot write a figure in the format {format!r}. {suggestion(format, FORMATS)}")
    try:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
        with rc_context({"pdf.fonttype": 42}):  # many publishers refuse the default, Type 3 fonts
            figure.savefig(target, format=format, dpi=DPI)
    except OSError as error:
        raise SweepError(f"Cannot write {target}: {error.strerror}.") from error


def embedded(figure: Figure) -> str:
    """An SVG in base 64, for a page. As an image, nothing in it can run or fetch."""
    buffer = io.BytesIO()
    save(figure, buffer, format="svg")
    return base64.b64encode(buffer.getvalue()).decode()
