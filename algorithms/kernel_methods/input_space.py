"""The way into feature space and back: from starting centres to partitions, and from weights to centres."""

from typing import Literal

import numpy as np

from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, transposed, weighted_means
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import cluster_sizes, reseed_empty
from algorithms.kernels import Kernel

Preimage = Literal["fixed_point", "mean"]


@compiled
def nearest_partitions(X: Floats, centers: Floats) -> Labels:
    """(n_starts, n): each point's nearest centre in each start, with no cluster left empty."""
    columns, distances = transposed(X), np.empty(len(X))
    labels = np.empty((len(centers), len(X)), np.int64)
    for start in range(len(centers)):
        assign_nearest(columns, centers[start], labels[start], distances)
        reseed_empty(labels[start], distances, cluster_sizes(labels[start], centers.shape[1]))
    return labels


def one_hot(labels: Labels, n_clusters: int) -> Floats:
    """(..., n_clusters, n) from (..., n)."""
    return np.equal(labels[..., None, :], np.arange(n_clusters)[:, None]).astype(np.float64)


def centers_of(X: Floats, weights: Floats, kernel: Kernel, preimage: Preimage) -> Floats:
    """A point for each centroid. ``weights``, (n_clusters, n), have no row of zeros and need not sum to 1."""
    means = np.empty((len(weights), X.shape[1]))
    weighted_means(transposed(X), weights, means)
    return means if preimage == "mean" else kernel.preimages(X, weights, means)
