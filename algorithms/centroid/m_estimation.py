"""k-means with a robust loss: minimise Σρ(distance to the nearest centre / scale)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import alternate, reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import assign_nearest, transposed
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.memberships import TINY
from algorithms.core.noise import cluster_radius
from algorithms.core.seeding import Init, starts
from algorithms.losses import LossLike, as_loss

SCALE_IN_RADII = 0.5  # about one standard deviation of a round Gaussian cluster in three dimensions


@checked
def m_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    loss: LossLike = "bisquare",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """k-means in which each centre is an M-estimate under `loss`.

    The scale is a robust estimate from the data, fixed for all starts so that their objectives compare. The
    fit ends when no centre moves by more than ``tol`` scales. A point whose weight is 0 has the label -1.
    """
    X = as_points(X)
    seeds, estimator = starts(X, n_clusters, init, n_init, rng), as_loss(loss)
    columns, scale = transposed(X), SCALE_IN_RADII * cluster_radius(X, n_clusters)
    labels, residuals, mass = np.empty(len(X), np.int64), np.empty(len(X)), np.empty(n_clusters)

    def step(centers: Floats) -> tuple[Floats, float]:
        _assign(columns, centers, scale, labels, residuals)
        move = _move_centers(columns, labels, estimator.weights(residuals), centers, mass)
        if move == math.inf:
            reseed(X, centers, mass)
        return centers, move / scale

    def objective(centers: Floats) -> float:
        _assign(columns, centers, scale, labels, residuals)
        return float(estimator.rho(residuals).sum())

    centers, n_iter, change = alternate(step, objective, seeds, max_iter, tol)
    value = objective(centers)
    labels[estimator.weights(residuals) == 0] = -1
    return Fit(centers.copy(), labels, objective=value, n_iter=n_iter, converged=change <= tol)


@compiled
def _assign(columns: Floats, centers: Floats, scale: float, labels: Labels, residuals: Floats) -> None:
    assign_nearest(columns, centers, labels, residuals)
    for j in range(len(residuals)):
        residuals[j] = math.sqrt(residuals[j]) * (1 / scale)


@compiled
def _move_centers(columns: Floats, labels: Labels, weights: Floats, centers: Floats, mass: Floats) -> float:
    """Move each centre to its points' weighted mean. Returns the largest move; infinity if one has none."""
    own, largest = np.empty(len(labels)), 0.0
    for i in range(len(centers)):
        total = move = 0.0
        for j in range(len(labels)):
            own[j] = weights[j] * (labels[j] == i)
            total += own[j]
        mass[i] = total
        if total < TINY:
            largest = np.inf
            continue
        for f in range(len(columns)):
            old, offset = centers[i, f], 0.0
            for j in range(len(labels)):
                offset += own[j] * (columns[f, j] - old)
            centers[i, f] = old + offset / total
            move += (centers[i, f] - old) ** 2
        largest = max(largest, move)
    return math.sqrt(largest)
