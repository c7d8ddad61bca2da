"""The noise cluster's distance δ, and the robust scale of the data that it comes from by default."""

import math
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np

from algorithms.core.checks import number
from algorithms.core.distances import squared_distances
from algorithms.core.fit import Floats, Labels
from algorithms.core.memberships import TINY
from algorithms.core.sharing import shared

Delta = (
    Annotated[float, number("from 1e-150 to 1e150", lambda v: 1e-150 <= v <= 1e150)] | Literal["auto", "mean"]
)

DELTA_IN_RADII = 1.5  # about 2.5 standard deviations of a round Gaussian cluster in the plane


def probes(n_points: int, n_clusters: int) -> Labels:
    """The rows that stand for the data when its scale is measured: all, or a fixed random sample."""
    return _sample(n_points, min(n_points, max(256, 16 * n_clusters)))


@lru_cache(maxsize=64)
def _sample(n_points: int, size: int) -> Labels:
    return np.sort(np.random.default_rng(0).choice(n_points, size, replace=False))


def neighbourhoods(distances: Floats, n_clusters: int) -> Floats:
    """For each row of squared distances to the probes, the one that takes in half a cluster's share."""
    rank = min(max(distances.shape[1] // (2 * n_clusters), 1), distances.shape[1] - 1)
    return np.partition(distances, rank, axis=1)[:, rank]


def radius_among(distances: Floats, n_clusters: int) -> float:
    """The cluster radius, from the squared distances among the probes: their median neighbourhood.

    It depends on no start, and stays bounded while under half of the points are outliers.
    """
    reach = neighbourhoods(distances, n_clusters)
    middle = (len(reach) - 1) // 2
    if not np.partition(reach, middle)[middle] > 0:  # mostly duplicates: measure to the nearest other value
        reach = distances.min(axis=1, where=distances > 0, initial=np.inf) / 16
    median = np.partition(reach, middle)[middle]
    return math.sqrt(median) if median < np.inf else 1.0


def cluster_radius(X: Floats, n_clusters: int) -> float:
    """The typical distance between two points of one cluster."""

    def measure() -> float:
        sample = X[probes(len(X), n_clusters)]
        return radius_among(squared_distances(sample, sample), n_clusters)

    return shared(X, ("cluster radius", n_clusters), measure)


def auto_delta(X: Floats, n_clusters: int) -> float:
    return DELTA_IN_RADII * cluster_radius(X, n_clusters)


def squared_delta(distances: Floats, delta: float | str | None) -> float:
    """δ², or 0 for no noise cluster. "auto" must have been turned into a distance.

    "mean" is Davé's rule: δ² is the mean of the squared distances between points and prototypes.
    """
    return float(distances.mean()) + TINY if isinstance(delta, str) else float(delta or 0) ** 2


def with_noise(distances: Floats, delta: float | str | None) -> Floats:
    """Squared distances (n_clusters, n) and, unless ``delta`` is None, a last row of δ²."""
    if delta is None:
        return distances
    extended = np.empty((len(distances) + 1, distances.shape[1]))
    extended[:-1], extended[-1] = distances, squared_delta(distances, delta)
    return extended
