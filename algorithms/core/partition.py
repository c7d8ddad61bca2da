"""Steps that the methods with hard labels have in common."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels
from algorithms.core.selection import order_statistic

Outcome = tuple[float, Labels, int, bool]  # objective, labels, iterations, converged


@compiled
def cluster_sizes(labels: Labels, n_clusters: int) -> Labels:
    sizes = np.empty(n_clusters, np.int64)
    for i in range(n_clusters):
        size = 0
        for j in range(len(labels)):
            size += labels[j] == i
        sizes[i] = size
    return sizes


@compiled
def reseed_empty(labels: Labels, distances: Floats, sizes: Labels) -> None:
    """Give each empty cluster the worst-fitted point that another can spare. Label -1 is never taken."""
    for i in range(len(sizes)):
        if sizes[i] > 0:
            continue
        worst, largest = -1, -np.inf
        for j in range(len(labels)):
            if labels[j] >= 0 and sizes[labels[j]] > 1 and distances[j] > largest:
                worst, largest = j, distances[j]
        if worst >= 0:
            sizes[labels[worst]] -= 1
            labels[worst], sizes[i] = i, 1


@compiled
def keep_closest(labels: Labels, distances: Floats, n_kept: int) -> None:
    """Set to -1 the labels of all but the ``n_kept`` closest points. Of equals, the first stay."""
    limit = order_statistic(distances, n_kept - 1)
    excess = -n_kept
    for j in range(len(labels)):
        labels[j] = labels[j] if distances[j] <= limit else -1
        excess += distances[j] <= limit
    j = len(labels)
    while excess > 0:
        j -= 1
        if distances[j] == limit:
            labels[j] = -1
            excess -= 1


@compiled
def record_changes(values: NDArray[Any], previous: NDArray[Any]) -> int:
    """Count the labels or weights that differ from ``previous``, and bring that up to date."""
    changed = 0
    for j in range(len(values)):
        changed += values[j] != previous[j]
        previous[j] = values[j]
    return changed
