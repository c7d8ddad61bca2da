"""Box plots over repeats."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.cbook import boxplot_stats
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes, are_functions, values_of
from sweep.analysis.statistics import counts
from sweep.errors import SweepError
from sweep.plot.looks import FILLS, Look, Series, nth_look, series_in
from sweep.plot.panels import (
    MAX_PANELS,
    by_sample,
    by_variable,
    methods_of,
    n_settings,
)
from sweep.plot.scales import fit_scale, name_ticks
from sweep.plot.sheet import PANEL, Ax, add_grid, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import at_tuned, best_settings, tuned_note
from sweep.plot.variables import (
    BOUNDED,
    Variables,
    against,
    axis_label,
    axis_values,
    chosen_variables,
    holding,
    long_name,
    names_in,
    varied_axis,
)
from sweep.plot.words import missing_fits
from sweep.status import DONE

MOST_IN_GROUP = 9  # beyond this, each method is at its best setting
MOST_BOXES = 120  # in one panel
OPACITIES = (0.35, 0.0, 0.7, 0.15)
BOX_WIDTH = 0.13  # inches
NOTE = "Boxes span the quartiles over repeats, and whiskers the values within 1.5 box lengths."


def box_plots(
    cubes: Cubes,
    variable: Variables = None,
    *,
    x: str | None = None,
    by: str | None = None,
    tuned: bool | None = None,
    log: bool | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Box plots of a variable over repeats, for each method.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    variable : str or list of str, optional
        By default each dataset's score, or what a plain function returned.
    x : str, optional
        The axis whose values group the boxes: by default as in `mean_curves`. With "algorithm", each
        panel has one box for each method.
    by : str, optional
        The score that chooses the settings.
    tuned : bool, optional
        Whether each method is at its best setting. By default it is where the boxes would be too many.
    log : bool, optional
        Whether y is logarithmic. By default it is where the values span a wide range.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> box_plots(cubes, "misclassified", x="contamination")  # doctest: +SKIP
    """
    whole = methods_of(cubes)
    variables = chosen_variables(whole, variable, by)
    names = names_in(variables)
    x = None if x == "algorithm" else x or varied_axis(whole, names)
    methods = holding(against(whole, x, names) if x else whole, names, x)
    if tuned is None:
        tuned = n_settings(methods) > max(MOST_IN_GROUP, len(methods)) and not are_functions(methods)
    cells = {label: cube[["status", *(n for n in names if n in cube)]] for label, cube in methods.items()}
    if tuned:
        cells = at_tuned(cells, best_settings(whole, by))
    limit = room(ax, max_panels)
    panels = by_variable(by_sample(cells, [x or ""], limit), methods, variables, limit)
    cells = {label: cube.compute() for label, cube in cells.items()}
    groups = [told_apart(series_in(panel, methods, cells)) for panel in panels]
    places = axis_values(methods, x) if x else [None]
    if (n_boxes := len(places) * max(map(len, groups))) > MOST_BOXES:
        raise SweepError(f"This figure needs {n_boxes} boxes in a panel. Select fewer values or methods.")
    width = max(PANEL[0], BOX_WIDTH * (n_boxes + len(places)) if x else 2 * BOX_WIDTH * n_boxes)
    sheet = open_sheet(
        [panel.values for panel in panels], ax, (width, PANEL[1]), max(1, min(3, int(11 // width)))
    )
    tables = [
        [repeats(s.cells, p.variable, x, places) for s in g] for p, g in zip(panels, groups, strict=True)
    ]
    for axes, panel, group, table in zip(sheet.axes, panels, groups, tables, strict=True):
        alike = [t for other, t in zip(panels, tables, strict=True) if other.units == panel.units]
        values = np.concatenate([box for t in alike for series in t for box in series])
        fit_scale(
            axes.yaxis, values, np.empty(0), False if log is None and panel.variable in BOUNDED else log
        )
        step = 0.8 / len(group) if x else 1
        for index, (series, boxes) in enumerate(zip(group, table, strict=True)):
            at = np.arange(len(places)) + step * (index - (len(group) - 1) / 2) if x else np.array([index])
            draw_boxes(axes, at, boxes, step * (0.8 if x else 0.55), series.look, series.text)
        name_ticks(axes, places if x else [series.text for series in group], width)
        add_grid(axes, "y")
        label_axes(axes, axis_label(methods, x) if x else "", long_name(methods, panel.variable))
    if x:
        add_legends(sheet, [{series.text: swatch(series.look) for series in group} for group in groups])
    remarks = [missing_fits(counts(s.cells["status"].values.ravel()) for s in g) for g in groups]
    return finish(sheet, remarks, f"{NOTE} {tuned_note(whole, by)}" if tuned else NOTE)


def told_apart(series: list[Series]) -> list[Series]:
    """With new looks if two boxes would have the same."""
    if len(series) <= max(len({each.label for each in series}), len({face(each.look) for each in series})):
        return series
    return [replace(each, look=nth_look(index)) for index, each in enumerate(series)]


def repeats(cells: xr.Dataset, variable: str, x: str | None, places: list[object]) -> list[Array]:
    """For each place along x, the finite values of the repeats that are done."""
    values = cells[variable].astype(float).where(cells["status"] == DONE)
    if x is None or x not in values.dims:
        own = values_of(cells, x) if x else []
        rows = dict.fromkeys(map(str, own or places), values.values.ravel())
    else:
        keys = [str(value) for value in cells[x].values.tolist()]
        rows = dict(zip(keys, values.transpose(x, ...).values.reshape(len(keys), -1), strict=True))
    found = [rows.get(str(place), np.empty(0)) for place in places]
    return [row[np.isfinite(row)] for row in found]


def draw_boxes(ax: Axes, at: Array, boxes: list[Array], width: float, look: Look, text: str) -> None:
    """As ``Axes.boxplot`` would, with a few artists for all the boxes where that makes seven for each."""
    stats = [boxplot_stats(values)[0] for values in boxes if len(values)]
    at, colour = at[[len(values) > 0 for values in boxes]], look["color"]
    low, q1, median, q3, high = (
        np.array([box[name] for box in stats]) for name in ("whislo", "q1", "med", "q3", "whishi")
    )
    ax.vlines(np.r_[at, at], np.r_[low, q3], np.r_[q1, high], color=colour, linewidth=0.8)
    ax.bar(at, q3 - q1, width, q1, color=face(look), edgecolor=colour, linewidth=0.8, label=text)
    ax.hlines(median, at - width / 2, at + width / 2, color=colour, linewidth=1.8)
    fliers = [(place, value) for place, box in zip(at, stats, strict=True) for value in box["fliers"]]
    ax.plot(*np.reshape(fliers, (-1, 2)).T, "o", color=colour, markersize=2, markeredgewidth=0)


def face(look: Look) -> tuple[float, float, float, float]:
    """Boxes have no dashes, so a method's settings differ in how deeply they are filled."""
    return to_rgba(look["color"], OPACITIES[FILLS.index(look.get("fillstyle", "full"))])


def swatch(look: Look) -> Look:
    colours = {"color": look["color"], "markeredgecolor": look["color"], "markerfacecolor": face(look)}
    return colours | {"marker": "s", "markersize": 7, "linestyle": ""}
