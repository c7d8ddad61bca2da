"""The noise cluster's distance δ."""

from typing import Annotated, Literal

import numpy as np

from algorithms.core.checks import number
from algorithms.core.fit import Floats
from algorithms.core.memberships import TINY
from algorithms.core.radius import cluster_radius

Delta = (
    Annotated[float, number("from 1e-150 to 1e150", lambda v: 1e-150 <= v <= 1e150)] | Literal["auto", "mean"]
)

DELTA_IN_RADII = 1.5  # about 2.5 standard deviations of a round Gaussian cluster in the plane
DELTA_ON_A_LINE = 2.1  # which leaves out about the same share of a Gaussian cluster, 5%


def auto_delta(X: Floats, n_clusters: int) -> float:
    return (DELTA_IN_RADII if X.shape[1] > 1 else DELTA_ON_A_LINE) * cluster_radius(X, n_clusters)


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
