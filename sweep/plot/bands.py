"""Draw means over repeats as lines with uncertainty bands, and mark the fits that are missing."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sweep.analysis.blocks import Array
from sweep.analysis.cubes import Methods
from sweep.plot.looks import PALETTE, Look, setting_looks
from sweep.plot.panels import Panel, settings_of
from sweep.plot.scales import fit_scale, plain_ticks
from sweep.plot.sheet import LINE, PANEL, Ax, Key, add_legends, agree, finish, label_axes, open_sheet
from sweep.plot.words import EPSILON_LABEL, method_at, missing_fits, phrase

X_LABELS = {"epsilon": EPSILON_LABEL, "distance": "outlier distance (RMS radii)"}
ENTRY_HEIGHT, LETTER_WIDTH = 0.17, 0.057  # inches of legend
MOST_WIDTH = 13.5  # inches: the text of a wider figure is too small once that is fitted to a page


@dataclass(frozen=True)
class Curve:
    """``text`` is its legend entry, which is empty where the panel's title says it all."""

    label: str
    text: str
    look: Look
    summary: xr.Dataset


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
    groups = [curves_in(panel, methods, results) for panel in panels]
    keys = [{curve.text: curve.look for curve in group if curve.text} for group in groups]
    growth = min(max(1, ENTRY_HEIGHT * max(map(len, keys)) / PANEL[1]), 2)
    size = (PANEL[0] * growth, PANEL[1] * growth)
    sheet = open_sheet([{**panel.values, **taken_at} for panel in panels], ax, size, most_columns(size, keys))
    datasets = [panel.values.get("dataset") for panel in panels]
    for axes, group, dataset in zip(sheet.axes, groups, datasets, strict=True):
        # Panels of one dataset have the same units, and so the same scale.
        alike = [
            curve for other, its in zip(groups, datasets, strict=True) if its == dataset for curve in other
        ]
        fit_scale(axes.yaxis, joined(alike, "mean"), joined(alike, "low", "high"), log)
        if x == "distance":
            fit_scale(axes.xaxis, joined(alike, x), np.empty(0), log=True)
        else:
            plain_ticks(axes.xaxis)
        for curve in group:
            draw_curve(axes, joined([curve], x), curve, opacity=min(0.15, 0.8 / len(group)))
        axes.grid(axis="y", color="0.92", linewidth=0.6)
        axes.set_axisbelow(True)
        label_axes(axes, X_LABELS[x], first["mean"].attrs["long_name"])
    add_legends(sheet, keys)
    if any(np.isfinite(joined(group, "low")).any() for group in groups):
        notes = [*notes, f"Bands are {first.attrs['level']:.0%} intervals over repeats."]
    remarks = [missing_fits(curve.summary for curve in group) for group in groups]
    return finish(sheet, remarks, " ".join(dict.fromkeys(notes)))


def most_columns(size: tuple[float, float], keys: Sequence[Key]) -> int:
    """How many panels fit side by side, with their labels and with one legend or one each."""
    panel = size[0] + 0.6
    legend = 0.5 + max((len(text) for key in keys for text in key), default=0) * LETTER_WIDTH
    fitting = (MOST_WIDTH - legend) / panel if agree(keys) else MOST_WIDTH / (panel + legend)
    return min(max(1, int(fitting)), 3)


def curves_in(panel: Panel, methods: Methods, results: Methods) -> list[Curve]:
    curves = []
    for index, (label, pick) in enumerate(panel.picks.items()):
        lines = settings_of(results[label].sel(pick))
        looks = setting_looks(methods[label], [setting for setting, _ in lines])
        # Methods that follow a far outlier have the same curve, so larger markers show those underneath.
        above = len(panel.picks) - 1 - index
        nested = "distance" in results[label].coords and len(panel.picks) <= 5
        size = {"markersize": LINE["markersize"] + 1.3 * above * nested}
        for (setting, summary), look in zip(lines, looks, strict=True):
            own = {axis: value for axis, value in setting.items() if axis not in panel.values}
            text = phrase(own) if "algorithm" in panel.values else method_at(label, own)
            curves.append(Curve(label, text, look | size, summary))
    if len(panel.picks) > len(PALETTE):  # colours repeat, so the legend runs in the order of the curves' ends
        curves.sort(key=lambda curve: -np.nan_to_num(joined([curve], "mean")[-1]))
    return curves


def draw_curve(ax: Axes, x: Array, curve: Curve, opacity: float) -> None:
    mean, low, high = (joined([curve], name) for name in ("mean", "low", "high"))
    low = np.maximum(low, ax.get_ylim()[0])  # an interval may pass below 0, which a log scale cannot place
    known, colour = np.isfinite(mean), curve.look["color"]
    ax.plot(x, mean, label=curve.text or curve.label, markevery=1 + known.sum() // 16, **(LINE | curve.look))
    ax.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)
    beside = np.pad(np.isfinite(low), 1)
    if (lone := beside[1:-1] & ~beside[:-2] & ~beside[2:]).any():  # a band needs two points
        ax.vlines(x[lone], low[lone], high[lone], color=colour, alpha=0.5)
    # A point that rests on fewer repeats than the others is marked; one with none moves to the frame.
    for name, marker, edge in (("n_failed", "x", 0.98), ("n_pending", "o", 0.02)):
        if (missing := joined([curve], name) > 0).any():
            mark = partial(ax.plot, linestyle="", marker=marker, markersize=7, fillstyle="none", zorder=3)
            mark(x[missing & known], mean[missing & known], color="black", markeredgewidth=0.7)
            absent = x[missing & ~known]
            mark(absent, np.full(len(absent), edge), color=colour, transform=ax.get_xaxis_transform())
    ax.update_datalim(np.c_[x, x], updatey=False)


def joined(curves: Sequence[Curve], *names: str) -> Array:
    return np.concatenate(
        [curve.summary.variables[name].values.ravel() for curve in curves for name in names]
    )
