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
from algorithms.core.distances import (
    cluster_means,
    distance_work,
    fill_block,
    nearest_two,
    new_block,
    squared_distance,
)
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.lanes import TILE, sqrt, store
from algorithms.core.partition import Outcome, reseed_empty
from algorithms.core.search import relocate, starts_agree
from algorithms.core.seeding import Init, starts
from algorithms.core.threads import PIECE_OF_WORK, in_parallel, over_rows

# The last steps move a few points and hardly lower the objective, so only the best start takes them.
RANKING_TOL = 1e-3
FEWEST_PASSES = 3  # over the points, in one descent

_N_ITER, _AFRESH, _SETTLED = range(3)  # the entries of ``progress``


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

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How starts are drawn, or the centres of a single start. The default starts from k-means++, and then
        tries to improve the best fit by moving one centre at a time.
    n_init : int
        The number of starts. The lowest objective wins.
    max_iter : int
        The most steps from one start.
    tol : float
        The fit ends when at most this share of the points changes cluster.
    rng : Generator, int or None

    Returns
    -------
    Fit

    Examples
    --------
    >>> kmeans([[0.0], [1.0], [9.0], [10.0]], 2, rng=0).objective
    1.0
    """
    points = as_points(X)
    n, n_features = points.shape
    work = distance_work(n, n_clusters, n_features)
    iterate = _lloyd if work < 2 * PIECE_OF_WORK else _lloyd_in_blocks
    ranks = isinstance(init, str) and n_init > 1 and tol < RANKING_TOL and n * RANKING_TOL >= 1

    def descend(centers: Floats, rough: bool = ranks, n_done: int = 0) -> Fit:
        limits = int(max_iter) - n_done, RANKING_TOL if rough else float(tol)
        objective, labels, n_iter, converged = iterate(centers, points, *limits, not rough)
        return Fit(centers, labels, objective=objective, n_iter=n_done + n_iter, converged=converged)

    generator = np.random.default_rng(rng)
    seeds = starts(points, n_clusters, init, n_init, generator, bounded=False)
    fits = in_parallel(descend, list(seeds), FEWEST_PASSES * len(seeds) * work)
    best = min(fits, key=lambda fit: fit.objective)
    if not starts_agree(fits):
        best = relocate(descend, points, best, init, n_init, generator, bounded=False)
    return descend(best.centers, False, best.n_iter) if ranks else best


@compiled
def _lloyd(centers: Floats, X: Floats, max_iter: int, tol: float, exact: bool) -> Outcome:
    """Move the centres in place. Unless ``exact``, they may keep the rounding errors of running means."""
    labels, slack, drift, sizes, pull, progress = _initial_state(len(X), centers)
    while True:
        moved, _ = _reassign(X, centers, drift, labels, slack, sizes, pull)
        if _recenter(X, centers, drift, labels, slack, sizes, pull, progress, moved, max_iter, tol, exact):
            return _objective(X, centers, labels), labels, progress[_N_ITER], progress[_SETTLED] > 0


def _lloyd_in_blocks(centers: Floats, X: Floats, max_iter: int, tol: float, exact: bool) -> Outcome:
    """`_lloyd`, with the points shared among threads."""
    n = n_due = len(X)
    labels, slack, drift, sizes, pull, progress = _initial_state(n, centers)

    def reassign(begin: int, end: int) -> tuple[int, int, Labels, Floats]:
        rows, growth, own_pull = slice(begin, end), np.zeros_like(sizes), np.zeros_like(pull)
        return (
            *_reassign(X[rows], centers, drift, labels[rows], slack[rows], growth, own_pull),
            growth,
            own_pull,
        )

    done = False
    while not done:
        blocks = over_rows(reassign, n, 2 * n + distance_work(n_due, *centers.shape))
        moved, n_due, growth, pull = (sum(parts[1:], parts[0]) for parts in zip(*blocks, strict=True))
        sizes += growth
        done = _recenter(X, centers, drift, labels, slack, sizes, pull, progress, moved, max_iter, tol, exact)
    parts = over_rows(lambda begin, end: _objective(X[begin:end], centers, labels[begin:end]), n, X.size)
    return sum(parts), labels, int(progress[_N_ITER]), bool(progress[_SETTLED])


@compiled(inline="always")
def _initial_state(n: int, centers: Floats) -> tuple[Labels, Floats, Floats, Labels, Floats, Labels]:
    labels, sizes, progress = np.full(n, -1), np.zeros(len(centers), np.int64), np.zeros(3, np.int64)
    return labels, np.zeros(n), np.zeros(len(centers)), sizes, np.zeros(centers.shape), progress


@compiled(inline="always")
def _reassign(
    X: Floats, centers: Floats, drift: Floats, labels: Labels, slack: Floats, sizes: Labels, pull: Floats
) -> tuple[int, int]:
    """Relabel the points that have no slack left. Returns how many changed, and how many were looked at.

    The changes are added to ``sizes`` and to ``pull``, which is each cluster's Σ(x − centre).
    """
    n, n_features = X.shape
    due, count = np.empty(n, np.int64), np.uint64(0)
    for row in range(n):
        left = slack[row] - drift[np.uint64(max(labels[row], 0))]
        slack[row], due[count] = left, row
        count += np.uint64(left <= 0)
    n_due, moved = int(np.int64(count)), 0
    block = new_block(n_due, n_features)
    width = block.shape[1]
    nearest, gaps = np.empty(width, np.int64), np.empty(width)
    for begin in range(0, n_due, width):
        size = fill_block(block, X, due[begin:n_due])
        for r in range(0, size, TILE):
            found, least, second = nearest_two(block, r, centers)
            store(nearest, (r,), found)
            store(gaps, (r,), sqrt(second) - sqrt(least))
        for r in range(size):
            j = np.uint64(due[begin + r])
            old, new, slack[j] = labels[j], nearest[r], gaps[r]
            if old == new:
                continue
            labels[j] = new
            moved += 1
            for i, sign in ((new, 1), (old, -1)):
                if i >= 0:
                    sizes[i] += sign
                    for f in range(n_features):
                        pull[i, f] += sign * (X[j, f] - centers[i, f])
    return moved, n_due


@compiled(inline="always")
def _recenter(
    X: Floats,
    centers: Floats,
    drift: Floats,
    labels: Labels,
    slack: Floats,
    sizes: Labels,
    pull: Floats,
    progress: Labels,
    moved: int,
    max_iter: int,
    tol: float,
    exact: bool,
) -> bool:
    """Say that the fit has ended, or move the centres to their means.

    ``drift`` gets the most slack that this costs a point of each cluster.
    """
    n_clusters, n_features = centers.shape
    n_iter, reseeded = progress[_N_ITER], False
    for size in sizes:
        reseeded |= size == 0
    if reseeded:
        distances = np.empty(len(X))
        for j in range(len(X)):
            distances[j], slack[j] = squared_distance(X, j, centers, labels[j]), 0.0
        reseed_empty(labels, distances, sizes)
    progress[_SETTLED] = settled = n_iter > 0 and moved <= tol * len(X) and not reseeded
    if (settled and (progress[_AFRESH] or not exact)) or n_iter == max_iter:
        return True
    # Running means keep the rounding error of an outlier that has passed through, so the last are exact.
    progress[_AFRESH] = afresh = settled or reseeded or n_iter == max_iter - 1
    progress[_N_ITER] += 1
    if afresh:
        cluster_means(X, labels, pull)
    largest = second = 0.0
    for i in range(n_clusters):
        step = 0.0
        for f in range(n_features):
            mean = pull[i, f] if afresh else centers[i, f] + pull[i, f] / sizes[i]
            step += (mean - centers[i, f]) ** 2
            centers[i, f], pull[i, f] = mean, 0.0
        drift[i] = math.sqrt(step)
        largest, second = max(largest, drift[i]), max(second, min(largest, drift[i]))
    for i in range(n_clusters):
        drift[i] += second if drift[i] == largest else largest
    return False


@compiled(inline="always")
def _objective(X: Floats, centers: Floats, labels: Labels) -> float:
    total = 0.0
    for j in range(len(X)):
        total += squared_distance(X, j, centers, labels[j])
    return total
