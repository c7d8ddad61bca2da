"""First partitions for methods with covariances, as labels in which -1 leaves a point out."""

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, cluster_means, transposed
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import cluster_sizes, record_changes, reseed_empty
from algorithms.core.selection import order_statistic

WIDE_REACH = 13.0  # in medians of d: about 99.99% of a Gaussian in the plane, and 98.5% of one on a line


def round_partitions(X: Floats, all_centers: Floats) -> Labels:
    """(n_starts, n): each start's round clusters without their far points. The centres move in place.

    The starts take turns at what is far: beyond a wide multiple of the cluster's own median d, which suits
    clean clusters of any width, or a narrow one of all clusters' median, which suits many outliers.
    """
    k, p = all_centers.shape[1:]
    n_steps = min(1 + (k + p) // 4, 12)  # where full steps are dear, cheap ones do more of the work
    partitions, columns = np.empty((len(all_centers), len(X)), np.int64), transposed(X)
    for turn, (centers, labels) in enumerate(zip(all_centers, partitions, strict=True)):
        pooled = turn % 2 == 1
        _settle(X, columns, centers, labels, n_steps, 1.5 + 10 / p if pooled else WIDE_REACH, pooled)
    return partitions


@compiled
def _settle(
    X: Floats, columns: Floats, centers: Floats, labels: Labels, n_steps: int, reach: float, pooled: bool
) -> None:
    n, k = len(X), len(centers)
    distances, own, previous = np.empty(n), np.empty(n), np.zeros(n, np.int64)
    for _ in range(n_steps):
        assign_nearest(columns, centers, labels, distances)
        for i in range(1 if pooled else k):
            size = 0
            for j in range(n):
                own[size] = distances[j]
                size += pooled or labels[j] == i
            limit = reach * order_statistic(own[:size], size // 2)
            for j in range(n):
                labels[j] = -1 if (pooled or labels[j] == i) and distances[j] > limit else labels[j]
        reseed_empty(labels, distances, cluster_sizes(labels, k))
        cluster_means(X, labels, centers)
        if record_changes(labels, previous) == 0:
            break


def small_subsets(n: int, n_clusters: int, size: int, count: int, generator: np.random.Generator) -> Labels:
    """(count, n): partitions that give each cluster up to ``size`` random points."""
    partitions = np.full((count, n), -1)
    rows = generator.integers(n, size=(count, size * n_clusters))
    partitions[np.arange(count)[:, None], rows] = np.arange(size * n_clusters) % n_clusters
    return partitions


def thinned(labels: Labels, size: float, count: int, generator: np.random.Generator) -> Labels:
    """(count, n): partitions that keep about ``size`` random points of each cluster, and at most half."""
    chances = np.minimum(size / np.maximum(np.bincount(labels + 1), 1), 0.5)[labels + 1]
    return np.where(generator.random((count, len(labels))) < chances, labels, -1)
