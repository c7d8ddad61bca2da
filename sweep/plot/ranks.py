"""Demšar's critical-difference diagram of the methods' mean ranks over many cases."""

import math

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes
from sweep.analysis.friedman import mean_ranks, stated_p
from sweep.errors import SweepError
from sweep.plot.looks import method_look
from sweep.plot.panels import methods_of
from sweep.plot.sheet import NORMAL, SMALL, Ax, finish, open_sheet, room
from sweep.plot.words import LITERAL, wrapped

ROW_HEIGHT = 0.22  # inches
BAR_GAP = 0.45  # rows


def critical_difference(
    cubes: Cubes, *, by: str | None = None, level: float = 0.95, ax: Ax = None, max_panels: int = 1
) -> Figure:
    """Each method's mean rank over all cases, with bars that join those that cannot be told apart.

    Parameters
    ----------
    cubes : DataTree, dict of Dataset, or the result of `sweep.mean_ranks`
    by : str, optional
        The variable that ranks. By default it is each dataset's score.
    level : float
        The confidence of Nemenyi's test.
    ax : Axes, optional
    max_panels : int
        The diagram takes one.

    Returns
    -------
    Figure

    Examples
    --------
    >>> critical_difference(cubes, by="ari")  # doctest: +SKIP
    """
    room(ax, max_panels)
    if isinstance(cubes, xr.Dataset) and "mean_rank" in cubes:
        result, colours = cubes, {}
    else:
        methods = methods_of(cubes)
        if len(methods) < 2:
            raise SweepError("This figure needs at least two methods to rank.")
        result = mean_ranks(methods, by, level=level)
        colours = {label: method_look(cube)["color"] for label, cube in methods.items()}
    known = result["mean_rank"].dropna("algorithm")
    known = known.sortby(known)
    if known.size < 2:
        raise SweepError("This figure needs a case in which at least two methods have a result.")
    ranks, labels = known.values, known["algorithm"].values.tolist()
    difference = float(result["critical_difference"])
    groups = cliques(ranks, difference)
    n_left = math.ceil(len(ranks) / 2)
    first_row = BAR_GAP * len(groups) + 0.8
    depth = first_row + n_left
    sheet = open_sheet([{}], ax, (4.2, ROW_HEIGHT * depth))
    axes = sheet.axes[0]
    last = result.sizes["algorithm"]
    left, right = 1 - 0.03 * last, 1.03 * last
    # The best are named on the left from the top, and the worst on the right, so that no lines cross.
    rows = first_row + np.r_[np.arange(n_left), np.arange(len(ranks) - n_left)[::-1]]
    for index, (label, rank, row) in enumerate(zip(labels, ranks, rows, strict=True)):
        edge, colour = left if index < n_left else right, colours.get(label, "0.3")
        axes.plot([rank, rank, edge], [0, row, row], color=colour, linewidth=1.2, label=label)
    for number, (first, end) in enumerate(groups, 1):
        overhang = max(0.012 * last - (ranks[end] - ranks[first]), 0) / 2  # equal ranks need a bar too
        ends = ranks[first] - overhang, ranks[end] + overhang
        axes.hlines(BAR_GAP * number, *ends, color="black", linewidth=3, zorder=3)
    axes.set(xlim=(left, right), ylim=(depth, 0))
    name_rows(axes, rows, [f"{wrapped(a, 60)} ({r:.2f})" for a, r in zip(labels, ranks, strict=True)], n_left)
    draw_scale(axes, last)
    if difference <= last - 1:
        draw_ruler(axes, difference)
    return finish(sheet, [""], note_on(result, float(result.attrs.get("level", level))))


def cliques(ranks: Array, difference: float) -> list[tuple[int, int]]:
    """The first and last position of each longest run of ascending ``ranks`` within ``difference``."""
    groups, reached = [], 0
    for first, rank in enumerate(ranks):
        end = int(np.searchsorted(ranks, rank + difference, side="right")) - 1
        if end > max(first, reached):
            groups.append((first, end))
            reached = end
    return groups


def name_rows(ax: Axes, rows: Array, names: list[str], n_left: int) -> None:
    right = ax.secondary_yaxis("right")
    right.spines["right"].set_visible(False)
    for side, part in ((ax, slice(n_left)), (right, slice(n_left, None))):
        side.yaxis.set_ticks(rows[part], names[part], size=NORMAL, **LITERAL)
        side.tick_params(axis="y", length=0, pad=4)


def draw_scale(ax: Axes, last: int) -> None:
    ax.spines[["left", "bottom", "right"]].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, last))
    ticks = MaxNLocator(12, integer=True).tick_values(1, last)
    ax.set_xticks([1, *(tick for tick in ticks if 1 + last / 20 < tick <= last)])
    ax.tick_params(axis="x", top=True, labeltop=True, bottom=False, labelbottom=False, labelsize=SMALL)
    ax.xaxis.set_label_position("top")
    ax.set_xlabel("mean rank (1 is best)", size=NORMAL)


def draw_ruler(ax: Axes, difference: float) -> None:
    ruler = ax.secondary_xaxis("bottom")
    ruler.spines["bottom"].set_bounds(1, 1 + difference)
    ruler.set_ticks([1, 1 + difference], ["", ""])
    ruler.set_ticks([1 + difference / 2], ["critical difference"], minor=True, size=SMALL)
    ruler.tick_params(direction="inout", length=5)
    ruler.tick_params(which="minor", length=0, pad=5)


def note_on(result: xr.Dataset, level: float) -> str:
    n_cases, p_value = int(result["n_cases"]), float(result["p_value"])
    note = f"Mean ranks over {n_cases:,} {'case' if n_cases == 1 else 'cases'}"
    if math.isfinite(p_value):
        note += f" (Friedman's test: {stated_p(p_value)})"
    return (
        f"{note}. A bar joins methods within the critical difference, "
        f"{float(result['critical_difference']):.2f} (Nemenyi's test at {level:.0%})."
    )
