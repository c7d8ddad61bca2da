"""Clustering by the minimum covariance determinant (after Hardin and Rocke, 2004)."""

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
from algorithms.gaussian.search import FEW_FEATURES, FIRST_STEPS, SOME_FEATURES, WORTHWHILE
from algorithms.gaussian.starts import (
    MOVE,
    THIN,
    distinct_partitions,
    round_partitions,
    shaken_partitions,
    small_subsets,
    whitened_partitions,
)

PATIENCE = 2  # rounds in a row that may gain little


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
    """Rounds of starts of several kinds: a few steps from each, and the rest from the best third."""
    (n, p), (count, k) = X.shape, seeds.shape[:2]
    work = k * n * p * (p + 20)

    def best_of(partitions: Labels, *holders: Halves) -> Halves:
        runs = in_parallel(partial(halving.descend, n_steps=FIRST_STEPS), partitions, work * len(partitions))
        finalists = sorted({run.objective: run for run in runs}.values(), key=Halves.rank)[
            : len(runs) // 3 + 2
        ]
        return min(
            [*holders, *in_parallel(halving.finish, finalists, 4 * work * len(finalists))], key=Halves.rank
        )

    best = best_of(distinct_partitions(X, seeds))
    if k == 1:
        return best_of(small_subsets(n, k, p + 1, 4 * count, generator), best)
    if halving.limits.ratio > 1:
        best = best_of(whitened_partitions(X, best.inliers, k, init, count, generator), best)
    if p <= FEW_FEATURES:
        best = best_of(small_subsets(n, k, p + 1, count, generator), best)
    failures = 0
    while p <= SOME_FEATURES and failures < PATIENCE:
        earlier = best.objective
        kinds = [MOVE, MOVE, THIN]
        shaken = shaken_partitions(halving.columns, best.halves, best.ellipsoids, kinds, count, generator)
        best = best_of(shaken, best)
        best = best_of(whitened_partitions(X, best.halves, k, init, (count + 1) // 2, generator), best)
        failures = 0 if best.objective < earlier - WORTHWHILE * n else failures + 1
    moved = relocate(
        lambda centers: best_of(round_partitions(X, centers[None])), X, best, init, count, generator
    )
    return min(best, moved, key=Halves.rank)


def _likeliest(ellipsoids: Ellipsoids, origin: Floats, spreads: Floats, points: Floats) -> Labels:
    distances = np.empty((len(ellipsoids.centers), len(points)))
    mahalanobis(ellipsoids, transposed((points - origin) / spreads), distances)
    return np.asarray((distances.T + np.log(ellipsoids.variances).sum(axis=1)).argmin(axis=1))
