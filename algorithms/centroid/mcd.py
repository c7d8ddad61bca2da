"""Clustering by the minimum covariance determinant (after Hardin and Rocke, 2004)."""

import math
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.distances import transposed
from algorithms.core.eigen import Ratio
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.search import relocate
from algorithms.core.seeding import Init, starts
from algorithms.core.threads import in_parallel
from algorithms.gaussian.ellipsoids import Ellipsoids, mahalanobis
from algorithms.gaussian.halves import Halves, Halving
from algorithms.gaussian.limits import shape_limits
from algorithms.gaussian.search import FEW_FEATURES, WORTHWHILE
from algorithms.gaussian.starts import (
    MOVE,
    distinct_partitions,
    round_partitions,
    shaken_partitions,
    small_subsets,
    whitened_partitions,
)

FIRST_STEPS, N_FINALISTS = 3, 5


@needs_memory(
    lambda n, d, k, options: (
        8.0 * (5 * n * d + 2 * k * n + 3 * options.get("n_init", 10) * (k * d * d + 2 * n))
    )
)
@checked
def mcd_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    ratio: Ratio | Literal["auto"] = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 100,
    tol: NonNegative = 1e-3,
    rng: Rng = None,
) -> Fit:
    """MCD clustering: ellipsoidal clusters, each fitted to the half of its points that lies closest.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    ratio : float or "auto"
        The most for the ratio of one cluster's eigenvalues, with each feature divided by its spread within
        clusters. "auto" is (n_points / (2 · n_clusters · n_features))², and at least 1.
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How the starting centres are drawn, or the centres themselves.
    n_init : int
        The number of starts of each kind.
    max_iter : int
        The most steps from one start.
    tol : float
        A start ends when at most this share of the points enters or leaves the fitted halves, or when a
        few points go round in a cycle.
    rng : Generator, int or None

    Returns
    -------
    Fit
        Every point has a label. ``covariances``, (n_clusters, n_features, n_features), are those of the
        halves, enlarged by the factor that makes them right for large Gaussian clusters.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> X[:150] += 20
    >>> bool(np.abs(mcd_clustering(X, 1, rng=0).centers).max() < 0.5)
    True
    """
    points, k, generator = as_points(X), int(n_clusters), np.random.default_rng(rng)
    seeds = starts(points, k, init, n_init, generator)
    halving = Halving(points, k, shape_limits(points, k, ratio, share=0.5), int(max_iter), float(tol))
    if isinstance(init, str):
        best = _search(halving, points, seeds, init, generator)
    else:
        best = halving.descend(round_partitions(points, seeds)[0], halving.max_iter)
    spreads = halving.limits.spreads
    whole = best.ellipsoids._replace(variances=best.factor * best.ellipsoids.variances)
    rule = partial(_likeliest, whole, halving.origin, spreads)
    return Fit(
        best.centers,
        rule(points),
        objective=best.objective,
        n_iter=best.n_iter,
        converged=best.converged,
        covariances=whole.covariances() * np.outer(spreads, spreads),
        rule=rule,
    )


def _search(halving: Halving, X: Floats, seeds: Floats, init: Init, generator: np.random.Generator) -> Halves:
    """A few steps from starts of several kinds, and the rest from the best of them."""
    (n, p), (count, k) = X.shape, seeds.shape[:2]
    work, runs = k * n * p * (p + 20), []

    def best_with(partitions: Labels) -> Halves:
        """The best of all runs so far, with those from these partitions."""
        runs.extend(
            in_parallel(partial(halving.descend, n_steps=FIRST_STEPS), partitions, work * len(partitions))
        )
        return min(runs, key=Halves.rank)

    best = best_with(distinct_partitions(X, seeds))
    if k > 1 and halving.limits.ratio > 1:
        best = best_with(whitened_partitions(X, best.inliers, k, init, count, generator))
    if k == 1 or p <= FEW_FEATURES:
        best = best_with(small_subsets(n, k, p + 1, count if k > 1 else 4 * count, generator))
    earlier = math.inf
    while k > 1 and p <= FEW_FEATURES and best.objective < earlier - WORTHWHILE * n:
        earlier = best.objective
        best = best_with(shaken_partitions(halving.columns, best.halves, k, [MOVE], count, generator))
        best = best_with(whitened_partitions(X, best.halves, k, init, (count + 1) // 2, generator))
    relocate(lambda centers: best_with(round_partitions(X, centers[None])), X, best, init, count, generator)
    finalists = sorted({run.objective: run for run in runs}.values(), key=Halves.rank)[:N_FINALISTS]
    return min(in_parallel(halving.finish, finalists, 4 * work * N_FINALISTS), key=Halves.rank)


def _likeliest(ellipsoids: Ellipsoids, origin: Floats, spreads: Floats, points: Floats) -> Labels:
    distances = np.empty((len(ellipsoids.centers), len(points)))
    mahalanobis(ellipsoids, transposed((points - origin) / spreads), distances)
    return np.asarray((distances.T + np.log(ellipsoids.variances).sum(axis=1)).argmin(axis=1))
