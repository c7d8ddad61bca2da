"""Steps that the methods with hard labels have in common."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.fit import Floats, Labels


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
