"""Breakdown points under each contamination, side by side in one row for each method."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.breakdown import SEARCHED_TO, breakdown
from sweep.analysis.cubes import (
    Cubes,
    Methods,
    combinations,
    contamination_axes,
    is_searched,
    values_of,
)
from sweep.analysis.selection import choices
from sweep.analysis.statistics import sign_test_count
from sweep.plot.looks import MARKERS, PALETTE, Look
from sweep.plot.panels import (
    MAX_PANELS,
    Panel,
    by_sample,
    experiments,
    n_settings,
    settings_of,
    stated,
)
from sweep.plot.scales import plain_ticks
from sweep.plot.sheet import SMALL, Ax, add_grid, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import at_tuned, best_settings, tuned_note
from sweep.plot.words import LITERAL, method_at, missing_fits, number, phrase

MAX_ROWS = 32
ROW_HEIGHT, MARK_HEIGHT = 0.1, 0.07  # inches: of a row, and more for each contamination in it
WORST: Look = {"color": PALETTE[1], "marker": "D"}
OTHER_COLOURS = [colour for colour in PALETTE if colour != WORST["color"]]

Marks = tuple[str, dict[str, xr.Dataset]]  # a method at one setting, and its result by contamination


def breakdown_side_by_side(
    cubes: Cubes, *, by: str | None = None, ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """Each method's breakdown points under all contaminations, such as uniform beside the worst.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
        ε may have been searched, or be a list of values.
    by : str, optional
        The score that chooses each method's setting, where the settings are too many to show.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> breakdown_side_by_side(cubes.sel(dataset="iris"))  # doctest: +SKIP
    """
    methods = experiments(cubes)
    first = next(iter(methods.values()))
    panels = by_sample(methods, ["epsilon", *contamination_axes(first)], room(ax, max_panels))
    results = {label: breakdown(cube) for label, cube in methods.items()}
    notes = []
    if n_settings(methods) > max(MAX_ROWS, len(methods)):
        results = at_tuned(results, best_settings(methods, by))
        notes.append(tuned_note(methods, by))
    tables = [_rows(panel, results) for panel in panels]
    names = list(dict.fromkeys(name for table in tables for _, marks in table for name in marks))
    looks = _looks(names)
    height = (ROW_HEIGHT + MARK_HEIGHT * len(names)) * max(4, *map(len, tables))
    sheet = open_sheet([panel.values for panel in panels], ax, (2.6, height))
    largest = max(choices(methods, "epsilon"), default=SEARCHED_TO) or SEARCHED_TO
    level = next(iter(results.values())).attrs["level"]
    n_repeats = max(len(values_of(cube, "repeat")) for cube in methods.values())
    has_intervals = sign_test_count(n_repeats, level) <= n_repeats
    for index, (axes, table) in enumerate(zip(sheet.axes, tables, strict=True)):
        _draw_panel(axes, table, looks, largest, has_intervals)
        labels = [label for label, _ in table]
        if index % sheet.columns and labels == [label for label, _ in tables[index - 1]]:
            axes.set_yticks([])
        else:
            axes.set_yticks(range(len(labels)), labels, size=SMALL, **LITERAL)
    add_legends(sheet, [looks] * len(panels))
    meaning = (
        "median breakdown point" if is_searched(first) else "breakdown point on the grid of ε, by the median"
    )
    interval = f", with its {level:.0%} interval" if has_intervals else ", which are too few for an interval"
    holding = f"An open mark at the right holds up to ε = {number(largest)}."
    notes.insert(0, f"A mark is the {meaning} over repeats{interval}. {holding}")
    remarks = [missing_fits(mark for _, marks in table for mark in marks.values()) for table in tables]
    return finish(sheet, remarks, " ".join(notes))


def _rows(panel: Panel, results: Methods) -> list[Marks]:
    rows: dict[str, dict[str, xr.Dataset]] = {}
    for label, pick in panel.picks.items():
        result = results[label].sel(pick)
        axes = contamination_axes(result)
        for outliers in combinations(result, axes):
            known = stated(result, "sample_axes", outliers)
            name = phrase({axis: known[axis] for axis in known if axis in ("contamination", *axes)})
            for setting, mark in settings_of(result.sel(outliers)):
                rows.setdefault(method_at(label, setting), {})[name or "uniform outliers"] = mark
    return list(rows.items())


def _looks(names: list[str]) -> dict[str, Look]:
    looks = {
        name: {"color": OTHER_COLOURS[i % len(OTHER_COLOURS)], "marker": MARKERS[i % 3]}
        for i, name in enumerate(names)
    }
    if worst := [name for name in names if name.startswith("worst")]:
        looks[worst[-1]] = WORST
    return {name: look | {"linestyle": "", "markersize": 4.5} for name, look in looks.items()}


def _draw_panel(
    ax: Axes, table: list[Marks], looks: dict[str, Look], largest: float, has_intervals: bool
) -> None:
    beyond = 1.07 * largest
    offsets = (np.arange(len(looks)) - (len(looks) - 1) / 2) * 0.7 / len(looks)
    for height, (_, marks) in enumerate(table):
        if height % 2:
            ax.axhspan(height - 0.5, height + 0.5, color="0.96", linewidth=0, zorder=0)
        for (name, look), offset in zip(looks.items(), offsets, strict=True):
            if name not in marks:
                continue
            point, low, high = (float(marks[name][variable]) for variable in ("epsilon", "low", "high"))
            level = height + offset
            if has_intervals:
                ax.plot(np.minimum([low, high], beyond), [level, level], color=look["color"], linewidth=1.1)
            face = "white" if np.isinf(point) else look["color"]
            ax.plot(np.minimum(point, beyond), level, markerfacecolor=face, label=name, **look)
    ax.axvline(1.025 * largest, color="0.7", linewidth=0.6, linestyle=":")
    ax.set(xlim=(-0.03 * largest, 1.12 * largest), ylim=(len(table) - 0.5, -0.5))
    add_grid(ax, "x", "0.9")
    plain_ticks(ax.xaxis)
    label_axes(ax, "breakdown point, ε", "")
