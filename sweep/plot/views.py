"""How a sample of any dimension is laid on the page, and how an estimate is drawn over it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import values_of
from sweep.errors import SweepError, suggestion
from sweep.plot.looks import Look
from sweep.plot.sheet import LINE

Features = Sequence[str | int]


@dataclass(frozen=True)
class View:
    """``projection`` is (n_features, 2). Data of one feature are spread out along y, to be seen."""

    projection: Array
    columns: list[int]
    labels: tuple[str, str]

    def of(self, rows: Array) -> Array:
        places: Array = rows[:, : len(self.projection)] @ self.projection
        if len(self.projection) == 1:
            places[:, 1] = (0.5 + 0.618034 * np.arange(len(rows))) % 1  # the golden ratio fills evenly
        return places


def view_of(cube: xr.Dataset, dataset: object, clean: Array, truth: Array | None, features: Features) -> View:
    """Of one dataset's ``clean`` points. Without a ``truth``, the points stand in for it."""
    names = json.loads(cube.attrs.get("features", "{}")).get(dataset, [])
    names = [*names, *(f"feature {index}" for index in range(len(names), clean.shape[1]))]
    if "coef" in cube:
        return regression_view(clean, np.zeros(clean.shape[1]) if truth is None else truth, names, features)
    return cluster_view(clean, clean if truth is None else truth, names, features)


def truth_in(cell: xr.Dataset) -> Array:
    return cell["true_coef" if "coef" in cell else "true_centers"].values


def name_of_truth(cell: xr.Dataset) -> str:
    return "centre of the clean fit" if values_of(cell, "truth") == ["clean fit"] else "true centre"


def found_outliers(cell: xr.Dataset, n_features: int) -> Array:
    """Those that a search stored, without their padding."""
    outliers = cell["outliers"].values[:, :n_features]
    return np.asarray(outliers[np.isfinite(outliers).all(axis=1)])


def cluster_view(clean: Array, truth: Array, names: list[str], features: Features) -> View:
    """By default, the two features along which the true centres lie furthest apart."""
    width = clean.shape[1]
    apart = np.nanstd(truth[:, :width], 0) / np.maximum(clean.std(0), 1e-150)
    columns = named_columns(features, names[:width], 2) or sorted(np.argsort(-apart, kind="stable")[:2])
    labels = names[columns[0]], names[columns[1]] if width > 1 else "(spread out to be seen)"
    return View(np.eye(width)[:, [columns[0], columns[-1]]], columns, labels)


def regression_view(clean: Array, truth: Array, names: list[str], features: Features) -> View:
    """The response against one feature, with the true effect of any others taken out of it."""
    width = clean.shape[1] - 1
    (column,) = named_columns(features, names[:width], 1) or [0]
    effects = np.where(np.arange(width) == column, 0, truth[1 : 1 + width])
    response = "response, less the true effect of the other features" if effects.any() else "response"
    return View(np.c_[np.eye(width + 1)[column], np.r_[-effects, 1]], [column], (names[column], response))


def named_columns(features: Features, names: list[str], wanted: int) -> list[int]:
    known = {str(index): index for index in range(len(names))} | {name: i for i, name in enumerate(names)}
    if unknown := [feature for feature in features if str(feature) not in known]:
        raise SweepError(f"The data have no feature {unknown[0]!r}. {suggestion(unknown[0], names)}")
    columns = [known[str(feature)] for feature in features]
    if columns and not len(columns) == len(set(columns)) == min(wanted, len(names)):
        raise SweepError(f"This figure plots {('one feature', 'two features')[wanted - 1]}, not {features}.")
    return columns


def frame(ax: Axes, places: Array, clean: Array, square: bool) -> None:
    """Frame the clean points and the outliers near them: a far one would shrink all else to a dot."""
    low, high = places[clean].min(0), places[clean].max(0)
    reach = 6 * np.where(high > low, high - low, 1)
    near = places[((places > low - reach) & (places < high + reach)).all(1)]
    middle, extent = (near.max(0) + near.min(0)) / 2, np.ptp(near, axis=0)
    if square and extent.max() < 3 * extent.min():  # equal units keep circles round
        extent[:] = extent.max()
    half = 0.55 * np.where(extent > 0, extent, 1)
    ax.set_xlim(middle[0] - half[0], middle[0] + half[0])
    ax.set_ylim(middle[1] - half[1], middle[1] + half[1])


def draw_line(ax: Axes, view: View, coef: Array, look: Look, text: str) -> None:
    x = np.array(ax.get_xlim())
    ax.plot(x, coef[0] + coef[1 + view.columns[0]] * x, label=text, **(LINE | look))


def draw_shapes(ax: Axes, view: View, cell: xr.Dataset, colour: str) -> None:
    """Lines, circles and ellipses alike are where a conic's polynomial is 0."""
    if "conics" not in cell or len(view.projection) != 2:
        return
    grid = np.meshgrid(np.linspace(*ax.get_xlim(), 160), np.linspace(*ax.get_ylim(), 160))
    x, y = (grid[column] for column in view.columns)
    for a, b, c, d, e, f in cell["conics"].values:
        level = a * x * x + b * x * y + c * y * y + d * x + e * y + f
        if level.min() < 0 < level.max():
            ax.contour(*grid, level, [0], colors=colour, linewidths=LINE["linewidth"])
