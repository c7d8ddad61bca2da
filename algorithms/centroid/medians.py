"""k spatial medians: assign each point to its nearest centre, take a Weiszfeld step, and repeat."""

import math
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, squared_distance, transposed
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.partition import Outcome, cluster_sizes, reseed_empty
from algorithms.core.racing import race
from algorithms.core.seeding import Init

RANKING_TOL = 1e-3  # the objective is flat near a minimum, so starts can be ranked before they settle


@checked
def spatial_medians(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """k spatial medians: minimise the sum of distances, not squared, to the nearest centre.

    An outlier pulls on its centre no harder than any other point. Its cost still grows with its distance, so
    one that is far enough takes a centre for itself.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How starts are drawn, or the centres of a single start.
    n_init : int
        The number of starts. The lowest objective wins.
    max_iter : int
        The most steps from one start.
    tol : float
        The fit ends when no centre moves by more than this share of a typical distance in its cluster.
    rng : Generator, int or None

    Returns
    -------
    Fit

    Examples
    --------
    >>> spatial_medians([[0.0], [1.0], [2.0], [3.0], [500.0]], 1, rng=0).centers
    array([[2.]])
    """
    points = as_points(X)
    columns = transposed(points)

    def stages(centers: Floats, limits: Iterable[int], tol: float, n_iter: int = 0) -> Iterator[Fit]:
        for limit in limits:
            objective, labels, steps, settled = _descend(centers, points, columns, limit - n_iter, tol)
            n_iter += steps
            yield Fit(centers, labels, objective=objective, n_iter=n_iter, converged=settled)
            if settled:
                return

    rough = partial(stages, tol=max(float(tol), RANKING_TOL))
    best = race(rough, points, n_clusters, init, n_init, max_iter, rng, cost=lambda d, _: np.sqrt(d))
    return (
        best if tol >= RANKING_TOL else next(stages(best.centers, [int(max_iter)], float(tol), best.n_iter))
    )


@compiled
def _descend(centers: Floats, X: Floats, columns: Floats, max_iter: int, tol: float) -> Outcome:
    labels, distances = np.empty(len(X), np.int64), np.empty(len(X))
    n_iter, move = 0, math.inf
    while True:
        assign_nearest(columns, centers, labels, distances)
        if move <= tol or n_iter == max_iter:
            break
        sizes = cluster_sizes(labels, len(centers))
        reseed_empty(labels, distances, sizes)
        move = _weiszfeld_step(X, labels, distances, sizes, centers)
        n_iter += 1
    objective = 0.0
    for j in range(len(X)):
        objective += math.sqrt(distances[j])
    return objective, labels, n_iter, move <= tol


@compiled
def _weiszfeld_step(X: Floats, labels: Labels, distances: Floats, sizes: Labels, centers: Floats) -> float:
    """Move each centre, and return the largest move, in harmonic mean distances of its cluster.

    The plain step goes to the mean with weights w = 1/‖x − v‖, and stalls beside a point. So the nearest
    point a, with its m copies, is treated exactly (after Vardi and Zhang, 2000). With T and W the weighted
    mean and the total weight of the others, the step minimises m‖v − a‖ + ½W‖v − T‖².
    """
    n_clusters, n_features = centers.shape
    anchors, least = np.zeros(n_clusters, np.int64), np.full(n_clusters, np.inf)
    for j in range(len(X)):
        if distances[j] < least[labels[j]]:
            anchors[labels[j]], least[labels[j]] = j, distances[j]
    copies, mass, pull = np.zeros(n_clusters), np.zeros(n_clusters), np.zeros(centers.shape)
    for j in range(len(X)):
        i = labels[j]
        anchor = anchors[i]
        if distances[j] == least[i] and squared_distance(X, j, X, anchor) == 0:
            copies[i] += 1
            continue
        weight = 1 / math.sqrt(max(distances[j], 1e-300))
        mass[i] += weight
        for f in range(n_features):
            pull[i, f] += weight * (X[j, f] - X[anchor, f])  # sums to W(T − a)
    largest = 0.0
    for i in range(n_clusters):
        force, move = 0.0, 0.0
        for f in range(n_features):
            force += pull[i, f] ** 2
        share = (1 - copies[i] / math.sqrt(force)) / mass[i] if force > copies[i] ** 2 else 0.0
        for f in range(n_features):
            center = X[anchors[i], f] + share * pull[i, f]
            move += (center - centers[i, f]) ** 2
            centers[i, f] = center
        if move > 0:
            largest = max(largest, math.sqrt(move) * mass[i] / sizes[i] if mass[i] > 0 else math.inf)
    return largest
