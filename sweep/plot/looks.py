"""Colours, markers and dashes: one look for each method of a store, and a ramp for many settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex

from sweep.analysis.cubes import Methods, is_function
from sweep.plot.panels import Panel, settings_of
from sweep.plot.words import Values, method_at, phrase

Look = dict[str, Any]  # keywords of a Line2D

# Six colours of Okabe and Ito and three of Paul Tol, all chosen for colour-blind readers.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#332288", "#882255", "#999933")
# Tol's muted colours, for settings that are names and so have no order along a ramp.
NAMED = ("#CC6677", "#117733", "#332288", "#88CCEE", "#AA4499", "#DDCC77", "#44AA99", "#882255", "#999933")
MARKERS = "os^DvPp*"  # one fewer than the colours, so 72 methods have a pair of their own
DASHES = ("solid", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
FILLS = ("full", "none", "left", "bottom")
FEW_SETTINGS = len(DASHES)


@dataclass(frozen=True)
class Series:
    """One method at one setting in a panel. ``text`` is its legend entry, without what the title says."""

    label: str
    text: str
    look: Look
    cells: xr.Dataset


def series_in(panel: Panel, methods: Methods, results: Methods) -> list[Series]:
    """The panel's part of ``results``, which are the ``methods``' own cells or summaries of them."""
    series = []
    for label, pick in panel.picks.items():
        settings = settings_of(results[label].sel(pick))
        looks = setting_looks(methods[label], [setting for setting, _ in settings])
        for (setting, cells), look in zip(settings, looks, strict=True):
            own = {axis: value for axis, value in setting.items() if axis not in panel.values}
            text = phrase(own) if "algorithm" in panel.values else method_at(label, own)
            series.append(Series(label, text, look, cells))
    return series


def nth_look(index: int) -> Look:
    return {
        "color": PALETTE[index % len(PALETTE)],
        "marker": MARKERS[index % len(MARKERS)],
        "linestyle": DASHES[index // len(PALETTE) % len(DASHES)],
    }


def method_look(cube: xr.Dataset) -> Look:
    """It follows from the method's place among all of its store's, so it is the same in every slice."""
    return nth_look(cube.attrs["algorithms"].index(cube.attrs["algorithm"]))


def setting_looks(cube: xr.Dataset, settings: Sequence[Values]) -> list[Look]:
    """A few settings keep their method's colour and differ in dashes; more take colours of their own."""
    own = method_look(cube)
    if len(settings) == 1:
        return [own]
    if len(settings) <= FEW_SETTINGS and is_function(cube) and len(cube.attrs["algorithms"]) == 1:
        return [nth_look(i) for i in range(len(settings))]
    if len(settings) <= FEW_SETTINGS:
        return [own | {"linestyle": DASHES[i], "fillstyle": FILLS[i]} for i in range(len(settings))]
    fixed = {axis for axis, value in settings[0].items() if all(s.get(axis) == value for s in settings)}
    settings = [{axis: setting[axis] for axis in setting if axis not in fixed} for setting in settings]
    if len(settings) <= len(NAMED) and all(
        isinstance(v, str) for setting in settings for v in setting.values()
    ):
        return [nth_look(i) | {"color": NAMED[i], "linestyle": DASHES[i % 2]} for i in range(len(settings))]
    # A run of settings differs in its last value alone. One that stands alone beside a long run, like
    # the linear kernel beside the values of σ, is what the run is compared with, and is black.
    runs = [(*list(setting.values())[:-1], *setting) for setting in settings]
    distinct_runs = list(dict.fromkeys(runs))
    black = [len(distinct_runs) == 2 and runs.count(run) == 1 for run in runs]
    shades = iter(colormaps["viridis"](np.linspace(0, 0.92, black.count(False))))
    return [
        {"color": "black", "marker": "", "linestyle": DASHES[1], "zorder": 2.5}
        if black[index]
        else {
            "color": to_hex(next(shades)),
            "marker": MARKERS[index % 5],
            "linestyle": DASHES[0 if any(black) else distinct_runs.index(run) % len(DASHES)],
        }
        for index, run in enumerate(runs)
    ]
