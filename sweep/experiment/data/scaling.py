"""Columns in comparable units."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from algorithms.core.fit import Floats
from sweep.experiment.data.dataset import Dataset

Scale = Literal["none", "minmax", "standard", "robust"]

FENCE = 5  # in upper quartiles of the distances from the median: 5.75 deviations of a Gaussian


@dataclass(frozen=True, eq=False)
class Scaling:
    """The map x → (x − origin) / unit, with one origin and one unit for each column."""

    origin: Floats
    unit: Floats

    def apply(self, points: Floats) -> Floats:
        return (points - self.origin) / self.unit

    def undo(self, points: Floats) -> Floats:
        return points * self.unit + self.origin


def fit_scaling(X: Floats, scale: Scale) -> Scaling:
    """The scaling of the rows ``X``, (n, n_features). Under all but "none", a constant column becomes 0."""
    if scale == "none":
        return Scaling(np.zeros(X.shape[1]), np.ones(X.shape[1]))
    low, high = X.min(axis=0), X.max(axis=0)
    if scale == "minmax":
        origin, unit = low, high - low
    elif scale == "standard":
        origin, unit = X.mean(axis=0), X.std(axis=0)
    else:
        origin, unit = np.median(X, axis=0), np.array([robust_spread(column) for column in X.T])
    constant = low == high  # its mean can be off by rounding, which leaves a deviation above 0
    return Scaling(np.where(constant, low, origin), np.where(constant, 1.0, unit))


def robust_spread(values: Floats) -> float:
    """The standard deviation without the wild values, which may be up to a quarter of all.

    The median absolute deviation would not do: it is 0 for a column of mostly ties, and where one cluster
    holds most rows it measures that cluster alone.
    """
    distances = np.abs(values - np.median(values))
    if not distances.any():
        return 0.0
    fence = FENCE * np.quantile(distances[distances > 0], 0.75, method="lower")
    return float(values[distances <= fence].std())


def scaled(data: Dataset, scaling: Scaling) -> Dataset:
    """Features and truth in the new units. A response keeps its own."""

    def moved(points: Floats | None) -> Floats | None:
        return None if points is None else scaling.apply(points)

    coef = data.coef
    if coef is not None:
        coef = np.array([coef[0] + (coef[1:] * scaling.origin).sum(), *(coef[1:] * scaling.unit)])
    X = scaling.apply(data.X)
    return replace(data, X=X, centers=moved(data.centers), outlines=moved(data.outlines), coef=coef)
