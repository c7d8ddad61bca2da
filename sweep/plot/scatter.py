"""The contaminated sample, with what is true and what each method made of it."""

import json
from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import DONE, FAILED, Cubes, sample_axes, setting_axes
from sweep.errors import SweepError, suggestion
from sweep.plot.looks import Look, setting_looks
from sweep.plot.panels import (
    MAX_PANELS,
    Methods,
    Panel,
    at_most,
    by_sample,
    evenly,
    having,
    methods_of,
    n_distinct,
    settings_of,
    values_of,
)
from sweep.plot.scales import plain_ticks
from sweep.plot.sheet import LINE, Ax, Key, add_legends, finish, label_axes, open_sheet, room
from sweep.plot.tuning import TUNED_NOTE, at_tuned
from sweep.plot.words import method_at, phrase

Fitted = tuple[str, Look, xr.Dataset]  # a legend's text, a look, and one cell of a cube

MAX_FITS = 8  # in one panel
ESTIMATES = ["status", "centers", "true_centers", "conics", "coef", "true_coef"]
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
CENTRE: Look = {"linestyle": "", "markersize": 6.5, "markeredgewidth": 1.2, "alpha": 0.9}


def sample(
    cubes: Cubes, *, features: Sequence[str | int] = (), ax: Ax = None, max_panels: int = MAX_PANELS
) -> Figure:
    """Repeat 0 of the data, at up to three values of ε, with true and fitted centres, shapes or lines.

    ``features`` names the two columns to plot (one for a regression). By default they are those along
    which the true centres lie furthest apart. Where settings are too many, each method is at its best.
    """
    methods = having(
        methods_of(cubes),
        lambda cube: "sample" in cube and 0 in values_of(cube, "repeat"),
        "the stored sample, which is repeat 0 and is left out of very large grids",
    )
    apart = len(methods) > MAX_FITS or any("conics" in cube for cube in methods.values())
    counts = [n_distinct(cube, setting_axes(cube)) for cube in methods.values()]
    tuned = (max(counts) if apart else sum(counts)) > (1 if apart else MAX_FITS)
    panels = sample_panels(methods, apart, room(ax, max_panels))
    fits = {label: first_fits(cube, tuned) for label, cube in methods.items()}
    sheet = open_sheet([panel.values for panel in panels], ax, (2.3, 2.3))
    keys, remarks = [], []
    for axes, panel in zip(sheet.axes, panels, strict=True):
        label, pick = next(iter(panel.picks.items()))
        fitted = fits_in(panel, methods, fits)
        key, remark = draw_sample(axes, methods[label].sel(pick), fitted, features)
        if apart:  # the title names the method, and the remark its setting
            key = {text: look for text, look in key.items() if text != fitted[0][0]}
            remark = f"{fitted[0][0]}\n{remark}"
        keys.append(key)
        remarks.append(remark)
    add_legends(sheet, keys)
    return finish(sheet, remarks, f"Repeat 0. {TUNED_NOTE * tuned}")


def sample_panels(methods: Methods, apart: bool, limit: int) -> list[Panel]:
    """Methods share a panel unless drawn ``apart``. There is one ε where other axes make panels enough."""
    first = next(iter(methods.values()))
    others = [axis for axis in sample_axes(first) if axis not in ("epsilon", "repeat")]
    rows = n_distinct(first, others) * (len(methods) if apart else 1)
    most = 1 if rows > 4 else min(3, max(1, limit // rows))
    few = {
        label: cube.isel(epsilon=evenly(cube.sizes["epsilon"], most)) if "epsilon" in cube.dims else cube
        for label, cube in methods.items()
    }
    panels = by_sample(few, [], limit)
    if apart:
        panels = [
            Panel({**panel.values, "algorithm": label}, {label: pick})
            for panel in panels
            for label, pick in panel.picks.items()
        ]
    return at_most(panels, limit)


def first_fits(cube: xr.Dataset, tuned: bool) -> xr.Dataset:
    fits = cube[[name for name in ESTIMATES if name in cube]]
    fits = fits.sel(repeat=0) if "repeat" in fits.dims else fits
    return (at_tuned(fits, cube) if tuned else fits).compute()


def fits_in(panel: Panel, methods: Methods, fits: Methods) -> list[Fitted]:
    fitted = []
    for label, pick in panel.picks.items():
        cells = settings_of(fits[label].sel(pick))
        looks = setting_looks(methods[label], [setting for setting, _ in cells])
        for (setting, cell), look in zip(cells, looks, strict=True):
            text = phrase(setting) if "algorithm" in panel.values else method_at(label, setting)
            fitted.append((text, look, cell))
    return fitted


def draw_sample(
    ax: Axes, cube: xr.Dataset, fitted: list[Fitted], features: Sequence[str | int]
) -> tuple[Key, str]:
    """Draw one panel, and give its legend and what it could not show."""
    labels, points = cube["sample_label"].values, cube["sample"].values.astype(float)
    points, labels = points[labels > -2], labels[labels > -2]
    states = [int(cell["status"]) for _, _, cell in fitted]
    done = [fit for fit, state in zip(fitted, states, strict=True) if state == DONE]
    failed, pending = states.count(FAILED), len(states) - states.count(FAILED) - len(done)
    remarks = [f"{failed} of {len(states)} fits failed"] * bool(failed)
    remarks += [f"{pending} of {len(states)} fits pending"] * bool(pending)
    if not len(points):
        ax.set(xticks=[], yticks=[])
        return {}, ", ".join(remarks)
    points = points[:, np.isfinite(points).any(0)]
    names = json.loads(cube.attrs.get("features", "{}")).get("".join(values_of(cube, "dataset")), [])
    names = [*names, *(f"feature {index}" for index in range(len(names), points.shape[1]))]
    overlay = draw_regression if "coef" in cube else draw_clusters
    shown, key, centres = overlay(ax, points, labels >= 0, names, done, features)
    ax.plot(*shown[labels >= 0].T, zorder=1, **CLEAN)
    ax.plot(*shown[labels < 0].T, zorder=1, **OUTLIER)
    plain_ticks(ax.xaxis, most=5)
    plain_ticks(ax.yaxis, most=5)
    low, high = np.transpose([ax.get_xlim(), ax.get_ylim()])
    for noun, places in (("outlier", shown), ("centre", centres)):
        if count := ((places < low) | (places > high)).any(1).sum():
            remarks.append(f"{count} {noun}{'s' * int(count > 1)} off the frame")
    return {"clean point": CLEAN, "outlier": OUTLIER, **key}, ", ".join(remarks)


def draw_clusters(
    ax: Axes, points: Array, clean: Array, names: list[str], done: list[Fitted], features: Sequence[str | int]
) -> tuple[Array, Key, Array]:
    """Draw centres and shapes. Gives the points as plotted, the legend, and the fitted centres as plotted."""
    width = points.shape[1]
    truth = done[0][2]["true_centers"].values[:, :width] if done else points[clean]
    apart = np.nanstd(truth, 0) / np.maximum(points[clean].std(0), 1e-300)
    columns = named_columns(features, names[:width], 2) or sorted(np.argsort(-apart, kind="stable")[:2])

    def plane(rows: Array, heights: Array | float = 0.5) -> Array:
        """Data with one feature are spread out in the order of their rows."""
        return rows[:, columns] if width > 1 else np.c_[rows[:, 0], np.broadcast_to(heights, len(rows))]

    shown = plane(points, np.linspace(0, 1, len(points)))
    frame(ax, shown, clean, square=True)
    label_axes(ax, names[columns[0]], names[columns[1]] if width > 1 else "row order")
    key = {"true centre": TRUE_CENTRE} if done else {}
    if done:
        ax.plot(*plane(truth).T, zorder=4, **TRUE_CENTRE)
    centres = [plane(cell["centers"].values) for _, _, cell in done]
    for (text, look, cell), places in zip(done, centres, strict=True):
        key[text] = look | CENTRE | {"marker": look["marker"] or "X", "zorder": 3}
        ax.plot(*places.T, label=text, **key[text])
        if "conics" in cell and width == 2:
            draw_conics(ax, cell["conics"].values, columns, look)
    return shown, key, np.concatenate([np.empty((0, 2)), *centres])


def draw_conics(ax: Axes, conics: Array, columns: Sequence[int], look: Look) -> None:
    grid = np.meshgrid(np.linspace(*ax.get_xlim(), 160), np.linspace(*ax.get_ylim(), 160))
    x, y = (grid[column] for column in columns)
    for a, b, c, d, e, f in conics:
        level = a * x * x + b * x * y + c * y * y + d * x + e * y + f
        if level.min() < 0 < level.max():
            ax.contour(*grid, level, [0], colors=look["color"], linewidths=LINE["linewidth"])


def draw_regression(
    ax: Axes, points: Array, clean: Array, names: list[str], done: list[Fitted], features: Sequence[str | int]
) -> tuple[Array, Key, Array]:
    """Draw the response against one feature, with the true effect of any others taken out of it."""
    width = points.shape[1] - 1
    (column,) = named_columns(features, names[:width], 1) or [0]
    others = [index for index in range(width) if index != column and done]
    truth = done[0][2]["true_coef"].values if done else np.zeros(width + 1)
    shown = np.c_[points[:, column], points[:, -1] - points[:, others] @ truth[1:][others]]
    frame(ax, shown, clean, square=False)
    label_axes(ax, names[column], "response" + ", less the true effect of the other features" * bool(others))
    lines = [("true line", TRUE_LINE, truth)] * bool(done)
    lines += [(text, look | {"marker": ""}, cell["coef"].values) for text, look, cell in done]
    x = np.array(ax.get_xlim())
    for text, look, coef in lines:
        ax.plot(x, coef[0] + coef[1 + column] * x, label=text, **(LINE | look))
    return shown, {text: look for text, look, _ in lines}, np.empty((0, 2))


def named_columns(features: Sequence[str | int], names: list[str], wanted: int) -> list[int]:
    known = {str(index): index for index in range(len(names))} | {name: i for i, name in enumerate(names)}
    if unknown := [feature for feature in features if str(feature) not in known]:
        raise SweepError(f"The data have no feature {unknown[0]!r}. {suggestion(unknown[0], names)}")
    columns = [known[str(feature)] for feature in features]
    if columns and not len(columns) == len(set(columns)) == min(wanted, len(names)):
        raise SweepError(f"This figure plots {wanted} different features, not {list(features)}.")
    return columns


def frame(ax: Axes, points: Array, clean: Array, square: bool) -> None:
    """Frame the clean points and the outliers near them: a far one would shrink all else to a dot."""
    low, high = points[clean].min(0), points[clean].max(0)
    reach = 3 * np.where(high > low, high - low, 1)
    near = points[((points > low - reach) & (points < high + reach)).all(1)]
    middle, extent = (near.max(0) + near.min(0)) / 2, np.ptp(near, axis=0)
    if square and extent.max() < 3 * extent.min():  # like units keep circles round
        extent[:] = extent.max()
    half = 0.55 * np.where(extent > 0, extent, 1)
    ax.set(xlim=(middle[0] - half[0], middle[0] + half[0]), ylim=(middle[1] - half[1], middle[1] + half[1]))
