"""k-means with a robust loss: minimise Σρ(distance to the nearest centre / scale)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import alternate, reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import nearest_two
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.lanes import TILE, sqrt, store
from algorithms.core.memberships import TINY
from algorithms.core.radius import cluster_radius
from algorithms.core.seeding import Init, starts
from algorithms.fuzzy.blocks import add_offsets, blocked, shift_centers
from algorithms.losses import LossLike, as_loss

SCALE_IN_RADII = 2 / 3  # about one standard deviation of a round Gaussian cluster in the plane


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
    fit ends when the centres move by at most ``tol`` scales. A point whose weight is 0 has the label -1.
    """
    X = as_points(X)
    seeds, estimator = starts(X, n_clusters, init, n_init, rng), as_loss(loss)
    blocks, scale = blocked(X, np.ones(len(X))), SCALE_IN_RADII * cluster_radius(X, n_clusters)
    size, mass = len(blocks) * blocks.shape[2], np.empty(n_clusters)
    labels, residuals = np.empty(size, np.int64), np.empty(size)

    def step(centers: Floats) -> tuple[Floats, float]:
        _assign(blocks, centers, scale, labels, residuals)
        weights = estimator.weights(residuals)
        weights[len(X) :] = 0  # the padding
        move = _move_centers(blocks, labels, weights, centers, mass)
        if move == math.inf:
            reseed(X, centers, mass)
        return centers, move / scale

    def objective(centers: Floats) -> float:
        _assign(blocks, centers, scale, labels, residuals)
        return float(estimator.rho(residuals[: len(X)]).sum())

    centers, n_iter, change = alternate(step, objective, seeds, max_iter, tol)
    value = objective(centers)
    labels[estimator.weights(residuals) == 0] = -1
    return Fit(centers.copy(), labels[: len(X)], objective=value, n_iter=n_iter, converged=change <= tol)


@compiled
def _assign(blocks: Floats, centers: Floats, scale: float, labels: Labels, residuals: Floats) -> None:
    width = blocks.shape[2]
    for b in range(len(blocks)):
        block = blocks[b]
        for j in range(0, width, TILE):
            nearest, least, _ = nearest_two(block, j, centers)
            store(labels, (b * width + j,), nearest)
            store(residuals, (b * width + j,), sqrt(least) * (1 / scale))


@compiled
def _move_centers(blocks: Floats, labels: Labels, weights: Floats, centers: Floats, mass: Floats) -> float:
    """Move each centre to its points' weighted mean. Returns the RMS move; infinity if a cluster is empty."""
    width, total = blocks.shape[2], TINY
    shares, offsets = np.empty(width), np.zeros(centers.shape)
    mass[:] = 0.0
    for b in range(len(blocks)):
        block, nearest, own = blocks[b], labels[b * width :], weights[b * width :]
        for i in range(len(centers)):
            gained = 0.0
            for j in range(width):
                weight = own[j]
                shares[j] = share = weight if nearest[j] == i else 0.0
                gained += share
            mass[i] += gained
            total += gained
            add_offsets(block, centers[i], shares, offsets[i])
    return math.sqrt(shift_centers(centers, offsets, mass) / total)
