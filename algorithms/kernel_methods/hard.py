"""Kernel k-means: Lloyd's iteration in feature space.

With Sᵢⱼ = Σ K[l, j] over the nᵢ points l of cluster i, the squared distance from point j to that cluster's
centroid is Kⱼⱼ − 2Sᵢⱼ/nᵢ + Σₗ Sᵢₗ/nᵢ². A point that moves changes two rows of S, and nothing else is read.
"""

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.lloyd import lloyd
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.partition import Outcome, best_fit, cluster_sizes, reseed_empty
from algorithms.core.seeding import Init, starts
from algorithms.kernel_methods.gram import Factor, Matrix, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import Preimage, centers_of, nearest_partitions, one_hot
from algorithms.kernels import KernelLike, Linear, as_kernel


@needs_memory(peak_bytes)
@checked
def kernel_kmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    kernel: KernelLike = "gaussian",
    preimage: Preimage = "fixed_point",
    rank: Count | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """Kernel k-means: minimise the sum of squared distances to the nearest centroid in feature space.

    The centres are the centroids' pre-images, or with ``preimage="mean"`` the clusters' plain means.
    ``rank`` approximates the Gram matrix by a factor with that many columns.
    A start ends when at most the share ``tol`` of the points changes cluster.
    """
    points, kernel, generator = as_points(X), as_kernel(kernel), np.random.default_rng(rng)
    seeds = starts(points, n_clusters, init, n_init, generator, fenced=not isinstance(kernel, Linear))
    partitions = nearest_partitions(points, seeds)
    gram = gram_of(points, kernel, rank, generator)
    settings = int(n_clusters), int(max_iter), float(tol)
    objective, labels, n_iter, converged = (
        _on_matrix(gram, partitions, *settings)
        if isinstance(gram, Matrix)
        else _on_factor(gram, partitions, *settings)
    )
    centers = centers_of(points, one_hot(labels, n_clusters), kernel, preimage)
    return Fit(centers, labels, objective=objective, n_iter=n_iter, converged=converged)


def _on_factor(gram: Factor, partitions: Labels, n_clusters: int, max_iter: int, tol: float) -> Outcome:
    """With explicit features this is plain k-means."""
    means = np.empty((len(partitions), n_clusters, gram.features.shape[1]))
    for labels, own in zip(partitions, means, strict=True):
        cluster_means(gram.features, labels, own)
    best = best_fit(lloyd, means, gram.features, max_iter, tol)
    return best.objective + float(gram.residuals.sum()), np.asarray(best.labels), best.n_iter, best.converged


def _on_matrix(gram: Matrix, partitions: Labels, n_clusters: int, max_iter: int, tol: float) -> Outcome:
    members = one_hot(partitions, n_clusters)
    sums = gram.times(members.reshape(-1, members.shape[2])).reshape(members.shape)
    runs = [
        _iterate(gram.values, gram.diagonal, own, labels, max_iter, tol)
        for labels, own in zip(partitions, sums, strict=True)
    ]
    return min(runs, key=lambda run: run[0])


@compiled
def _iterate(K: Floats, diagonal: Floats, sums: Floats, labels: Labels, max_iter: int, tol: float) -> Outcome:
    """Update ``labels`` and their ``sums`` in place."""
    n, n_clusters = len(K), len(sums)
    nearest, distances = np.empty(n, np.int64), np.empty(n)
    sizes = cluster_sizes(labels, n_clusters)
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        _assign(diagonal, sums, labels, sizes, nearest, distances)
        sizes = cluster_sizes(nearest, n_clusters)
        reseed_empty(nearest, distances, sizes)
        converged = _move(K, nearest, labels, sums) <= tol * n
        n_iter += 1
    objective = 0.0
    for j in range(n):
        objective += diagonal[j] - sums[labels[j], j] / sizes[labels[j]]
    return max(objective, 0.0), labels, n_iter, converged


@compiled
def _assign(
    diagonal: Floats, sums: Floats, labels: Labels, sizes: Labels, nearest: Labels, distances: Floats
) -> None:
    """Write each point's nearest centroid and its squared distance."""
    n = len(labels)
    for j in range(n):
        nearest[j], distances[j] = 0, np.inf
    for i in range(len(sums)):
        row, share, norm = sums[i], 1.0 / sizes[i], 0.0
        for j in range(n):
            value = row[j]
            norm += value if labels[j] == i else 0.0
        norm *= share * share
        for j in range(n):
            new, old, label = norm - 2 * share * row[j], distances[j], nearest[j]
            nearest[j], distances[j] = i if new < old else label, min(new, old)
    for j in range(n):
        distances[j] += diagonal[j]


@compiled
def _move(K: Floats, nearest: Labels, labels: Labels, sums: Floats) -> int:
    """Relabel, and count the changes."""
    moved = 0
    for j in range(len(K)):
        old, new = labels[j], nearest[j]
        if old != new:
            for column in range(len(K)):
                sums[old, column] -= K[j, column]
            for column in range(len(K)):
                sums[new, column] += K[j, column]
            labels[j] = new
            moved += 1
    return moved
