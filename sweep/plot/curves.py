"""Curves with uncertainty bands: against the share of outliers, or against their distance."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.bias import bias_curve
from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes, applies, setting_axes
from sweep.analysis.influence import sensitivity_curve
from sweep.plot.looks import FEW_SETTINGS, Look, setting_looks
from sweep.plot.panels import (
    MAX_PANELS,
    Methods,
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
    settings_of,
    values_of,
)
from sweep.plot.scales import fit_scale, plain_ticks
from sweep.plot.sheet import LINE, Ax, Key, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import TUNED_NOTE, at_tuned
from sweep.plot.words import EPSILON_LABEL, SYMBOLS, method_at, missing_fits, phrase

Analysis = Callable[[xr.Dataset], xr.Dataset]
MAX_LINES = 16  # of one method in one panel
MAX_SHARED_LINES = 10
X_LABELS = {"epsilon": EPSILON_LABEL, "distance": "outlier distance (RMS radii)"}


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
    results = {label: at_tuned(bias_curve(cube), cube) for label, cube in methods.items()}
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
        share = len(few) > 1 and sum(counts[label] for label in few) <= max(MAX_SHARED_LINES, len(few))
        panels += [Panel(panel.values, few)] * share
        for label in panel.picks:
            if not (share and label in few):
                panels += alone(panel, legible[label], inner[label], limit)
    at_most(panels, limit)
    results = {label: analyse(cube) for label, cube in legible.items()}
    return draw_panels(legible, results, panels, x, log, ax, notes)


def line_axes(cube: xr.Dataset) -> list[str]:
    """The setting axes that share a panel: all if they fit, or else the longest and those tied to it."""
    axes = setting_axes(cube)
    return (
        axes if n_distinct(cube, axes) <= MAX_LINES else family(cube, max(axes, key=cube.sizes.__getitem__))
    )


def thinned(cube: xr.Dataset, axes: list[str]) -> xr.Dataset:
    """The cube with no more settings along ``axes`` than a reader can tell apart."""
    while n_distinct(cube, axes) > MAX_LINES:
        longest = max(axes, key=cube.sizes.__getitem__)
        cube = cube.isel({longest: evenly(cube.sizes[longest], min(cube.sizes[longest] - 1, 11))})
    return cube


def draw_panels(
    methods: Methods,
    results: Methods,
    panels: list[Panel],
    x: str,
    log: bool | None,
    ax: Ax,
    notes: list[str],
) -> Figure:
    first = next(iter(results.values()))
    # A sensitivity curve is taken at one ε, which only the analysis knows.
    taken_at = {"epsilon": first["epsilon"].item()} if "n_outliers" in first else {}
    sheet = open_sheet([{**panel.values, **taken_at} for panel in panels], ax)
    keys, remarks = [], []
    drawn: dict[object, list[xr.Dataset]] = {}
    for axes, panel in zip(sheet.axes, panels, strict=True):
        key, curves = draw_panel(axes, methods, results, panel, x)
        keys.append(key)
        remarks.append(missing_fits(curves))
        drawn.setdefault(panel.values.get("dataset"), []).extend(curves)
        label_axes(axes, X_LABELS[x], first["mean"].attrs["long_name"])
    for axes, panel in zip(sheet.axes, panels, strict=True):
        alike = drawn[panel.values.get("dataset")]  # panels of one dataset have the same units and scale
        fit_scale(axes.yaxis, joined(alike, "mean"), joined(alike, "low", "high"), log)
        if x == "distance":
            fit_scale(axes.xaxis, joined(alike, x), np.empty(0), True)
        else:
            plain_ticks(axes.xaxis)
    add_legends(sheet, keys)
    if any(np.isfinite(joined(curves, "low")).any() for curves in drawn.values()):
        notes = [*notes, f"Bands are {first.attrs['level']:.0%} intervals over repeats."]
    return finish(sheet, remarks, " ".join(dict.fromkeys(notes)))


def draw_panel(
    ax: Axes, methods: Methods, results: Methods, panel: Panel, x: str
) -> tuple[Key, list[xr.Dataset]]:
    key: dict[str, Look] = {}
    curves = []
    for label, pick in panel.picks.items():
        lines = settings_of(results[label].sel(pick))
        looks = setting_looks(methods[label], [setting for setting, _ in lines])
        for (setting, curve), look in zip(lines, looks, strict=True):
            own = {axis: value for axis, value in setting.items() if axis not in panel.values}
            text = phrase(own) if "algorithm" in panel.values else method_at(label, own)
            draw_curve(ax, np.array(values_of(curve, x), float), curve, look, text or label)
            key |= {text: look} if text else {}
            curves.append(curve)
    ax.grid(axis="y", color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    return key, curves


def draw_curve(ax: Axes, x: Array, curve: xr.Dataset, look: Look, text: str) -> None:
    mean, low, high = (joined([curve], name) for name in ("mean", "low", "high"))
    known = np.isfinite(mean)
    ax.plot(x, mean, label=text, markevery=1 + len(x) // 16, **(LINE | look))
    ax.fill_between(x, low, high, color=look["color"], alpha=0.14, linewidth=0)
    beside = np.pad(np.isfinite(low), 1)
    if (lone := beside[1:-1] & ~beside[:-2] & ~beside[2:]).any():  # a band needs two points
        ax.vlines(x[lone], low[lone], high[lone], color=look["color"], alpha=0.5)
    # A point that rests on fewer repeats than the others is marked; one with none moves to the frame.
    for name, marker, edge in (("n_failed", "x", 0.98), ("n_pending", "o", 0.02)):
        if (missing := joined([curve], name) > 0).any():
            mark = partial(ax.plot, linestyle="", marker=marker, markersize=7, fillstyle="none", zorder=3)
            mark(x[missing & known], mean[missing & known], color="black", markeredgewidth=0.7)
            absent = x[missing & ~known]
            mark(absent, np.full_like(absent, edge), color=look["color"], transform=ax.get_xaxis_transform())
    ax.update_datalim(np.c_[x, x], updatey=False)


def joined(curves: Sequence[xr.Dataset], *names: str) -> Array:
    return np.concatenate([curve.variables[name].values.ravel() for curve in curves for name in names])
