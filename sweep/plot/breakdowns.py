"""Breakdown points, a row for each method and setting."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.breakdown import breakdown
from sweep.analysis.cubes import Cubes, is_searched
from sweep.analysis.selection import choices
from sweep.plot.looks import Look, method_look
from sweep.plot.panels import (
    MAX_PANELS,
    along_epsilon,
    by_sample,
    experiments,
    n_settings,
    settings_of,
)
from sweep.plot.scales import plain_ticks
from sweep.plot.sheet import SMALL, Ax, add_grid, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.side_by_side import breakdown_side_by_side
from sweep.plot.tuning import at_tuned, best_settings, tuned_note
from sweep.plot.words import LITERAL, method_at, missing_fits, number

MAX_ROWS = 48
ROW_HEIGHT = 0.17  # inches
OUTCOMES: dict[str, Look] = {
    "breaks here": {"marker": "D"},
    "holds on the whole grid": {"marker": ">"},
    "broken from the start": {"marker": "<"},
    "not yet known": {"marker": "o", "markerfacecolor": "white"},
}
BREAKS, CENSORED, FROM_START, UNKNOWN = OUTCOMES


def breakdown_points(
    cubes: Cubes,
    *,
    tolerance: float | None = None,
    tuned: bool | None = None,
    by: str | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """The ε at which each method and setting breaks down, as ``sweep.breakdown`` finds it.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    tolerance : float, optional
        The bias that counts as broken. By default it is the cube's `bias_limit`.
    tuned : bool, optional
        Whether each method is at its best setting. By default it is where the rows would be too many.
    by : str, optional
        The score that chooses the settings, in place of the store's.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> breakdown_points(cubes, tolerance=0.5)  # doctest: +SKIP
    """
    if tolerance is None and any(map(is_searched, experiments(cubes).values())):
        return breakdown_side_by_side(cubes, by=by, ax=ax, max_panels=max_panels)
    results = {label: breakdown(cube, tolerance=tolerance) for label, cube in experiments(cubes).items()}
    methods = along_epsilon(cubes)
    panels = by_sample(methods, ["epsilon"], room(ax, max_panels))
    if tuned is None:
        tuned = n_settings(methods) > MAX_ROWS
    if tuned:
        results = at_tuned(results, best_settings(methods, by))
    tables = [
        [
            (label, *row)
            for label, pick in panel.picks.items()
            for row in settings_of(results[label].sel(pick))
        ]
        for panel in panels
    ]
    height = ROW_HEIGHT * max(4, *map(len, tables))
    sheet = open_sheet([panel.values for panel in panels], ax, (2.6, height))
    grid = sorted(choices(methods, "epsilon"))
    margin = 0.07 * (grid[-1] - grid[0] or 0.1)
    limits = (grid[0] - margin, grid[-1] + 2.4 * margin)
    seen, names_at_left = set(), None
    for index, (axes, table) in enumerate(zip(sheet.axes, tables, strict=True)):
        for height, (label, _, row) in enumerate(table):
            colour = method_look(methods[label])["color"]
            seen.add(draw_row(axes, height, row, colour, grid[0], grid[-1] + margin))
        names = [method_at(label, setting) for label, setting, _ in table]
        repeated = index % sheet.columns and names == names_at_left
        axes.set_yticks(*(([], []) if repeated else (range(len(names)), names)), size=SMALL, **LITERAL)
        names_at_left = names
        axes.set(xlim=limits, ylim=(len(table) - 0.4, -0.6))
        add_grid(axes, "x")
        plain_ticks(axes.xaxis)
        label_axes(axes, "breakdown point, ε", "")
    plain = {"color": "0.3", "linestyle": "", "markersize": 5}
    add_legends(
        sheet, [{text: plain | look for text, look in OUTCOMES.items() if text in seen}] * len(panels)
    )
    limit = "its tolerance" if tolerance is None else number(tolerance)
    level = next(iter(results.values())).attrs["level"]
    note = (
        f"A method breaks where its median bias first passes {limit}. Pale bars show where it is known to "
        f"hold, and lines are {level:.0%} intervals over repeats."
    )
    if tuned:
        note += f" {tuned_note(methods, by)}"
    return finish(sheet, [missing_fits(row for _, _, row in table) for table in tables], note)


def draw_row(ax: Axes, height: float, row: xr.Dataset, colour: str, start: float, edge: float) -> str:
    """Draw one result, and name its outcome. An interval with no upper end runs to the ``edge``."""
    value = {str(name): variable.values.item() for name, variable in row.variables.items()}
    holds_to = np.nan_to_num(value["holds_to"], nan=start)
    if value["censored"]:
        outcome, position = CENSORED, holds_to
    elif np.isnan(value["epsilon"]):
        outcome, position = UNKNOWN, holds_to
    else:
        outcome, position = FROM_START if value["from_start"] else BREAKS, value["epsilon"]
    level = [height, height]
    ax.plot([start, holds_to], level, color=colour, alpha=0.25, linewidth=6, solid_capstyle="butt")
    ax.plot(np.minimum([value["low"], value["high"]], edge), level, color=colour, solid_capstyle="butt")
    ax.plot(position, height, color=colour, markersize=5, label=outcome, **OUTCOMES[outcome])
    for name, marker, across in (("n_failed", "x", 0.98), ("n_pending", "o", 0.945)):
        if value[name]:
            mark: Look = {"marker": marker, "markersize": 5, "markeredgewidth": 0.7, "fillstyle": "none"}
            ax.plot(across, height, color="black", transform=ax.get_yaxis_transform(), **mark)
    return outcome
