"""k-means by Lloyd's iteration.

The iterates are Lloyd's own, but most points are not looked at. Each carries its slack, the distance to its
second-nearest centre less that to its nearest, and cannot change cluster until the centres have moved
that far (Hamerly, 2010).
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means, nearest_two, squared_distance
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.lanes import TILE, prefetch, sqrt, store
from algorithms.core.partition import Outcome, best_fit, reseed_empty
from algorithms.core.seeding import Init, starts

BLOCK = 15 * TILE  # points compared at a time: they fit the first-level cache, and rows do not alias in it


@checked
def kmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """k-means: minimise the sum of squared distances to the nearest centre.

    A start ends when at most the share ``tol`` of the points changes cluster.
    """
    points = as_points(X)
    seeds = starts(points, n_clusters, init, n_init, rng, fenced=False)
    return best_fit(lloyd, seeds, points, int(max_iter), float(tol))


@compiled
def lloyd(centers: Floats, X: Floats, max_iter: int, tol: float) -> Outcome:
    n, n_clusters = len(X), len(centers)
    slack, drift = np.zeros(n), np.zeros(n_clusters)
    rows, nearest = np.empty(n, np.int64), np.empty(BLOCK, np.int64)
    sizes, pull = np.zeros(n_clusters, np.int64), np.zeros(centers.shape)
    labels = np.zeros(n, np.int64)
    sizes[0] = n
    n_iter, afresh = 0, False
    while True:
        n_due, moved = _spend_slack(slack, labels, drift, rows), 0
        for begin in range(0, n_due, BLOCK):
            block = rows[begin : min(begin + BLOCK, n_due)]
            _find_nearest(X, block, centers, nearest, slack)
            moved += _move(X, block, nearest, centers, labels, sizes, pull, n_iter > 0)
        reseeded = _reseed(X, centers, labels, sizes, slack)
        settled = n_iter > 0 and moved <= tol * n and not reseeded
        if (settled and afresh) or n_iter == max_iter:
            break
        # Running means keep the rounding error of an outlier that has passed through, so the last are exact.
        afresh = settled or reseeded or n_iter == 0 or n_iter == max_iter - 1
        _update_centers(X, labels, sizes, pull, afresh, centers, drift)
        n_iter += 1
    objective = 0.0
    for j in range(n):
        objective += squared_distance(X, j, centers, labels[j])
    return objective, labels, n_iter, settled


@compiled
def _spend_slack(slack: Floats, labels: Labels, drift: Floats, rows: Labels) -> int:
    """Lower each point's slack, list in ``rows`` the points that have none left, and count them."""
    count = np.uint64(0)
    for j in range(len(slack)):
        left = slack[j] - drift[np.uint64(labels[j])]
        slack[j] = left
        rows[count] = j
        count += np.uint64(left <= 0)
    return int(np.int64(count))


@compiled
def _find_nearest(X: Floats, rows: Labels, centers: Floats, nearest: Labels, slack: Floats) -> None:
    """Write the nearest centre of ``X[rows[r]]`` to ``nearest[r]``, and renew that point's slack."""
    size = len(rows)
    columns, gaps = np.empty((X.shape[1], BLOCK)), np.empty(BLOCK)
    for r in range(-(-size // TILE) * TILE):  # the last point fills its tile
        j, ahead = np.uint64(rows[min(r, size - 1)]), rows[min(r + TILE, size - 1)]
        prefetch(X, (ahead, 0))
        prefetch(X, (ahead, X.shape[1] // 2))
        prefetch(X, (ahead, X.shape[1] - 1))
        for f in range(X.shape[1]):
            columns[f, r] = X[j, f]
    for r in range(0, size, TILE):
        labels, least, second = nearest_two(columns, r, centers)
        store(nearest, (r,), labels)
        store(gaps, (r,), sqrt(second) - sqrt(least))
    for r in range(size):
        slack[np.uint64(rows[r])] = gaps[r]


@compiled
def _move(
    X: Floats,
    rows: Labels,
    nearest: Labels,
    centers: Floats,
    labels: Labels,
    sizes: Labels,
    pull: Floats,
    pulling: bool,
) -> int:
    """Relabel, and count the changes. ``pull`` gathers each cluster's Σ(x − centre), which was 0."""
    moved = 0
    for r in range(len(rows)):
        j = rows[r]
        old, new = labels[j], nearest[r]
        if old == new:
            continue
        moved += 1
        labels[j] = new
        sizes[old] -= 1
        sizes[new] += 1
        if pulling:
            for f in range(X.shape[1]):
                pull[old, f] -= X[j, f] - centers[old, f]
                pull[new, f] += X[j, f] - centers[new, f]
    return moved


@compiled
def _reseed(X: Floats, centers: Floats, labels: Labels, sizes: Labels, slack: Floats) -> bool:
    """Fill the empty clusters, and say whether there were any."""
    for size in sizes:
        if size == 0:
            distances = np.empty(len(X))
            for j in range(len(X)):
                distances[j], slack[j] = squared_distance(X, j, centers, labels[j]), 0.0
            reseed_empty(labels, distances, sizes)
            return True
    return False


@compiled
def _update_centers(
    X: Floats, labels: Labels, sizes: Labels, pull: Floats, afresh: bool, centers: Floats, drift: Floats
) -> None:
    """Move the centres to their means. ``drift`` gets the most slack that this costs a point of each."""
    n_clusters, n_features = centers.shape
    means = np.empty(centers.shape)
    if afresh:
        cluster_means(X, labels, means)
    largest = second = 0.0
    for i in range(n_clusters):
        step = 0.0
        for f in range(n_features):
            mean = means[i, f] if afresh else centers[i, f] + pull[i, f] / sizes[i]
            step += (mean - centers[i, f]) ** 2
            centers[i, f], pull[i, f] = mean, 0.0
        drift[i] = math.sqrt(step)
        largest, second = max(largest, drift[i]), max(second, min(largest, drift[i]))
    for i in range(n_clusters):
        drift[i] += second if drift[i] == largest else largest
