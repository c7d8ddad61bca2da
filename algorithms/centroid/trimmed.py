"""Trimmed k-means (Cuesta-Albertos, Gordaliza and Matrán, 1997), by concentration steps."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, Share, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, cluster_means, nearest_centers, transposed
from algorithms.core.fit import Fit, Floats
from algorithms.core.labelling import nearest_within
from algorithms.core.partition import (
    Outcome,
    cluster_sizes,
    keep_closest,
    record_changes,
    reseed_empty,
)
from algorithms.core.racing import race
from algorithms.core.seeding import Init, require_distinct
from algorithms.core.selection import order_statistic


@checked
def trimmed_kmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    trim: Share = 0.2,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 0.0,
    rng: Rng = None,
) -> Fit:
    """Trimmed k-means: k-means on the points that fit best, leaving out the share `trim`.

    The ⌊n(1 − trim)⌋ points closest to a centre are kept. A point that is farther than all of them gets the
    label -1.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    trim : float
        The share of the points to leave out, at least 0 and below 1.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A start ends when at most this share of the points changes label.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        With ``labels`` of shape (n_points,).

    Examples
    --------
    >>> X = np.array([0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 500.0])[:, None]
    >>> fit = trimmed_kmeans(X, 2, trim=0.05, rng=0)
    >>> np.sort(fit.centers[:, 0]).round()
    array([ 2., 22.])
    >>> fit.predict([[500.0]])
    array([-1])
    """
    points = as_points(X)
    require_distinct(points, n_clusters)
    columns, n_kept = transposed(points), count_kept(len(points), trim, n_clusters)

    def stages(centers: Floats, limits: Iterable[int]) -> Iterator[Fit]:
        n_iter = 0
        for limit in limits:
            objective, _, steps, settled = _concentrate(
                centers, points, columns, n_kept, limit - n_iter, float(tol)
            )
            n_iter += steps
            yield Fit(centers, objective=objective, n_iter=n_iter, converged=settled)
            if settled:
                return

    def cost(distances: Floats, nearest: Floats) -> Floats:
        """Trimming a point lets in one as far as the last that is kept. ``nearest`` may be a sample."""
        return np.minimum(distances, order_statistic(nearest, (n_kept * len(nearest) - 1) // len(points)))

    fit = race(stages, points, n_clusters, init, n_init, max_iter, rng, cost=cost)
    labels, distances = nearest_centers(points, fit.centers)
    # The margin keeps the points that are tied with the last, whatever the rounding.
    limit = order_statistic(distances, n_kept - 1) * (1 + 1e-12) if trim else math.inf
    labels[distances > limit] = -1
    return replace(fit, labels=labels, rule=partial(nearest_within, fit.centers, limit))


def count_kept(n: int, trim: float, n_clusters: int) -> int:
    n_kept = math.floor(n * (1 - trim) + 1e-9)  # 90 × (1 − 0.3) falls just short of 63
    if n_kept < n_clusters:
        raise ValueError(f"trim = {trim} keeps {n_kept} of {n} points: too few for {n_clusters} clusters")
    return n_kept


@compiled
def _concentrate(
    centers: Floats, X: Floats, columns: Floats, n_kept: int, max_iter: int, tol: float
) -> Outcome:
    n = len(X)
    labels, previous, distances = np.empty(n, np.int64), np.zeros(n, np.int64), np.empty(n)
    n_iter = 0
    while True:
        assign_nearest(columns, centers, labels, distances)
        keep_closest(labels, distances, n_kept)
        if n_iter < max_iter:
            reseed_empty(labels, distances, cluster_sizes(labels, len(centers)))
        settled = record_changes(labels, previous) <= tol * n and n_iter > 0
        if settled or n_iter == max_iter:
            break
        cluster_means(X, labels, centers)
        n_iter += 1
    objective = 0.0
    for j in range(n):
        objective += distances[j] if labels[j] >= 0 else 0.0
    return objective, labels, n_iter, settled
