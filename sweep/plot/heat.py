"""A mean as colour, over one axis and one setting."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from sweep.analysis.bias import bias_curve
from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes, are_functions, distinct, setting_axes, values_of
from sweep.analysis.scores import is_maximised
from sweep.errors import SweepError, suggestion
from sweep.plot.looks import Look
from sweep.plot.panels import (
    MAX_PANELS,
    alone,
    at_most,
    by_sample,
    differing,
    evenly,
    family,
    having,
    is_numeric,
    methods_of,
    stated,
)
from sweep.plot.scales import WIDE, plain_ticks, span
from sweep.plot.sheet import SMALL, Ax, finish, label_axes, open_sheet, room
from sweep.plot.variables import (
    BOUNDED,
    Variables,
    against,
    axis_label,
    has_axis,
    holding,
    long_name,
    outputs,
    varied_axis,
)
from sweep.plot.words import LITERAL, Values, missing_fits, number, phrase

MINIMISED = ("bias", "misclassified", "false_alarms", "covariance_error")
MAX_ROW_LABELS = 16
MAX_VECTOR_CELLS = 2000


def heatmap(
    cubes: Cubes,
    variable: Variables = None,
    *,
    x: str | None = None,
    setting: str | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Mean bias as colour, over ε and one setting.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    variable : str, optional
        In place of the bias, or of the first number that a plain function returned.
    x : str, optional
        The axis in place of ε.
    setting : str, optional
        The axis on y: by default each method's longest numeric setting.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> heatmap(cubes["kernel_kmeans"], "ari", setting="sigma")  # doctest: +SKIP
    """
    methods, limit = methods_of(cubes), room(ax, max_panels)
    if variable is not None and not isinstance(variable, str):
        if len(variable) != 1:
            raise SweepError("A heat map shows one variable.")
        variable = variable[0]
    if are_functions(methods):
        variable = variable or outputs(methods)[0]
        x = x or varied_axis(against(methods, setting) if setting else methods)
        if x is None:
            raise SweepError("This figure needs two axes with several values.")
    variable, x = variable or "bias", x or "epsilon"
    methods = holding(against(methods, x), [variable], None)
    methods = having(methods, lambda cube: has_axis(cube, x), f"the axis {x!r}")
    maximised = is_maximised(methods, variable)
    is_ranked = maximised or variable in MINIMISED  # of another variable, we cannot say what is best
    swept = {axis for cube in methods.values() for axis in setting_axes(cube)}
    if setting is not None and setting not in swept:
        raise SweepError(f"No selected cube sweeps the setting {setting!r}. {suggestion(setting, swept)}")
    rows = {label: row_axis(cube, setting) for label, cube in methods.items()}
    methods = having(
        methods,
        lambda cube: rows[cube.attrs["algorithm"]],
        "several values of a numeric setting, such as 'sigma'",
    )
    panels = [
        part
        for panel in by_sample(methods, [x], limit)
        for label in panel.picks
        for part in alone(panel, methods[label], family(methods[label], rows[label]), limit)
    ]
    sheet = open_sheet([panel.values for panel in at_most(panels, limit)], ax)
    results = {label: bias_curve(cube, variable) for label, cube in methods.items()}
    grids = [as_rows(results[label].sel(pick), x) for panel in panels for label, pick in panel.picks.items()]
    datasets = [panel.values.get("dataset") for panel in panels]
    for index, (axes, panel, (settings, grid)) in enumerate(zip(sheet.axes, panels, grids, strict=True)):
        alike = [other for (_, other), name in zip(grids, datasets, strict=True) if name == datasets[index]]
        means = np.concatenate([other["mean"].values.ravel() for other in alike])
        mesh = draw_cells(axes, grid, colour_scale(means, variable in BOUNDED), maximised)
        axis = rows[panel.values["algorithm"]]
        label_cells(axes.xaxis, [number(value) for value in values_of(grid, x)], None)
        label_cells(axes.yaxis, row_labels(settings, axis, panel.values), MAX_ROW_LABELS)
        label_axes(axes, axis_label(methods, x), axis_label(methods, axis))
        if (index + 1) % sheet.columns == 0 or datasets[index + 1 : index + 2] != [datasets[index]]:
            add_colour_bar(axes, mesh, f"mean {long_name(methods, variable)}")
        if is_ranked:
            mark_least(axes, -grid["mean"].values if maximised else grid["mean"].values)
    best = "greatest" if maximised else "least"
    note = f"A dot marks the {best} mean {variable} in each column." if is_ranked else ""
    return finish(sheet, [missing_fits([grid]) for _, grid in grids], note)


def row_axis(cube: xr.Dataset, wanted: str | None) -> str:
    axes = [axis for axis in setting_axes(cube) if (axis == wanted if wanted else is_numeric(cube, axis))]
    return max(axes, key=cube.sizes.__getitem__, default="")


def as_rows(result: xr.Dataset, x: str) -> tuple[list[Values], xr.Dataset]:
    """The distinct settings, and the result as (row, x) with a row for each."""
    axes = setting_axes(result)
    positions = np.nonzero(distinct(result, axes).values)
    grid = result.isel({axis: xr.Variable("row", at) for axis, at in zip(axes, positions, strict=True)})
    picks = zip(*(values_of(grid, axis) for axis in axes), strict=True)
    settings: list[Values] = [stated(result, "setting_axes", dict(zip(axes, p, strict=True))) for p in picks]
    return settings, (grid if x in grid.dims else grid.expand_dims(x)).transpose("row", ...)


def row_labels(settings: Sequence[Values], axis: str, title: Values) -> list[str]:
    """Bare numbers where they tell the rows apart; words for the rest, such as the linear kernel."""
    bare = set(differing(setting for setting in settings if axis in setting)) == {axis}
    return [
        number(setting[axis])
        if bare and axis in setting
        else phrase({name: value for name, value in setting.items() if name not in title})
        for setting in settings
    ]


def colour_scale(values: Array, is_bounded: bool) -> Normalize:
    least, most, has_zero = span(values)
    if most / least > WIDE and not is_bounded and not (values < 0).any():
        return LogNorm(least, most, clip=True)
    return Normalize(np.nanmin(values, initial=0) if has_zero else least, most)


def draw_cells(ax: Axes, grid: xr.Dataset, norm: Normalize, maximised: bool) -> QuadMesh:
    mean = grid["mean"].values
    dense = mean.size > MAX_VECTOR_CELLS
    edges = [np.arange(size + 1) - 0.5 for size in mean.shape[::-1]]
    colours = colormaps["viridis" if maximised else "viridis_r"].with_extremes(bad="0.9")  # bright is good
    shown = np.maximum(mean, norm.vmin or -np.inf)  # on a log scale, zero would pass for a missing cell
    mesh = ax.pcolormesh(*edges, shown, cmap=colours, norm=norm, rasterized=dense)
    size = min(6, 120 / max(mean.shape))
    for name, marker in (("n_failed", "x"), ("n_pending", "o")):
        row, column = np.nonzero(grid[name].values)
        for colour, width in (("white", size / 3), ("black", size / 8)):  # legible on any cell
            look: Look = {"color": colour, "markersize": size, "markeredgewidth": width, "fillstyle": "none"}
            ax.plot(column, row, marker, rasterized=dense, **look)
    return mesh


def mark_least(ax: Axes, mean: Array) -> None:
    # Where all settings are alike, as without outliers if each fit is its own truth, none is the best.
    columns = np.flatnonzero(np.fmin.reduce(mean) < np.fmax.reduce(mean))
    size = min(3.5, 100 / mean.shape[1])
    look: Look = {"markersize": size, "markeredgewidth": size / 6, "markeredgecolor": "white"}
    ax.plot(columns, np.nanargmin(mean[:, columns], 0), "ko", **look)


def label_cells(axis: Axis, labels: Sequence[str], most: int | None) -> None:
    """Label every cell, or as many as fit side by side."""
    most = most or max(1, 42 // (2 + max(map(len, labels))))
    stride = -(-len(labels) // most)
    shown = evenly(len(labels), 1 + (len(labels) - 1) // stride)
    axis.set_ticks(shown, [labels[index] for index in shown], **LITERAL)


def add_colour_bar(ax: Axes, mesh: QuadMesh, label: str) -> None:
    bar = ax.figure.colorbar(mesh, cax=ax.inset_axes((1.03, 0, 0.045, 1)))
    bar.set_label(label, size=SMALL, **LITERAL)
    bar.outline.set_visible(False)
    bar.ax.tick_params(labelsize=SMALL, length=2, pad=2)
    plain_ticks(bar.ax.yaxis, even=not isinstance(mesh.norm, LogNorm))
    if isinstance(mesh.norm, LogNorm):
        least, most = mesh.get_clim()
        bar.ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most / least < 100 else (1,), numticks=7))
