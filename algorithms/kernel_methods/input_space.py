"""The way into feature space and back: from starting centres to partitions, and from weights to centres."""

from typing import Literal

import numpy as np

from algorithms.core.distances import nearest_centers
from algorithms.core.fit import Floats, Labels
from algorithms.core.partition import reseed_empty
from algorithms.core.seeding import require_distinct
from algorithms.core.sharing import shared
from algorithms.core.threads import matmul
from algorithms.kernels import Kernel, KernelLike, as_kernel

Preimage = Literal["fixed_point", "mean"]


def kernel_for(X: Floats, n_clusters: int, kernel: KernelLike, *, narrow: bool = False) -> Kernel:
    """The kernel that a method works with: any parameter that is "auto" comes from X."""
    if n_clusters > len(X):
        require_distinct(X, n_clusters)
    return as_kernel(kernel).scaled_to(X, int(n_clusters), narrow=narrow)


def nearest_partition(X: Floats, centers: Floats) -> Labels:
    """Each point's nearest centre, with no cluster left empty."""
    labels, distances = nearest_centers(X, centers)
    if not (sizes := np.bincount(labels, minlength=len(centers))).all():
        reseed_empty(labels, distances, sizes)
    return labels


def nearest_partitions(X: Floats, seeds: Floats) -> Labels:
    """(n_starts, n), the caller's to overwrite."""

    def assign() -> Labels:
        return np.array([nearest_partition(X, centers) for centers in seeds])

    return shared(X, ("partitions", seeds.shape, seeds.tobytes()), assign).copy()


def distinct_rows(X: Floats) -> tuple[Floats, Labels, Labels]:
    """The distinct rows in order, each row's place among them, and their counts."""
    order = X[:, 0].argsort()
    if np.diff(X[order, 0]).all():  # the usual case, and much quicker to sort
        return X[order], order.argsort(), np.ones(len(X), np.int64)
    return np.unique(X, axis=0, return_inverse=True, return_counts=True)


def one_hot(labels: Labels, n_clusters: int) -> Floats:
    """(..., n_clusters, n) from (..., n)."""
    return np.equal(labels[..., None, :], np.arange(n_clusters)[:, None]).astype(np.float64)


def weighted_means(X: Floats, weights: Floats) -> Floats:
    return matmul(weights / weights.sum(axis=1, keepdims=True), X)


def centers_of(X: Floats, weights: Floats, kernel: Kernel, preimage: Preimage) -> Floats:
    """A point for each centroid. ``weights``, (n_clusters, n), have no row of zeros and need not sum to 1."""
    means = weighted_means(X, weights)
    return means if preimage == "mean" else kernel.preimages(X, weights, means)
