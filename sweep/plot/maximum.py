"""Maximum bias against ε, for all methods together."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.bias import maximum_bias
from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes, contamination_axes, setting_axes, values_of
from sweep.plot.looks import Look, Series, series_in
from sweep.plot.panels import MAX_PANELS, along_epsilon, by_sample, n_settings
from sweep.plot.scales import fit_scale, plain_ticks
from sweep.plot.sheet import LINE, Ax, add_grid, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import at_tuned, own_best_settings, tuned_note
from sweep.plot.words import EPSILON_LABEL, missing_fits, number
from sweep.status import DONE, FAILED

MAX_LINES = 12
TOLERANCE: Look = {"color": "0.45", "linestyle": (0, (2, 2)), "linewidth": 0.9, "marker": ""}
UNBOUNDED: Look = {"linestyle": "", "marker": "^", "markersize": 6}


def maximum_bias_curves(
    cubes: Cubes, *, log: bool | None = None, ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """The bias under the store's worst contamination against ε, up to where it becomes unbounded.

    A curve follows the median repeat, since one unbounded repeat would swamp a mean.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
        With a list of values of ε. Where the settings are too many to show, each method is at its best.
    log : bool, optional
        Whether y is logarithmic. By default it is where the medians span a wide range.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> maximum_bias_curves(cubes.sel(dataset="iris"))  # doctest: +SKIP
    """
    methods = along_epsilon(cubes)
    tuned = n_settings(methods) > MAX_LINES
    worst = {label: _under_worst(cube) for label, cube in methods.items()}
    panels = by_sample(worst, ["epsilon"], room(ax, max_panels))
    if tuned and any(map(setting_axes, methods.values())):
        worst, note = at_tuned(worst, own_best_settings(worst, "bias")), tuned_note(methods, "bias")
    else:
        note = ""
    sheet = open_sheet([panel.values for panel in panels], ax, (3.2, 2.6))
    keys, remarks = [], []
    for axes, panel in zip(sheet.axes, panels, strict=True):
        curves = series_in(panel, worst, worst)
        keys.append(_draw_panel(axes, curves, log))
        remarks.append(missing_fits(curve.cells for curve in curves))
    add_legends(sheet, keys)
    is_searched = any("worst_model" in cube for cube in methods.values())
    claim = "A search gives a lower bound." if is_searched else "Only the store's outliers were tried."
    note = f"Lines are medians over repeats, and bands their middle half. {claim} {note}"
    return finish(sheet, remarks, note)


def _under_worst(cube: xr.Dataset) -> xr.Dataset:
    """Each value of ``reach`` keeps its panel, since the farthest would hide the others."""
    worst: xr.Dataset = maximum_bias(cube, [axis for axis in contamination_axes(cube) if axis != "reach"])
    return worst


def _by_epsilon(cells: xr.Dataset, name: str) -> Array:
    """(n_epsilons, n_repeats)."""
    values = cells[name].transpose("epsilon", "repeat", missing_dims="ignore").values
    return np.reshape(values, (len(values_of(cells, "epsilon")), -1))


def _quartiles(cells: xr.Dataset) -> Array:
    """(3, n_epsilons). A failed or unbounded fit has infinite bias, and a pending one is left out."""
    bias, status = _by_epsilon(cells, "bias"), _by_epsilon(cells, "status")
    is_infinite = status == FAILED
    if "unbounded" in cells:
        is_infinite |= _by_epsilon(cells, "unbounded").astype(bool)
    quartiles = np.full((3, len(bias)), np.nan)
    for index, values in enumerate(np.where(is_infinite, np.inf, bias)):
        if len(known := np.sort(values[(status[index] == DONE) | is_infinite[index]])):
            places = (len(known) - 1) * np.array([0.25, 0.5, 0.75])
            below, above = (known[rounded(places).astype(int)] for rounded in (np.floor, np.ceil))
            quartiles[:, index] = (below + above) / 2  # interpolation would make NaN of two infinities
    return quartiles


def _draw_panel(ax: Axes, curves: list[Series], log: bool | None) -> dict[str, Look]:
    quartiles = [_quartiles(curve.cells) for curve in curves]
    limits = np.concatenate([curve.cells["bias_limit"].values.ravel() for curve in curves])
    tolerance = [np.median(limits[np.isfinite(limits)])] if np.isfinite(limits).any() else []
    lows, medians, highs = np.hstack(quartiles)
    fit_scale(ax.yaxis, np.append(medians, tolerance), np.append(lows, highs), log)
    key = {curve.text: curve.look for curve in curves}
    # Markers of unbounded curves stand in rows above the data, so that none hides another.
    escapes = [
        np.array(values_of(curve.cells, "epsilon"))[np.isinf(middle)][:1].tolist()
        for curve, (_, middle, _) in zip(curves, quartiles, strict=True)
    ]
    rows = [escapes[:index].count(escape) for index, escape in enumerate(escapes)]
    n_rows = max((row + 1 for row, escape in zip(rows, escapes, strict=True) if escape), default=0)
    to_data = (ax.transAxes + ax.transData.inverted()).transform
    top, *heights = (to_data((0, place))[1] for place in (1, *(1.045 + 0.055 * np.arange(n_rows + 1))))
    if n_rows:
        bottom = ax.get_ylim()[0]
        ticks = [tick for tick in ax.get_yticks() if bottom <= tick <= top]
        ax.set_yticks([*ticks, heights[(n_rows - 1) // 2]], [*map(number, ticks), "∞"])
        ax.axhspan(top, heights[-1], color="0.94", linewidth=0, zorder=0)
        ax.set_ylim(bottom, heights[-1])
        key["unbounded or failed"] = UNBOUNDED | {"color": "0.3"}
    for curve, (low, middle, high), row in zip(curves, quartiles, rows, strict=True):
        epsilon, colour, text = np.array(values_of(curve.cells, "epsilon")), curve.look["color"], curve.text
        ax.plot(epsilon, np.where(np.isinf(middle), np.nan, middle), label=text, **(LINE | curve.look))
        ax.fill_between(
            epsilon, low, np.minimum(high, top), np.isfinite(middle), color=colour, alpha=0.12, lw=0
        )
        if np.isinf(middle).any():
            index = int(np.isinf(middle).argmax())
            ax.plot(epsilon[index], heights[row], color=colour, label=f"{text}, unbounded", **UNBOUNDED)
            if index:
                rise = epsilon[index - 1 : index + 1], [middle[index - 1], heights[row]]
                ax.plot(*rise, color=colour, linewidth=0.7, alpha=0.6)
        ax.update_datalim(np.c_[epsilon, epsilon], updatey=False)
    if tolerance:
        ax.axhline(float(tolerance[0]), zorder=1, **TOLERANCE)
        key["breakdown tolerance"] = TOLERANCE
    plain_ticks(ax.xaxis)
    add_grid(ax, "y")
    label_axes(ax, EPSILON_LABEL, "maximum bias")
    return key
