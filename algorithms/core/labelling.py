"""Rules that give a point its label. With their first arguments bound, they are a Fit's ``rule``."""

from collections.abc import Callable

import numpy as np

from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Floats, Labels

# From (n, n_features) points to their squared distances from the prototypes, (n_clusters, n). It must pickle.
Measure = Callable[[Floats], Floats]


def nearest_within(centers: Floats, limit: float, points: Floats) -> Labels:
    """Each point's nearest centre, or -1 where the squared distance is above ``limit``."""
    labels, distances = nearest_centers(points, centers)
    labels[distances > limit] = -1
    return labels


def least_within(distances: Floats, limit: float) -> Labels:
    """The row of each column's least distance, or -1 where that is above ``limit``."""
    return np.where(distances.min(axis=0) > limit, -1, distances.argmin(axis=0))


def measured_within(measure: Measure, limit: float, points: Floats) -> Labels:
    return least_within(measure(points), limit)
