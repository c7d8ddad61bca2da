"""A thinned copy of a sample, and a fit's labels on it, which a cube keeps for the sample figure."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.core.fit import Labels
from sweep.engine.grid.outputs import Variable
from sweep.experiment.data.sample import Sample
from sweep.experiment.measures.comparison import Comparison

PREVIEW_POINTS = 600
PADDING = -2

SAMPLE_PREVIEW = {
    "sample": Variable("contaminated sample, repeat 0", "<f4", ("point", "feature")),
    "sample_label": Variable("true cluster (-1 outlier, -2 padding)", "<i4", ("point",), fill=PADDING),
}
FIT_PREVIEW = {
    "fitted_label": Variable("fitted cluster (-1 noise, -2 padding)", "<i2", ("point",), fill=PADDING),
}


def preview_sample(sample: Sample, n_points: int = PREVIEW_POINTS) -> dict[str, NDArray[Any]]:
    """The variables of `SAMPLE_PREVIEW`, for at most ``n_points`` evenly spaced rows."""
    labels = np.full(len(sample.X), -1)
    labels[: len(sample.clean.X)] = 0 if sample.clean.labels is None else sample.clean.labels
    kept = _thinned(sample, n_points)
    points = sample.X[kept] if sample.y is None else np.column_stack([sample.X[kept], sample.y[kept]])
    return {"sample": points, "sample_label": labels[kept]}


def preview_fit(comparison: Comparison, n_points: int = PREVIEW_POINTS) -> dict[str, NDArray[Any]]:
    """The variables of `FIT_PREVIEW`: a clustering's labels on the rows that `preview_sample` keeps.

    A matched cluster has the number of its row in ``centers``, and the surplus ones follow.
    """
    matches, n_found = comparison.matches, len(comparison.fit.centers)
    numbers = np.full(n_found, -1)
    numbers[matches[::-1]] = np.arange(len(matches))[::-1]  # a shared cluster takes the first of its rows
    is_surplus = numbers < 0
    numbers[is_surplus] = len(matches) + np.arange(is_surplus.sum())
    labels = comparison.labels[_thinned(comparison.sample, n_points)]
    largest = np.iinfo(FIT_PREVIEW["fitted_label"].dtype).max
    return {"fitted_label": np.where(labels < 0, -1, numbers[labels].clip(max=largest))}


def _thinned(sample: Sample, n_points: int) -> Labels:
    n_rows = len(sample.X)
    return np.linspace(0, n_rows - 1, min(n_rows, n_points)).round().astype(np.int64)
