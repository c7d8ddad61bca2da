"""k-means with a robust loss: minimise Σρ(distance to the nearest centre / scale)."""

import math
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import Descent, Ranked, alternate_centers, descend, reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import nearest_two
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.labelling import nearest_within
from algorithms.core.lanes import TILE, sqrt, store
from algorithms.core.memberships import TINY
from algorithms.core.radius import cluster_radius
from algorithms.core.seeding import Init, require_distinct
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

    It minimises Σρ(e), where e is a point's distance from the nearest centre, in units of two thirds of the
    cluster radius. A point beyond the distance at which the loss's weight falls to 0 gets the label -1.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    loss : {"bisquare", "huber", "welsch", "noise", "least_squares"}, Loss or function
        The ρ of the objective: see `algorithms.losses`.
    init : {"robust", "kmeans++", "random"} or (n_clusters, n_features) array
        How the starts are drawn, or the centres of the only one.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps that a start may take.
    tol : float
        A fit ends when the centres move by at most this many units of e.
    rng : int, numpy.random.Generator or None
        The seed of the starts.

    Returns
    -------
    Fit
        With ``labels`` of shape (n_points,).

    Examples
    --------
    >>> X = np.array([0, 1, 2, 3, 4, 20, 21, 22, 23, 24, 500.0])[:, None]
    >>> fit = m_clustering(X, 2, rng=0)
    >>> np.sort(fit.centers[:, 0]).round()
    array([ 2., 22.])
    >>> fit.predict([[500.0]])
    array([-1])
    """
    X, estimator = as_points(X), as_loss(loss)
    require_distinct(X, n_clusters)
    blocks, scale = blocked(X, np.ones(len(X))), SCALE_IN_RADII * cluster_radius(X, n_clusters)

    def step(centers: Floats) -> tuple[Floats, float]:
        labels, residuals = _assign(blocks, centers, scale)
        weights, mass = estimator.weights(residuals), np.empty(n_clusters)
        weights[len(X) :] = 0  # the padding
        move = _move_centers(blocks, labels, weights, centers, mass)
        if move == math.inf:
            reseed(X, centers, mass)
        return centers, move / scale

    def advance(begun: Descent, max_iter: int, tol: float) -> Ranked:
        descent = descend(step, begun, max_iter, tol)
        residuals = _assign(blocks, descent.state, scale)[1][: len(X)]
        return Ranked(descent.state, float(estimator.rho(residuals).sum()), descent)

    best = alternate_centers(advance, X, n_clusters, init, n_init, max_iter, tol, rng, bounded=True)
    centers, (_, n_iter, change) = best.centers.copy(), best.descent
    rule = partial(nearest_within, centers, (scale * estimator.rejection_point()) ** 2)
    return Fit(centers, rule(X), None, best.objective, n_iter, change <= tol, rule=rule)


@compiled
def _assign(blocks: Floats, centers: Floats, scale: float) -> tuple[Labels, Floats]:
    """Each point's nearest centre, and its distance in scales."""
    width = blocks.shape[2]
    labels, residuals = np.empty(len(blocks) * width, np.int64), np.empty(len(blocks) * width)
    for b in range(len(blocks)):
        block = blocks[b]
        for j in range(0, width, TILE):
            nearest, least, _ = nearest_two(block, j, centers)
            store(labels, (b * width + j,), nearest)
            store(residuals, (b * width + j,), sqrt(least) * (1 / scale))
    return labels, residuals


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
            add_offsets(block, 0, width, centers[i], shares, offsets[i])
    return math.sqrt(shift_centers(centers, offsets, mass) / total)
