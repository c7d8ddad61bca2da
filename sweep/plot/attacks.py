"""Where the worst outliers lie in the sample, and what they do to each method's fit."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.breakdown import SEARCHED_TO
from sweep.analysis.cubes import Cubes, setting_axes, values_of
from sweep.experiment.data.sample import count_outliers
from sweep.plot.looks import PALETTE, Look
from sweep.plot.panels import (
    MAX_PANELS,
    Panel,
    at_most,
    by_sample,
    experiments,
    having,
    n_settings,
    settings_of,
)
from sweep.plot.scales import plain_ticks
from sweep.plot.scatter import CENTRE, CLEAN, TRUE_CENTRE, TRUE_LINE
from sweep.plot.sheet import Ax, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import at_tuned, own_best_settings, tuned_note
from sweep.plot.views import (
    Features,
    View,
    draw_line,
    draw_shapes,
    found_outliers,
    frame,
    name_of_truth,
    truth_in,
    view_of,
)
from sweep.plot.words import number, phrase
from sweep.progress import counted
from sweep.status import DONE, FAILED

OUTLIERS: Look = {"color": PALETTE[1], "marker": "X", "markersize": 8, "markeredgewidth": 0, "linestyle": ""}
FIT: Look = {"color": PALETTE[0], "marker": "o"}
FIT_LINE: Look = {"color": PALETTE[0], "marker": ""}
NEAR = 1.0  # outliers within so many widths of the clean points are inside the frame


def worst_outliers(
    cubes: Cubes,
    *,
    features: Features = (),
    by: str | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """The worst outliers found for each method in repeat 0, and how far they move its centres or its line.

    With a list of ε it shows the middle one above 0, and after a search the breakdown point.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
        With the contamination ``worst``.
    features : sequence of str or int, optional
        The two columns to plot, or one for a regression.
    by : str, optional
        The score that chooses each method's setting, where the settings are too many to show.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> worst_outliers(cubes.sel(epsilon=0.1), features=[2, 3])  # doctest: +SKIP
    """
    whole = having(experiments(cubes), _has_worst, 'the stored sample and the contamination "worst"')
    methods = {label: _under_worst(cube) for label, cube in whole.items()}
    limit = room(ax, max_panels)
    cases = by_sample(methods, [], limit)
    notes = ["Repeat 0. A line joins each true centre to its estimate. Distances count all features."]
    if len(cases) * n_settings(methods) > limit:
        if any(map(setting_axes, methods.values())):
            notes.append(tuned_note(whole, by))
        attacked = {label: _only_worst(cube) for label, cube in whole.items()}
        methods = at_tuned(methods, own_best_settings(attacked, by))
    shown = [
        (Panel({**case.values, "algorithm": label}, {label: pick}), setting, cell)
        for case in cases
        for label, pick in case.picks.items()
        for setting, cell in settings_of(methods[label].sel(pick))
    ]
    panels = at_most([panel for panel, _, _ in shown], limit)
    sheet = open_sheet([panel.values for panel in panels], ax, (2.2, 2.2), most_columns=6)
    keys = [_draw_cell(axes, cell, features) for axes, (_, _, cell) in zip(sheet.axes, shown, strict=True)]
    add_legends(sheet, keys)
    remarks = [f"{phrase(setting)}\n{_remark(cell)}" for _, setting, cell in shown]
    return finish(sheet, remarks, " ".join(notes))


def _has_worst(cube: xr.Dataset) -> bool:
    is_listed = "worst" in values_of(cube, "contamination")
    return is_listed and "outliers" in cube and "sample" in cube and 0 in values_of(cube, "repeat")


def _only_worst(cube: xr.Dataset) -> xr.Dataset:
    return cube.sel(contamination="worst") if "contamination" in cube.dims else cube


def _under_worst(cube: xr.Dataset) -> xr.Dataset:
    cube = _only_worst(cube)
    if "epsilon" in cube.dims:
        positive = [value for value in values_of(cube, "epsilon") if value > 0]
        cube = cube.sel(epsilon=positive[len(positive) // 2])
    return cube.sel(repeat=0, drop=True) if "repeat" in cube.dims else cube


def _remark(cell: xr.Dataset) -> str:
    if cell["status"] != DONE:
        return "the fit failed" if cell["status"] == FAILED else "pending"
    distance, bias = float(cell["outlier_distance"]), float(cell["bias"])
    if np.isnan(distance):
        return "broken without outliers" if "breakdown" in cell else "no outliers"
    effect = f"bias {number(float(f'{bias:.2g}'))}"
    if np.isinf(bias):
        effect = "the fit raised an error"
    elif np.isinf(cell["bias_limit"]):  # centres do not describe these classes
        effect = f"ARI {number(round(float(cell['ari']), 2))}"
    elif cell["unbounded"]:
        effect = "unbounded bias"
    if np.isinf(float(cell.get("breakdown", 0))):
        effect += ", which holds"
    # n_outliers also counts those that the data came with.
    share = min(float(cell["breakdown"]), SEARCHED_TO) if "breakdown" in cell else float(cell["epsilon"])
    count = counted(count_outliers(int(cell["n_clean"]), share), "outlier")
    return f"{count}, {number(float(f'{distance:.2g}'))} radii out:\n{effect}"


def _draw_cell(ax: Axes, cell: xr.Dataset, features: Features) -> dict[str, Look]:
    labels, points = cell["sample_label"].values, cell["sample"].values.astype(float)
    clean = points[labels >= 0][:, np.isfinite(points).any(0)]
    if cell["status"] != DONE or not clean.size:
        ax.set(xticks=[], yticks=[])
        return {}
    is_regression = "coef" in cell
    outliers = np.unique(found_outliers(cell, clean.shape[1]), axis=0)
    truth = truth_in(cell)
    has_fit = bool(np.isfinite(truth).any())
    view = view_of(cell, values_of(cell, "dataset")[0], clean, truth if has_fit else None, features)
    places, marks = view.of(clean), view.of(outliers)
    middle, width = (places.max(0) + places.min(0)) / 2, np.ptp(places, axis=0)
    is_near = (np.abs(marks - middle) <= (0.5 + NEAR) * width).all(axis=1)
    # A margin leaves room for arrows to the far ones.
    framed = np.concatenate([places, middle + 0.62 * np.array([width, -width]), marks[is_near]])
    frame(ax, framed, np.ones(len(framed), bool), square=not is_regression)
    label_axes(ax, *view.labels)
    for axis in (ax.xaxis, ax.yaxis):
        plain_ticks(axis, most=4)
    ax.plot(*places.T, label="clean point", **CLEAN)
    size: Look = {"markersize": OUTLIERS["markersize"] if len(marks) == 1 else 5}
    ax.plot(*marks[is_near].T, label="worst outliers", zorder=2.5, **(OUTLIERS | size))
    for mark in marks[~is_near]:
        _point_beyond(ax, middle, mark)
    key = {"clean point": CLEAN, "worst outliers": OUTLIERS}
    return key | (_draw_fit(ax, view, cell) if has_fit else {})


def _point_beyond(ax: Axes, start: Array, place: Array) -> None:
    """An arrow that ends where the way from ``start`` to a far place leaves the frame."""
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    way = place - start
    moves = way != 0
    share = ((np.where(way > 0, high, low) - start)[moves] / way[moves]).min()
    tail, tip = (tuple(start + part * share * way) for part in (0.75, 0.99))
    style = {"arrowstyle": "-|>", "color": OUTLIERS["color"], "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
    ax.annotate("", tip, tail, arrowprops=style)


def _draw_fit(ax: Axes, view: View, cell: xr.Dataset) -> dict[str, Look]:
    if "coef" in cell:
        key = {"true line": TRUE_LINE, "fitted line": FIT_LINE}
        for (text, look), name in zip(key.items(), ("true_coef", "coef"), strict=True):
            draw_line(ax, view, cell[name].values, look, text)
        return key
    true, fitted = view.of(cell["true_centers"].values), view.of(cell["centers"].values)
    for ends in zip(true, fitted, strict=True):
        ax.plot(*np.transpose(ends), color=FIT["color"], linewidth=1.2)
    truth = name_of_truth(cell)
    ax.plot(*true.T, label=truth, zorder=4, **TRUE_CENTRE)
    ax.plot(*fitted.T, label="fitted centre", **(FIT | CENTRE))
    draw_shapes(ax, view, cell, FIT["color"])
    return {truth: TRUE_CENTRE, "fitted centre": FIT | CENTRE}
