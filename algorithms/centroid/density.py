"""The maximal density estimator, after Nasraoui and Krishnapuram (1996).

It maximises Σⱼ maxᵢ wᵢⱼ/σᵢᵃ with wᵢⱼ = exp(−dᵢⱼ/2σᵢ²): the weight that a cluster holds, per unit of scale.
With the weights fixed, Jensen's inequality gives a lower bound that is largest at the w-weighted mean and at
σ² = Σwd/(aΣw), so the objective never gets worse.

A Gaussian cluster of variance s² in p features settles at σ² = (p/a − 1)s². So a = 1 would shrink σ to 0 on
a line, and we take a = min(1, p/4).
"""

import numpy as np
from numpy.typing import ArrayLike

from algorithms.centroid.trimmed import settle
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import distances_to, transposed
from algorithms.core.elementary import exp, log
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.partition import Outcome, best_fit
from algorithms.core.seeding import Init, starts

LEAST_VARIANCE = 0.25  # of the typical squared distance; with no floor, a single point has infinite density
NOISE_WEIGHT = 1e-3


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

    ``objective`` is minus the density. A start ends when that improves by at most the share ``tol``.
    A point whose weight is below 0.001 gets the label -1.
    """
    points = as_points(X)
    centers, columns = starts(points, n_clusters, init, n_init, rng), transposed(points)
    typical = float(settle(centers, points, columns).sum())
    return best_fit(_climb, centers, points, columns, typical, int(max_iter), float(tol))


@compiled
def _climb(centers: Floats, X: Floats, columns: Floats, typical: float, max_iter: int, tol: float) -> Outcome:
    power = min(1.0, X.shape[1] / 4)
    variances = np.full(len(centers), typical)
    labels, distances, densities = np.empty(len(X), np.int64), np.empty(len(X)), np.empty(len(X))
    n_iter, previous = 0, 0.0
    while True:
        density = _assign(columns, centers, variances, power, labels, distances, densities)
        settled = n_iter > 0 and density - previous <= tol * density
        if settled or n_iter == max_iter:
            break
        _refit(X, labels, distances, densities, power, LEAST_VARIANCE * typical, centers, variances)
        n_iter, previous = n_iter + 1, density
    for j in range(len(X)):
        if distances[j] > -2 * log(NOISE_WEIGHT) * variances[labels[j]]:
            labels[j] = -1
    return -density, labels, n_iter, settled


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
