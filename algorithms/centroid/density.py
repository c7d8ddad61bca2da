"""The maximal density estimator, after Nasraoui and Krishnapuram (1996).

It maximises Σⱼ maxᵢ wᵢⱼ/σᵢᵃ with wᵢⱼ = exp(−dᵢⱼ/2σᵢ²): the weight that a cluster holds, per unit of scale.
With the weights fixed, Jensen's inequality gives a lower bound that is largest at the w-weighted mean and at
σ² = Σwd/(aΣw), so the objective never gets worse.

A Gaussian cluster of variance s² in p features settles at σ² = (p/a − 1)s². So a = 1 would shrink σ to 0 on
a line, and we take a = min(1, p/4).
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, transposed
from algorithms.core.elementary import exp, log
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.labelling import nearest_within
from algorithms.core.racing import race
from algorithms.core.radius import cluster_radius
from algorithms.core.seeding import Init, require_distinct

# In squared cluster radii. Each σ² starts at the first. Below the second, a tight cluster would gain more
# from a second centre than a wide one from its first, and a single point would have infinite density.
FIRST_VARIANCE, LEAST_VARIANCE = 1 / 2, 1 / 3
NOISE_DISTANCE = -2 * math.log(1e-3)  # the d/σ² at which the weight is 0.001


@checked
def maximal_density(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 300,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Maximal density estimator: Gaussian-weighted centres, each with a scale that it finds itself.

    A point belongs to the cluster that gives it the most weight per unit of scale. If that weight is below
    0.001, its label is -1.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A start ends when the density improves by at most this share.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        Its ``objective`` is minus the density.

    Examples
    --------
    >>> X = np.array([0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 500.0])[:, None]
    >>> fit = maximal_density(X, 2, rng=0)
    >>> np.sort(fit.centers[:, 0]).round()
    array([ 2., 22.])
    >>> fit.predict([[500.0]])
    array([-1])
    """
    points = as_points(X)
    require_distinct(points, n_clusters)
    columns, power = transposed(points), min(1.0, points.shape[1] / 4)
    unit = cluster_radius(points, n_clusters) ** 2
    first, floor = FIRST_VARIANCE * unit, LEAST_VARIANCE * unit

    def stages(centers: Floats, limits: Iterable[int]) -> Iterator[Fit]:
        if not isinstance(init, str):  # a given centre may be too far from all points to feel any
            labels = nearest_within(centers, NOISE_DISTANCE * first, points)
            reseed(points, centers, np.bincount(labels[labels >= 0], minlength=n_clusters).astype(float))
        variances, n_iter = np.full(n_clusters, first), 0
        rule = partial(_densest, centers, variances, power)
        for limit in limits:
            density, steps, settled = _climb(
                centers, variances, points, columns, power, floor, limit - n_iter, float(tol)
            )
            n_iter += steps
            yield Fit(centers, objective=-density, n_iter=n_iter, converged=settled, rule=rule)
            if settled:
                return

    fit = race(stages, points, n_clusters, init, n_init, max_iter, rng)
    return replace(fit, labels=fit.predict(points))


def _densest(centers: Floats, variances: Floats, power: float, points: Floats) -> Labels:
    labels, distances = np.empty(len(points), np.int64), np.empty(len(points))
    _assign(transposed(points), centers, variances, power, labels, distances, np.empty(len(points)))
    labels[distances > NOISE_DISTANCE * variances[labels]] = -1
    return labels


@compiled
def _climb(
    centers: Floats,
    variances: Floats,
    X: Floats,
    columns: Floats,
    power: float,
    floor: float,
    max_iter: int,
    tol: float,
) -> tuple[float, int, bool]:
    """Move the centres and variances in place. Returns the density, the steps, and whether they settled."""
    labels, distances, densities = np.empty(len(X), np.int64), np.empty(len(X)), np.empty(len(X))
    n_iter, previous = 0, 0.0
    while True:
        density = _assign(columns, centers, variances, power, labels, distances, densities)
        settled = n_iter > 0 and density - previous <= tol * density
        if settled or n_iter == max_iter:
            return density, n_iter, settled
        _refit(X, labels, distances, densities, power, floor, centers, variances)
        n_iter, previous = n_iter + 1, density


@compiled
def _assign(
    columns: Floats,
    centers: Floats,
    variances: Floats,
    power: float,
    labels: Labels,
    distances: Floats,
    densities: Floats,
) -> float:
    """Write each point's densest cluster, its d and its w/σᵃ there. Returns the total."""
    n = len(labels)
    trial = np.empty(n)
    for j in range(n):
        labels[j], distances[j], densities[j] = 0, np.inf, -np.inf
    for i in range(len(centers)):
        distances_to(columns, centers[i], trial)
        slope, offset = -0.5 / variances[i], -0.5 * power * log(variances[i])
        for j in range(n):
            exponent = slope * trial[j] + offset
            denser = exponent > densities[j]
            labels[j] = i if denser else labels[j]
            distances[j] = trial[j] if denser else distances[j]
            densities[j] = exponent if denser else densities[j]
    total = 0.0
    for j in range(n):
        densities[j] = exp(densities[j])
        total += densities[j]
    return total


@compiled
def _refit(
    X: Floats,
    labels: Labels,
    distances: Floats,
    weights: Floats,
    power: float,
    floor: float,
    centers: Floats,
    variances: Floats,
) -> None:
    n_clusters, n_features = centers.shape
    mass, spread, pull = np.zeros(n_clusters), np.zeros(n_clusters), np.zeros(centers.shape)
    for j in range(len(X)):
        i, weight = labels[j], weights[j]
        if weight > 0:
            mass[i] += weight
            spread[i] += weight * distances[j]
            for f in range(n_features):
                pull[i, f] += weight * (X[j, f] - centers[i, f])
    for i in range(n_clusters):
        if mass[i] > 0:
            variance = spread[i] / mass[i]
            for f in range(n_features):
                step = pull[i, f] / mass[i]
                centers[i, f] += step
                variance -= step * step  # the spread about the new centre
            variances[i] = max(variance / power, floor)
