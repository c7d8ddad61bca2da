"""Curves against the share of outliers or their distance, and which of them share a panel."""

from collections.abc import Callable, Sequence
from functools import partial

import xarray as xr
from matplotlib.figure import Figure

from sweep.analysis.bias import bias_curve
from sweep.analysis.cubes import Cubes, Methods, applies, setting_axes
from sweep.analysis.influence import sensitivity_curve
from sweep.plot.bands import draw_panels
from sweep.plot.looks import FEW_SETTINGS
from sweep.plot.panels import (
    MAX_PANELS,
    Panel,
    alone,
    along_epsilon,
    at_most,
    by_sample,
    evenly,
    family,
    having,
    methods_of,
    n_distinct,
)
from sweep.plot.sheet import Ax, room
from sweep.plot.tuning import TUNED_NOTE, at_tuned
from sweep.plot.words import SYMBOLS

Analysis = Callable[[xr.Dataset], xr.Dataset]
MAX_LINES = 16  # of one method in one panel
MAX_MIXED_LINES = 10  # that differ in method, or in unrelated settings


def bias_curves(
    cubes: Cubes,
    variable: str = "bias",
    *,
    log: bool | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Mean bias, or another ``variable``, against ε for every method and setting.

    The scale is logarithmic where the values span a wide range, unless ``log`` says otherwise.
    """
    methods = along_epsilon(cubes, variable)
    analyse = partial(bias_curve, variable=variable)
    return every_setting(methods, analyse, "epsilon", ["epsilon"], log, ax, room(ax, max_panels))


def distance_curves(cubes: Cubes, *, ax: Ax = None, max_panels: int = MAX_PANELS) -> Figure:
    """Mean bias against the outliers' distance, on log axes: a slope of 1 is unbounded, and 0 bounded."""
    methods = {
        label: cube.drop_sel(epsilon=0, errors="ignore") if "epsilon" in cube.dims else cube
        for label, cube in placed_by_distance(cubes).items()
    }
    return every_setting(methods, bias_curve, "distance", ["distance"], True, ax, room(ax, max_panels))


def sensitivity_curves(
    cubes: Cubes, epsilon: float | None = None, *, ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """The pull of one outlier against its distance, at ``epsilon`` or else the smallest above 0."""
    analyse, plotted = partial(sensitivity_curve, epsilon=epsilon), ["distance", "epsilon"]
    methods = placed_by_distance(cubes)
    return every_setting(methods, analyse, "distance", plotted, None, ax, room(ax, max_panels))


def tuned_curves(
    cubes: Cubes, *, log: bool | None = None, ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """Mean bias against ε for all methods together, each at the setting that ``sweep.tune`` chooses."""
    methods = along_epsilon(cubes)
    panels = by_sample(methods, ["epsilon"], room(ax, max_panels))
    results = at_tuned({label: bias_curve(cube) for label, cube in methods.items()}, methods)
    return draw_panels(methods, results, panels, "epsilon", log, ax, [TUNED_NOTE])


def placed_by_distance(cubes: Cubes) -> Methods:
    """The cubes that have a distance, without the contamination models that ignore it."""
    methods = having(
        methods_of(cubes),
        lambda cube: "distance" in cube.coords and applies(cube, "distance").any(),
        "outliers placed by 'distance', as the contamination 'point' does",
    )
    masks = {label: applies(cube, "distance") for label, cube in methods.items()}
    return {
        label: methods[label].isel({dim: mask.any(set(mask.dims) - {dim}).values for dim in mask.dims})
        for label, mask in masks.items()
    }


def every_setting(
    methods: Methods, analyse: Analysis, x: str, plotted: Sequence[str], log: bool | None, ax: Ax, limit: int
) -> Figure:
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
        panels += [Panel(panel.values, few)] * share
        for label in panel.picks:
            if not (share and label in few):
                panels += alone(panel, legible[label], inner[label], limit)
    at_most(panels, limit)
    results = {label: analyse(cube) for label, cube in legible.items()}
    return draw_panels(legible, results, panels, x, log, ax, notes)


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
