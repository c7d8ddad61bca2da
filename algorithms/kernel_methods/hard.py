"""Kernel k-means: Lloyd's iteration in feature space.

With Sᵢⱼ = Σ K[l, j] over the nᵢ points l of cluster i, the squared distance from point j to that cluster's
centroid is Kⱼⱼ − 2Sᵢⱼ/nᵢ + Σₗ Sᵢₗ/nᵢ². A point that moves changes two rows of S, and nothing else is read.
"""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.lloyd import kmeans
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means, nearest_centers
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.pairwise import is_wide
from algorithms.core.partition import reseed_empty
from algorithms.core.search import relocate
from algorithms.core.seeding import Init, is_robust, starts
from algorithms.core.sharing import sharing_within_call
from algorithms.core.threads import in_parallel
from algorithms.kernel_methods.gram import Centroids, Expansion, Factor, Matrix, gram_of, peak_bytes
from algorithms.kernel_methods.input_space import (
    Preimage,
    centers_of,
    nearest_partition,
    nearest_partitions,
    one_hot,
)
from algorithms.kernel_methods.widths import fit_at_best_width
from algorithms.kernels import Gaussian, Kernel, KernelLike, Linear, as_kernel

FEW_CLUSTERS = 4  # up to here the starts leave no group without a centre, so moving one gains nothing
NO_AFFINITY = 1e-3


@dataclass
class _Descent:
    """Where one start ended."""

    labels: Labels
    objective: float
    n_iter: int
    converged: bool
    centroids: Callable[[], Centroids]  # those that gave the labels
    locate: Callable[[Labels], Floats]

    @cached_property
    def centers(self) -> Floats:
        return self.locate(self.labels)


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

    Parameters
    ----------
    X : array of shape (n_points, n_features)
    n_clusters : int
    kernel : str, Kernel or function
        "gaussian", "linear", "polynomial", a kernel from `algorithms.kernels`, or your own ``kernel(X, Y)``.
    preimage : "fixed_point" or "mean"
        A centre is the point whose image is nearest to the centroid, or else the weighted mean of the points.
    rank : int or None
        Approximate the Gram matrix by a factor with this many columns, for a sample too large to hold it.
    init, n_init, max_iter, rng
        As in `kmeans`.
    tol : float
        A start ends when at most this share of the points changes cluster.

    Returns
    -------
    Fit
        ``predict`` gives a new point the centroid that is nearest to its image.

    Examples
    --------
    >>> fit = kernel_kmeans([[0, 0], [0, 1], [1, 0], [9, 9], [9, 8], [8, 9]], 2, init=[[0, 0], [9, 9]])
    >>> fit.predict([[1, 1], [8, 8]])
    array([0, 1])
    """
    points, generator = as_points(X), np.random.default_rng(rng)
    if isinstance(as_kernel(kernel), Linear):
        return kmeans(points, n_clusters, init=init, n_init=n_init, max_iter=max_iter, tol=tol, rng=generator)

    def fit_with(kernel: Kernel, further_starts: list[Labels]) -> Fit:
        gram = gram_of(points, kernel, rank, generator)

        def locate(labels: Labels) -> Floats:
            return centers_of(points, one_hot(labels, n_clusters), kernel, preimage)

        def best_of(partitions: Labels) -> _Descent:
            settings = int(n_clusters), int(max_iter), float(tol), locate
            if isinstance(gram, Matrix):
                descents = _on_matrix(points, kernel, gram, partitions, *settings)
            else:
                descents = [_on_factor(gram, labels, *settings) for labels in partitions]
            return min(descents, key=lambda descent: descent.objective)

        def descend(centers: Floats) -> _Descent:
            return best_of(nearest_partition(points, centers)[None])

        best = best_of(np.vstack([partitions, *further_starts]))
        if is_robust(init) and n_init > 1:
            if n_clusters > FEW_CLUSTERS:
                best = relocate(descend, points, best, init, n_init, generator)
            if isinstance(kernel, Gaussian):
                moved = _strays_moved(points, kernel, best, n_init // 2)
                if len(moved):
                    best = min(best, best_of(moved), key=lambda descent: descent.objective)
        rule = best.centroids().nearest
        return Fit(best.centers, best.labels, None, best.objective, best.n_iter, best.converged, rule=rule)

    with sharing_within_call(points) if is_wide(points) else nullcontext():  # one product serves all steps
        partitions = nearest_partitions(points, starts(points, n_clusters, init, n_init, generator))
        return fit_at_best_width(fit_with, points, n_clusters, kernel, init, n_init)


def _strays_moved(X: Floats, kernel: Gaussian, best: _Descent, count: int) -> Labels:
    """Partitions that put all the points beyond every centre's reach into one cluster, the smallest first.

    In feature space no cluster is near them, and a tight group of them holds on to whichever it starts in.
    """
    is_stray = nearest_centers(X, best.centers)[1] > kernel.squared_distance_at(NO_AFFINITY)
    sizes = np.bincount(best.labels[~is_stray], minlength=len(best.centers))
    hosts = sizes.argsort(kind="stable")[:count] if is_stray.any() and sizes.all() else sizes[:0]
    return np.where(is_stray, hosts[:, None], best.labels)


def _on_factor(
    gram: Factor,
    start: Labels,
    n_clusters: int,
    max_iter: int,
    tol: float,
    locate: Callable[[Labels], Floats],
) -> _Descent:
    """With explicit features this is plain k-means."""
    means = np.empty((n_clusters, gram.features.shape[1]))
    cluster_means(gram.features, start, means)
    fit = kmeans(gram.features, n_clusters, init=means, max_iter=max_iter, tol=tol)
    centroids = partial(Centroids, gram.expansion(fit.centers), np.vecdot(fit.centers, fit.centers))
    objective = fit.objective + float(gram.residuals.sum())
    return _Descent(np.asarray(fit.labels), objective, fit.n_iter, fit.converged, centroids, locate)


def _on_matrix(
    X: Floats,
    kernel: Kernel,
    gram: Matrix,
    partitions: Labels,
    n_clusters: int,
    max_iter: int,
    tol: float,
    locate: Callable[[Labels], Floats],
) -> list[_Descent]:
    K, diagonal = gram.values, gram.diagonal
    sums, norms = np.zeros((len(partitions), n_clusters, len(K))), np.empty((len(partitions), n_clusters))
    before = np.empty_like(partitions)

    def centroids(start: int) -> Centroids:
        shares = one_hot(before[start], n_clusters) / np.bincount(before[start])[:, None]
        return Centroids(Expansion(kernel, X.copy(), shares), norms[start])

    def descend(start: int) -> _Descent:
        labels = partitions[start]
        outcome = _iterate(K, diagonal, sums[start], labels, before[start], norms[start], max_iter, tol)
        return _Descent(labels, *outcome, partial(centroids, start), locate)

    _add_rows(K, partitions, sums)
    return in_parallel(descend, range(len(partitions)), len(partitions) * K.size)


@compiled
def _add_rows(K: Floats, partitions: Labels, sums: Floats) -> None:
    """S for every start, in one pass over K."""
    for j in range(len(K)):
        for start in range(len(partitions)):
            i = partitions[start, j]
            for column in range(K.shape[1]):
                sums[start, i, column] += K[j, column]


@compiled
def _iterate(
    K: Floats,
    diagonal: Floats,
    sums: Floats,
    labels: Labels,
    before: Labels,
    norms: Floats,
    max_iter: int,
    tol: float,
) -> tuple[float, int, bool]:
    """Update ``labels`` and their ``sums`` S in place.

    ``before`` gets the partition whose centroids gave the last labels, and ``norms`` their ‖C‖².
    """
    n_clusters, n = sums.shape
    distances, sizes = np.empty(n), np.empty(n_clusters, np.int64)
    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        for j in range(n):
            before[j], distances[j] = labels[j], np.inf
        for i in range(n_clusters):  # each point's least ‖Cᵢ‖² − 2Sᵢⱼ/nᵢ
            size, within = 0, 0.0
            for j in range(n):
                size, value = size + (before[j] == i), sums[i, j]
                within += value if before[j] == i else 0.0
            norm, share = within / size**2, 2.0 / size
            sizes[i], norms[i] = size, norm
            for j in range(n):
                new, old, label = norm - share * sums[i, j], distances[j], labels[j]
                labels[j], distances[j] = i if new < old else label, new if new < old else old
        for j in range(n):
            distances[j] += diagonal[j]
            if labels[j] != before[j]:
                sizes[before[j]] -= 1
                sizes[labels[j]] += 1
        reseed_empty(labels, distances, sizes)
        moved = 0
        for j in range(n):  # a point that moves takes its row of K from one row of S to another
            left, joined = before[j], labels[j]
            if left != joined:
                moved += 1
                for column in range(n):
                    sums[left, column] -= K[j, column]
                for column in range(n):
                    sums[joined, column] += K[j, column]
        n_iter, converged = n_iter + 1, moved <= tol * n
    objective = 0.0
    for j in range(n):
        objective += diagonal[j] - sums[labels[j], j] / sizes[labels[j]]
    return max(objective, 0.0), n_iter, converged
