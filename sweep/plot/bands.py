"""Draw means over repeats as lines with uncertainty bands, and mark the fits that are missing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Methods, are_functions, values_of
from sweep.plot.looks import PALETTE, Series, series_in
from sweep.plot.panels import Panel
from sweep.plot.scales import fit_scale, name_ticks, number_ticks, plain_ticks
from sweep.plot.sheet import (
    LINE,
    PANEL,
    Ax,
    Key,
    add_grid,
    add_legends,
    agree,
    finish,
    label_axes,
    open_sheet,
)
from sweep.plot.variables import BOUNDED, are_numbers, axis_label, axis_values, has_axis, long_name
from sweep.plot.words import missing_fits

ENTRY_HEIGHT, LETTER_WIDTH = 0.17, 0.057  # inches of legend
MOST_WIDTH = 13.5  # inches: the text of a wider figure is too small once that is fitted to a page

Summaries = Callable[[str, str], xr.Dataset]  # over repeats, from a method's label and a variable


def draw_panels(
    methods: Methods,
    results: Summaries,
    panels: list[Panel],
    x: str,
    log: bool | None,
    ax: Ax,
    notes: list[str],
) -> Figure:
    places = axis_values(methods, x)
    groups = [curves_in(panel, methods, results, x, places) for panel in panels]
    first = groups[0][0].cells
    # A sensitivity curve is taken at one ε, which only the analysis knows.
    taken_at = {"epsilon": first["epsilon"].item()} if "n_outliers" in first else {}
    keys = [{curve.text: curve.look for curve in group if curve.text} for group in groups]
    growth = min(max(1, ENTRY_HEIGHT * max(map(len, keys)) / PANEL[1]), 2)
    size = (PANEL[0] * growth, PANEL[1] * growth)
    sheet = open_sheet([{**panel.values, **taken_at} for panel in panels], ax, size, most_columns(size, keys))
    for axes, panel, group in zip(sheet.axes, panels, groups, strict=True):
        alike = [
            c for other, its in zip(groups, panels, strict=True) if its.units == panel.units for c in other
        ]
        log_y = False if log is None and panel.variable in BOUNDED else log
        fit_scale(axes.yaxis, joined(alike, "mean"), joined(alike, "low", "high"), log_y)
        scale_x(axes, x, places, size[0], is_study=not are_functions(methods))
        for index, curve in enumerate(group):
            if are_numbers(places):
                draw_curve(axes, joined([curve], x), curve, opacity=min(0.15, 0.8 / len(group)))
            else:
                shift = min(0.12, 0.6 / len(group)) * (index - (len(group) - 1) / 2)
                names = [str(place) for place in places]
                at = [names.index(str(value)) for value in values_of(curve.cells, x)]
                draw_curve(axes, np.array(at) + shift, curve, opacity=None)
        add_grid(axes, "y")
        quantity = group[0].cells["mean"].attrs["long_name"]
        if panel.variable:
            quantity = f"mean {long_name(methods, panel.variable)}"
        label_axes(axes, axis_label(methods, x), quantity)
    add_legends(sheet, keys)
    if any(np.isfinite(joined(group, "low")).any() for group in groups):
        shape = "Bands" if are_numbers(places) else "Bars"
        notes = [*notes, f"{shape} are {first.attrs['level']:.0%} intervals over repeats."]
    remarks = [missing_fits(curve.cells for curve in group) for group in groups]
    return finish(sheet, remarks, " ".join(dict.fromkeys(notes)))


def scale_x(ax: Axes, x: str, places: list[Any], width: float, is_study: bool) -> None:
    if not are_numbers(places):
        name_ticks(ax, places, width)
    elif is_study and x == "distance":
        fit_scale(ax.xaxis, np.array(places, float), np.empty(0), log=True)
    elif is_study and x == "epsilon" and len(places) > 1:
        plain_ticks(ax.xaxis)
    else:
        number_ticks(ax, places)


def most_columns(size: tuple[float, float], keys: Sequence[Key]) -> int:
    """How many panels fit side by side, with their labels and with one legend or one each."""
    panel = size[0] + 0.6
    legend = 0.5 + max((len(text) for key in keys for text in key), default=0) * LETTER_WIDTH
    fitting = (MOST_WIDTH - legend) / panel if agree(keys) else MOST_WIDTH / (panel + legend)
    return min(max(1, int(fitting)), 3)


def curves_in(
    panel: Panel,
    methods: Methods,
    results: Summaries,
    x: str,
    places: list[Any],
) -> list[Series]:
    own = {label: results(label, panel.variable) for label in panel.picks}
    # A method without the setting on x is a level line.
    own = {label: each if has_axis(each, x) else each.expand_dims({x: places}) for label, each in own.items()}
    curves = []
    for curve in series_in(panel, methods, own):
        result, extra = own[curve.label], {}
        is_far = "distance" in result.coords or {"point", "worst"} & set(values_of(result, "contamination"))
        if not are_numbers(places):  # no line joins names
            extra = {"linestyle": "", "marker": curve.look["marker"] or "o"}
        elif is_far and len(own) <= 5:
            # Methods that follow a far outlier have the same curve, so larger markers show those underneath.
            n_above = len(own) - 1 - list(own).index(curve.label)
            extra = {"markersize": LINE["markersize"] + 1.3 * n_above}
        curves.append(replace(curve, look=curve.look | extra))
    if len(panel.picks) > len(PALETTE):  # colours repeat, so the legend runs in the order of the curves' ends
        curves.sort(key=lambda curve: -np.nan_to_num(joined([curve], "mean")[-1]))
    # A variable may be undefined for a method, as the covariance error is for k-means.
    return [curve for curve in curves if not is_undefined(curve)] or curves


def is_undefined(curve: Series) -> bool:
    return bool(
        np.isnan(joined([curve], "mean")).all() and not joined([curve], "n_failed", "n_pending").any()
    )


def draw_curve(ax: Axes, x: Array, curve: Series, opacity: float | None) -> None:
    """``opacity`` is the band's. Without it the points stand apart, each with a bar, as names on x need."""
    mean, low, high = (joined([curve], name) for name in ("mean", "low", "high"))
    low = np.maximum(low, ax.get_ylim()[0])  # an interval may pass below 0, which a log scale cannot place
    known, colour = np.isfinite(mean), curve.look["color"]
    look, lone = LINE | curve.look, np.isfinite(low)
    if opacity is not None:
        look["markevery"] = 1 + known.sum() // 16
        ax.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)
        beside = np.pad(lone, 1)
        lone = lone & ~beside[:-2] & ~beside[2:]  # a band needs two points
    ax.plot(x, mean, label=curve.text or curve.label, **look)
    if lone.any():
        ax.vlines(x[lone], low[lone], high[lone], color=colour, alpha=0.5)
    # A point that rests on fewer repeats than the others is marked; one with none moves to the frame.
    for name, marker, edge in (("n_failed", "x", 0.98), ("n_pending", "o", 0.02)):
        if (missing := joined([curve], name) > 0).any():
            mark = partial(ax.plot, linestyle="", marker=marker, markersize=7, fillstyle="none", zorder=3)
            mark(x[missing & known], mean[missing & known], color="black", markeredgewidth=0.7)
            absent = x[missing & ~known]
            mark(absent, np.full(len(absent), edge), color=colour, transform=ax.get_xaxis_transform())
    ax.update_datalim(np.c_[x, x], updatey=False)


def joined(curves: Sequence[Series], *names: str) -> Array:
    return np.concatenate([curve.cells.variables[name].values.ravel() for curve in curves for name in names])
