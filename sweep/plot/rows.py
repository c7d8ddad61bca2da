"""A user's rows, coloured by cluster."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from algorithms.core.fit import Floats, Labels
from sweep.plot.looks import Look, nth_look
from sweep.plot.sheet import add_legends, finish, label_axes, open_sheet

MOST_IN_LEGEND = 12
MARGIN = 0.25  # of the clusters' extent; an outlier beyond it is drawn on the frame


def clustered_rows(
    points: Floats, clusters: Labels, is_outlier: NDArray[np.bool], names: Sequence[str]
) -> Figure:
    """``points`` is (n, 2), and ``names`` labels its two axes."""
    sheet = open_sheet([{}], None, (5.2, 3.6))
    (ax,) = sheet.axes
    inside = points[~is_outlier]
    margin = MARGIN * np.ptp(inside, axis=0)
    shown = np.clip(points, inside.min(axis=0) - margin, inside.max(axis=0) + margin)
    key: dict[str, Look] = {}
    for cluster in np.unique(clusters[~is_outlier]).tolist():
        look: Look = nth_look(cluster) | {"linestyle": "none"}
        ax.plot(
            *shown[(clusters == cluster) & ~is_outlier].T,
            **look,
            markersize=3.5,
            markeredgewidth=0,
            alpha=0.8,
        )
        if cluster < MOST_IN_LEGEND:
            key[f"cluster {cluster}"] = look
    if is_outlier.any():
        key["outlier"] = {"color": "black", "marker": "x", "linestyle": "none"}
        ax.plot(*shown[is_outlier].T, **key["outlier"], markersize=5, markeredgewidth=0.9)
    label_axes(ax, *names)
    add_legends(sheet, [key])
    n_moved = np.count_nonzero((shown != points).any(axis=1))
    return finish(
        sheet, [""], f"Outliers drawn at the edge, though they lie beyond it: {n_moved}." if n_moved else ""
    )
