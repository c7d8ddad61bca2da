"""Clustering by the minimum covariance determinant (Hardin and Rocke, 2004).

Points go to the cluster at the least Mahalanobis distance, and each cluster is refitted on its closest
hᵢ = ⌊(nᵢ + p + 1)/2⌋ points. The objective is the hᵢ-weighted mean of log det Σᵢ. With one cluster that is
the MCD, which each step lowers. With several, the hᵢ change as points move, and it can rise.
"""

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.trimmed import settle
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.partition import (
    Outcome,
    best_fit,
    cluster_sizes,
    keep_closest,
    record_changes,
    reseed_empty,
)
from algorithms.core.products import add_products, combine
from algorithms.core.scatter import cholesky
from algorithms.core.seeding import Init, starts
from algorithms.core.selection import order_statistic
from algorithms.shapes.ellipsoids import ellipsoid
from algorithms.shapes.fitting import count_subsets, subset_starts

BLOCK = 208
# Of a feature's variance within clusters. Without it, tied or collinear points have determinant 0.
LEAST_VARIANCE = 1e-2
LONGEST_CYCLE = 12


@needs_memory(lambda n, d, k, _: 8.0 * (3 * n * d + 5 * k * d * d))
@checked
def mcd_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 100,
    tol: NonNegative = 1e-3,
    rng: Rng = None,
) -> Fit:
    """MCD clustering: ellipsoidal clusters, each fitted to the half of its points that lies closest.

    Every point gets a label. A start ends when at most the share ``tol`` of the points enters or leaves
    the fitted halves, or when a few points go round in a cycle.
    """
    points = as_points(X)
    shape = ellipsoid(points.shape[1])
    # From centres alone, long clusters side by side are cut across. One cluster has no such trouble.
    count = count_subsets(shape, init, n_init) if n_clusters > 1 else 0
    rng = np.random.default_rng(rng) if count else rng
    centers, columns = starts(points, n_clusters, init, n_init, rng), transposed(points)
    variances = settle(centers.copy(), points, columns)  # a copy: round clusters would spoil the starts
    floors = LEAST_VARIANCE * np.where(variances > 0, variances, variances.max())
    subsets = list(subset_starts(shape, points, n_clusters, count, rng, fenced=True)) if count else []

    def descend(start: Floats) -> Outcome:
        factors = np.eye(len(columns))[None].repeat(n_clusters, axis=0)
        if subsets:  # the first starts take their ellipsoids from these
            for rows, center, factor in zip(subsets.pop(), start, factors, strict=True):
                _fit_ellipsoid(columns, rows, floors, center, factor)
        return _alternate(start, factors, columns, floors, int(max_iter), float(tol))

    return best_fit(descend, centers)


@compiled
def _alternate(
    centers: Floats, factors: Floats, columns: Floats, floors: Floats, max_iter: int, tol: float
) -> Outcome:
    """Move ``centers`` and ``factors``, the Cholesky factors of the covariances, in place."""
    (n_clusters, n_features), n = centers.shape, columns.shape[1]
    labels, distances = np.empty(n, np.int64), np.empty(n)
    support, previous = np.empty(n, np.int64), np.full(n, -1)
    n_iter, earlier = 0, np.inf
    while True:
        _assign(columns, centers, factors, labels, distances)
        halves = _half_sizes(labels, distances, n_clusters, n_features)
        support[:] = -1
        total, n_fitted = 0.0, 0
        for i in range(n_clusters):
            rows = _closest_half(labels, distances, i, halves[i])
            total += len(rows) * _fit_ellipsoid(columns, rows, floors, centers[i], factors[i])
            n_fitted += len(rows)
            for j in rows:
                support[j] = i
        n_iter += 1
        settled = record_changes(support, previous) <= tol * n or total == earlier
        if settled or n_iter == max_iter:
            return total / n_fitted, labels, n_iter, settled
        if n_iter % LONGEST_CYCLE == 0:
            earlier = total


@compiled
def _half_sizes(labels: Labels, distances: Floats, n_clusters: int, n_features: int) -> Labels:
    """Each cluster's hᵢ, after reseeding the empty ones.

    Outliers count towards the nᵢ in proportion. Otherwise a group of them would all count for one cluster,
    outnumber it, and enter its closest half.
    """
    n = len(labels)
    # A Gaussian's d passes this multiple of its median about once in a thousand times.
    cutoff = (1 + 24 / n_features) * order_statistic(distances, max(n // 2, n_clusters - 1))
    inliers = np.empty(n, np.int64)
    for j in range(n):
        inliers[j] = labels[j] if distances[j] <= cutoff else -1
    sizes = cluster_sizes(inliers, n_clusters)
    reseed_empty(inliers, distances, sizes)
    n_inliers = 0
    for j in range(n):
        labels[j] = inliers[j] if inliers[j] >= 0 else labels[j]
        n_inliers += inliers[j] >= 0
    for i in range(n_clusters):
        sizes[i] = (sizes[i] * n // n_inliers + n_features + 1) // 2
    return sizes


@compiled
def _closest_half(labels: Labels, distances: Floats, cluster: int, half: int) -> Labels:
    rows, own = np.empty(len(labels) + 1, np.int64), np.empty(len(labels))
    size = 0
    for j in range(len(labels)):
        rows[size] = j
        size += labels[j] == cluster
    for r in range(size):
        own[r] = distances[rows[r]]
    keep_closest(rows[:size], own[:size], min(size, half))
    kept = 0
    for r in range(size):
        row = rows[r]
        rows[kept] = row
        kept += row >= 0
    return rows[:kept]


@compiled
def _fit_ellipsoid(columns: Floats, rows: Labels, floors: Floats, center: Floats, factor: Floats) -> float:
    """Write the mean of ``rows`` and the Cholesky factor of their covariance, and return its log det."""
    n_features, size = len(columns), len(rows)
    centred = np.empty((n_features, size))
    for f in range(n_features):
        origin, offset = columns[f, rows[0]], 0.0
        for r in range(size):
            centred[f, r] = columns[f, np.uint64(rows[r])] - origin
            offset += centred[f, r]
        center[f] = origin + offset / size
        for r in range(size):
            centred[f, r] -= offset / size
    least = np.empty(n_features)
    factor[:] = 0.0
    for f in range(n_features):
        add_products(centred, centred[f], factor[f, : f + 1])
        for g in range(f + 1):
            factor[f, g] /= size
        least[f] = max(floors[f], 1e-12 * factor[f, f])
    return cholesky(factor, least)


@compiled
def _assign(columns: Floats, centers: Floats, factors: Floats, labels: Labels, distances: Floats) -> None:
    """Write each point's nearest cluster by Mahalanobis distance, and that distance squared."""
    n_features = len(columns)
    whitened, row, trial = np.zeros((n_features, BLOCK)), np.empty(BLOCK), np.empty(BLOCK)
    for j in range(len(labels)):
        distances[j] = np.inf
    for begin in range(0, len(labels), BLOCK):
        found, least = labels[begin : begin + BLOCK], distances[begin : begin + BLOCK]
        for i in range(len(centers)):
            trial[:] = 0.0
            for f in range(n_features):  # forward substitution, on a block of points at once
                combine(factors[i, f, :f], whitened, row)
                source, mean, inverse = columns[f, begin:], centers[i, f], 1 / factors[i, f, f]
                for r in range(len(found)):
                    value = (source[r] - mean - row[r]) * inverse
                    whitened[f, r] = value
                    trial[r] += value * value
            for r in range(len(found)):
                found[r] = i if trial[r] < least[r] else found[r]
                least[r] = min(least[r], trial[r])
