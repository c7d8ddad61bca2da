"""The contaminated sample, with what is true and what each method made of it."""

from dataclasses import dataclass, replace

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Cubes, Methods, sample_axes, setting_axes, values_of
from sweep.plot.looks import MARKERS, Look, Series, series_in
from sweep.plot.panels import MAX_PANELS, Panel, at_most, by_sample, evenly, experiments, having, n_distinct
from sweep.plot.partition import draw_partition
from sweep.plot.scales import plain_ticks
from sweep.plot.sheet import Ax, Key, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import at_tuned, best_settings, tuned_note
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
from sweep.progress import counted
from sweep.status import DONE, FAILED, PENDING

MAX_FITS = 8  # in one panel
ESTIMATES = ["status", "centers", "true_centers", "conics", "coef", "true_coef", "outliers", "n_outliers"]
CLEAN: Look = {"color": "0.68", "marker": "o", "markersize": 2.6, "markeredgewidth": 0, "linestyle": ""}
OUTLIER: Look = {"color": "0.3", "marker": "x", "markersize": 3, "markeredgewidth": 0.6, "linestyle": ""}
TRUE_CENTRE: Look = {
    "color": "black",
    "marker": "+",
    "markersize": 11,
    "markeredgewidth": 1.2,
    "linestyle": "",
}
TRUE_LINE: Look = {"color": "black", "linewidth": 2.4, "marker": ""}
CENTRE: Look = {"linestyle": "", "markersize": 7, "markeredgewidth": 1.5, "fillstyle": "none", "zorder": 3}


@dataclass(frozen=True)
class Scene:
    """One panel's points, which of them are clean, the fits that are done, and a remark on the others."""

    points: Array
    clean: Array
    fits: list[Series]
    remarks: list[str]


def sample(
    cubes: Cubes,
    *,
    features: Features = (),
    by: str | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Repeat 0 of the data, at up to three values of ε, with true and fitted centres, shapes or lines.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    features : sequence of str or int, optional
        The two columns to plot, or one for a regression. By default they are those along which the true
        centres lie furthest apart.
    by : str, optional
        The score that chooses each method's setting, where the settings are too many to show.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> sample(cubes.sel(epsilon=0.3), features=[0, 2])  # doctest: +SKIP
    """
    return draw_samples(experiments(cubes), False, features, by, ax, max_panels)


def fitted_clusters(
    cubes: Cubes,
    *,
    features: Features = (),
    by: str | None = None,
    ax: Ax = None,
    max_panels: int = MAX_PANELS,
) -> Figure:
    """Repeat 0 of the data, coloured by fitted cluster with noise marked, in a panel for each method.

    Parameters
    ----------
    cubes : DataTree, Dataset or dict of Dataset
    features : sequence of str or int, optional
        The two columns to plot.
    by : str, optional
        The score that chooses the settings, in place of the store's.
    ax : Axes or sequence of Axes, optional
    max_panels : int

    Returns
    -------
    Figure

    Examples
    --------
    >>> fitted_clusters(cubes.sel(epsilon=0.3))  # doctest: +SKIP
    """
    methods = having(experiments(cubes), lambda cube: "fitted_label" in cube, "stored labels of a clustering")
    return draw_samples(methods, True, features, by, ax, max_panels)


def draw_samples(
    methods: Methods, coloured: bool, features: Features, by: str | None, ax: Ax, max_panels: int
) -> Figure:
    methods = having(
        methods,
        lambda cube: "sample" in cube and 0 in values_of(cube, "repeat"),
        "the stored sample (repeat 0, left out of very large grids)",
    )
    # Shapes would hide each other, and a search finds other outliers for each fit.
    apart = any("conics" in cube or has_own_outliers(cube) for cube in methods.values())
    apart = apart or coloured or len(methods) > MAX_FITS
    counts = [n_distinct(cube, setting_axes(cube)) for cube in methods.values()]
    tuned = max(counts) > 1 if apart else sum(counts) > MAX_FITS
    shown = at_few_shares(methods, apart, room(ax, max_panels))
    panels = sample_panels(shown, apart, room(ax, max_panels))
    fits = {label: first_fits(cube, coloured) for label, cube in shown.items()}
    if tuned:
        fits = at_tuned(fits, best_settings(methods, by))
    fits = {label: fit.compute() for label, fit in fits.items()}
    scenes = [scene_of(panel, methods, fits) for panel in panels]
    sheet = open_sheet([panel.values for panel in panels], ax, (2.3, 2.3))
    sources = [{**panel.values, "epsilon": None, "algorithm": None} for panel in panels]
    keys, remarks = [], []
    for axes, panel, scene, source in zip(sheet.axes, panels, scenes, sources, strict=True):
        # The clean sample, whose title names no contamination, is framed like the contaminated ones.
        alike = [other for other, its in zip(scenes, sources, strict=True) if source.items() <= its.items()]
        cube = methods[next(iter(panel.picks))]
        key, unseen = draw_scene(axes, scene, alike, cube, panel.values.get("dataset"), features)
        own = [fit.text for fit in scene.fits] if apart else []  # a lone method's setting is under its name
        keys.append({text: look for text, look in key.items() if text not in own})
        remarks.append("\n".join([*own, ", ".join(scene.remarks + unseen)]))
    add_legends(sheet, keys)
    notes = ["Repeat 0, coloured by fitted cluster." if coloured else "Repeat 0."]
    if tuned:
        notes.append(tuned_note(methods, by))
    return finish(sheet, remarks, " ".join(notes))


def at_few_shares(methods: Methods, apart: bool, limit: int) -> Methods:
    """The cubes at up to three values of ε, or at one where other axes make panels enough."""
    first = next(iter(methods.values()))
    others = [axis for axis in sample_axes(first) if axis not in ("epsilon", "repeat")]
    rows = n_distinct(first, others) * (len(methods) if apart else 1)
    most = 1 if rows > 4 else min(3, max(1, limit // rows))
    return {
        label: cube.isel(epsilon=evenly(cube.sizes["epsilon"], most)) if "epsilon" in cube.dims else cube
        for label, cube in methods.items()
    }


def sample_panels(methods: Methods, apart: bool, limit: int) -> list[Panel]:
    """Methods share a panel unless drawn ``apart``."""
    panels = by_sample(methods, [], limit)
    if apart:
        panels = [
            Panel({**panel.values, "algorithm": label}, {label: pick})
            for panel in panels
            for label, pick in panel.picks.items()
        ]
    return at_most(panels, limit)


def first_fits(cube: xr.Dataset, coloured: bool) -> xr.Dataset:
    names = [*ESTIMATES, "fitted_label"] if coloured else ESTIMATES
    fits = cube[[name for name in names if name in cube]]
    return fits.sel(repeat=0) if "repeat" in fits.dims else fits


def scene_of(panel: Panel, methods: Methods, fits: Methods) -> Scene:
    fitted = series_in(panel, methods, fits)
    if len(fitted) > len(panel.picks):  # centres have no dashes to tell one method's settings apart
        fitted = [replace(fit, look=fit.look | {"marker": MARKERS[i]}) for i, fit in enumerate(fitted)]
    states = [int(fit.cells["status"]) for fit in fitted]
    remarks = [
        f"{states.count(state)} of {len(states)} fits {word}"
        for state, word in ((FAILED, "failed"), (PENDING, "pending"))
        if state in states
    ]
    # Until a cube has a result for a sample, it may lack the sample too.
    label = next((fit.label for fit in fitted if fit.cells["status"] == DONE), fitted[-1].label)
    stored = methods[label][["sample", "sample_label"]]
    stored = stored.sel({axis: value for axis, value in panel.picks[label].items() if axis in stored.dims})
    labels = stored["sample_label"].values
    points, clean = stored["sample"].values[labels > -2].astype(float), labels[labels > -2] >= 0
    done = [fit for fit, state in zip(fitted, states, strict=True) if state == DONE]
    points = points[:, np.isfinite(points).any(0)]
    if done and has_own_outliers(cell := done[0].cells):
        found = found_outliers(cell, points.shape[1])
        points, clean = np.concatenate([points, found]), np.r_[clean, np.zeros(len(found), bool)]
        if len(found) and int(cell["n_outliers"]) > (~clean).sum():
            remarks.append(f"{(~clean).sum()} of {int(cell['n_outliers']):,} outliers shown")
    return Scene(points, clean, done, remarks)


def has_own_outliers(cube: xr.Dataset) -> bool:
    """Whether a search placed outliers for each fit, so that the stored sample lacks them."""
    return "outliers" in cube and (
        "epsilon" not in cube.coords or "worst" in values_of(cube, "contamination")
    )


def draw_scene(
    ax: Axes, scene: Scene, alike: list[Scene], cube: xr.Dataset, dataset: object, features: Features
) -> tuple[Key, list[str]]:
    """Draw one panel in the view that it shares with those ``alike``. Gives its legend and what is cut."""
    if not scene.points.size:
        ax.set(xticks=[], yticks=[])
        return {}, []
    # The stored part of a large sample has the same size at every ε.
    fullest = max(alike, key=lambda other: ((~other.clean).sum(), other.points.size))
    # Replaced cells may leave no clean row.
    framed = fullest.clean if fullest.clean.any() else ~fullest.clean
    truth = next((truth_in(fit.cells) for other in alike for fit in other.fits), None)
    view, regression = view_of(cube, dataset, fullest.points[framed], truth, features), "coef" in cube
    frame(ax, view.of(fullest.points), framed, square=not regression)
    label_axes(ax, *view.labels)
    for axis in (ax.xaxis, ax.yaxis):
        plain_ticks(axis, most=5)
    places = view.of(scene.points)
    centres = []
    if scene.fits and "fitted_label" in scene.fits[0].cells:
        labels = scene.fits[0].cells["fitted_label"].values[: len(places)]
        labels = np.pad(labels, (0, len(places) - len(labels)), constant_values=-2)
        key = draw_partition(ax, places, labels, scene.clean)
    else:
        key = {"clean point": CLEAN, "outlier": OUTLIER}
        ax.plot(*places[scene.clean].T, label="clean point", **CLEAN)
        ax.plot(*places[~scene.clean].T, label="outlier", **OUTLIER)
        if scene.fits:
            key |= (draw_lines if regression else draw_centres)(ax, view, scene.fits)
        centres = [view.of(fit.cells["centers"].values) for fit in scene.fits if not regression]
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    unseen = [
        f"{counted(count, noun)} off the frame"
        for noun, parts in (("outlier", [places]), ("centre", centres))
        if (count := sum(int(((part < low) | (part > high)).any(1).sum()) for part in parts))
    ]
    if (
        len(outliers := places[~scene.clean]) > 1
        and not unseen
        and not scene.remarks
        and (outliers == outliers[0]).all()
    ):
        unseen.append(f"{len(outliers)} outliers at one place")
    return key, unseen


def draw_centres(ax: Axes, view: View, fits: list[Series]) -> Key:
    """Without labels, each method's fit to the clean points is its truth, so every fit's truth is drawn."""
    truth = name_of_truth(fits[0].cells)
    places = np.concatenate([view.of(fit.cells["true_centers"].values) for fit in fits])
    ax.plot(*np.unique(places, axis=0).T, label=truth, zorder=4, **TRUE_CENTRE)
    for fit in fits:
        ax.plot(*view.of(fit.cells["centers"].values).T, label=fit.text, **(fit.look | CENTRE))
        draw_shapes(ax, view, fit.cells, fit.look["color"])
    return {truth: TRUE_CENTRE} | {fit.text: fit.look | CENTRE for fit in fits}


def draw_lines(ax: Axes, view: View, fits: list[Series]) -> Key:
    key = {"true line": TRUE_LINE} | {fit.text: fit.look | {"marker": ""} for fit in fits}
    coefs = [fits[0].cells["true_coef"], *(fit.cells["coef"] for fit in fits)]
    for (text, look), coef in zip(key.items(), coefs, strict=True):
        draw_line(ax, view, coef.values, look, text)
    return key
