"""Curves against any axis, and which of them share a panel."""

from collections.abc import Callable, Sequence
from functools import cache, partial

import xarray as xr
from matplotlib.figure import Figure

from sweep.analysis.bias import bias_curve
from sweep.analysis.cubes import Cubes, Methods, applies, are_functions, setting_axes
from sweep.analysis.influence import sensitivity_curve
from sweep.errors import SweepError
from sweep.plot.bands import draw_panels
from sweep.plot.looks import FEW_SETTINGS
from sweep.plot.panels import (
    MAX_PANELS,
    Panel,
    alone,
    at_most,
    by_sample,
    by_variable,
    evenly,
    experiments,
    family,
    having,
    methods_of,
    n_distinct,
)
from sweep.plot.sheet import Ax, room
from sweep.plot.tuning import at_best_setting, best_settings, tuned_note
from sweep.plot.variables import (
    ByDataset,
    Variables,
    against,
    chosen_variables,
    curve_axis,
    holding,
    names_in,
)
from sweep.plot.words import SYMBOLS

Analysis = Callable[[xr.Dataset], xr.Dataset]
MAX_LINES = 16  # of one method in one panel
MAX_MIXED_LINES = 10  # that differ in method, or in unrelated settings


def mean_curves(
    cubes: Cubes,
    variable: Variables = None,
    *,
    x: str | None = None,
    by: str | None = None,
    log: bool | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """The mean of any variable against any axis, for every method and setting.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    variable : str or list of str, optional
        On y, with a panel for each. By default it is each dataset's score, or what a function returned.
    x : str, optional
        An axis of the data or a setting. By default it is ε if that varies, or else the longest
        numeric axis of the data or of the function.
    by : str, optional
        The score, in place of the store's.
    log : bool, optional
        Whether y is logarithmic. By default it is where the means span a wide range.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> mean_curves(cubes, "misclassified", x="n_points")  # doctest: +SKIP
    """
    methods, variables, x = chosen(methods_of(cubes), variable, x, by)
    limit = room(ax, max_panels)
    legible, panels, notes = setting_panels(methods, [x], limit)
    summary = cache(lambda label, name: bias_curve(legible[label], name))
    return draw_panels(legible, summary, by_variable(panels, legible, variables, limit), x, log, ax, notes)


def bias_curves(
    cubes: Cubes,
    variable: Variables = None,
    *,
    x: str | None = None,
    log: bool | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Mean bias against ε, for every method and setting.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    variable : str or list of str, optional
        On y, with a panel for each.
    x : str, optional
        The axis on x. By default it is ε.
    log : bool, optional
        Whether y is logarithmic. By default it is where the means span a wide range.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> bias_curves(cubes.sel(dataset="iris"))  # doctest: +SKIP
    """
    methods = methods_of(cubes)
    if not are_functions(methods):
        variable = variable or "bias"
    return mean_curves(methods, variable, x=x, log=log, ax=ax, max_panels=max_panels)


def distance_curves(cubes: Cubes, *, ax: Ax = None, max_panels: int = MAX_PANELS) -> Figure:
    """Mean bias against the outliers' distance, on log axes: a slope of 1 is unbounded, and 0 bounded.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> distance_curves(cubes.sel(epsilon=0.1))  # doctest: +SKIP
    """
    methods = {
        label: cube.drop_sel(epsilon=0, errors="ignore") if "epsilon" in cube.dims else cube
        for label, cube in placed_by_distance(cubes).items()
    }
    return every_setting(methods, bias_curve, "distance", ["distance"], True, ax, room(ax, max_panels))


def sensitivity_curves(
    cubes: Cubes, epsilon: float | None = None, *, ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """The pull of one outlier against its distance, at ``epsilon`` or else the smallest above 0.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    epsilon : float, optional
        By default the smallest above 0.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> sensitivity_curves(cubes)  # doctest: +SKIP
    """
    analyse, plotted = partial(sensitivity_curve, epsilon=epsilon), ["distance", "epsilon"]
    methods = placed_by_distance(cubes)
    return every_setting(methods, analyse, "distance", plotted, None, ax, room(ax, max_panels))


def tuned_curves(
    cubes: Cubes,
    variable: Variables = None,
    *,
    x: str | None = None,
    by: str | None = None,
    log: bool | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """The score against ε for all methods together, each at the setting that the ranking chooses.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    variable : str or list of str, optional
        On y, with a panel for each.
    x : str, optional
        The axis on x. By default it is ε.
    by : str, optional
        The score that chooses the settings, in place of the store's.
    log : bool, optional
        Whether y is logarithmic. By default it is where the means span a wide range.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> tuned_curves(cubes, "bias", by="ari")  # doctest: +SKIP
    """
    whole = experiments(cubes)
    methods, variables, x = chosen(whole, variable, x, by)
    limit = room(ax, max_panels)
    panels = by_variable(by_sample(methods, [x], limit), methods, variables, limit)
    best = best_settings(whole, by)
    summary = cache(lambda label, name: at_best_setting(bias_curve(methods[label], name), best.get(label)))
    return draw_panels(methods, summary, panels, x, log, ax, [tuned_note(whole, by)] if best else [])


def chosen(
    methods: Methods, variable: Variables, x: str | None, by: str | None
) -> tuple[Methods, ByDataset, str]:
    """The cubes to draw, the variables on y and the axis on x."""
    variables = chosen_variables(methods, variable, by)
    names = names_in(variables)
    x = x or curve_axis(methods, names)
    if x is None:
        raise SweepError("Curves need an axis with several values. The kind 'boxes' needs none.")
    return holding(against(methods, x, names), names, x), variables, x


def placed_by_distance(cubes: Cubes) -> Methods:
    """The cubes that have a distance, without the contamination models that ignore it."""
    methods = having(
        experiments(cubes),
        lambda cube: "distance" in cube.coords and applies(cube, "distance").any(),
        "outliers placed by 'distance', as the contamination 'point' does",
    )
    masks = {label: applies(cube, "distance") for label, cube in methods.items()}
    return {
        label: methods[label].isel(  # ε = 0 has no outliers to place, but a curve may start from it
            {dim: mask.any(set(mask.dims) - {dim}).values for dim in mask.dims if dim != "epsilon"}
        )
        for label, mask in masks.items()
    }


def every_setting(
    methods: Methods, analyse: Analysis, x: str, plotted: Sequence[str], log: bool | None, ax: Ax, limit: int
) -> Figure:
    legible, panels, notes = setting_panels(methods, plotted, limit)
    results = {label: analyse(cube) for label, cube in legible.items()}
    return draw_panels(legible, lambda label, _: results[label], panels, x, log, ax, notes)


def setting_panels(
    methods: Methods, plotted: Sequence[str], limit: int
) -> tuple[Methods, list[Panel], list[str]]:
    """The cubes thinned to what a reader can tell apart, their panels, and notes on what is left out."""
    inner = {label: line_axes(cube) for label, cube in methods.items()}
    legible = {label: thinned(cube, inner[label]) for label, cube in methods.items()}
    notes = [
        f"{cube.sizes[axis]} of {methods[label].sizes[axis]} values of {SYMBOLS.get(axis, axis)} are shown."
        for label, cube in legible.items()
        for axis in setting_axes(cube)
        if cube.sizes[axis] < methods[label].sizes[axis]
    ]
    counts = {label: n_distinct(cube, setting_axes(cube)) for label, cube in legible.items()}
    panels = []
    for panel in by_sample(legible, plotted, limit):
        few = {label: pick for label, pick in panel.picks.items() if counts[label] <= FEW_SETTINGS}
        share = len(few) > 1 and sum(counts[label] for label in few) <= max(MAX_MIXED_LINES, len(few))
        if share:
            panels.append(Panel(panel.values, few))
        for label in panel.picks:
            if not (share and label in few):
                panels += alone(panel, legible[label], inner[label], limit)
    return legible, at_most(panels, limit), notes


def line_axes(cube: xr.Dataset) -> list[str]:
    """The setting axes that share a panel: all if their lines are few, else the longest and its family."""
    axes = setting_axes(cube)
    if n_distinct(cube, axes) <= MAX_MIXED_LINES:
        return axes
    return family(cube, max(axes, key=cube.sizes.__getitem__))


def thinned(cube: xr.Dataset, axes: list[str]) -> xr.Dataset:
    """The cube with no more settings along ``axes`` than a reader can tell apart."""
    while n_distinct(cube, axes) > MAX_LINES:
        longest = max(axes, key=cube.sizes.__getitem__)
        cube = cube.isel({longest: evenly(cube.sizes[longest], min(cube.sizes[longest] - 1, 11))})
    return cube
