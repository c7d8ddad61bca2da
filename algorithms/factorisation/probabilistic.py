"""Probabilistic latent semantic analysis (Hofmann, 1999), as NMF under the Kullback-Leibler divergence.

It minimises Σ x log(x/m) − x + m for the model m = WH. The updates are Lee and Seung's (2001): with R = X/WH,
they multiply W by RHᵀ and H by WᵀR, each normalised.
"""

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.elementary import log
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.products import add_products, combine
from algorithms.core.seeding import Init, starts
from algorithms.factorisation.clusters import factorise, require_non_negative
from algorithms.factorisation.momentum import leap, room_for

BACKGROUND = 0.05  # mixed into a start, since a multiplicative update never leaves 0
# A coefficient near 0 would take thousands of steps to grow. It grows as if it had this share of its point's
# total as well (after Lin, 2007).
REVIVAL = 0.1
FLOOR = 1e-60  # keeps the factors away from 0/0 and from slow denormals


@checked
def plsa(
    X: ArrayLike,
    n_clusters: Count,
    *,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-5,
    rng: Rng = None,
) -> Fit:
    """PLSA: minimise the Kullback-Leibler divergence of WH from X over W, H ≥ 0. Needs non-negative data.

    A point's memberships are its topic probabilities, and centres are membership-weighted means. A start ends
    when the objective falls by at most the share ``tol``.
    """
    points = as_points(X)
    require_non_negative(points, "plsa")

    def solve(blocks: Floats, basis: Floats, _: Labels) -> tuple[float, int, bool]:
        blocks[:, points.shape[1] :] += BACKGROUND
        basis += BACKGROUND * basis.mean(axis=0) + FLOOR
        return _descend(blocks, basis, int(max_iter), float(tol))

    return factorise(points, starts(points, n_clusters, init, n_init, rng), solve, norm=1)


@compiled
def _descend(blocks: Floats, basis: Floats, max_iter: int, tol: float) -> tuple[float, int, bool]:
    no_mixture = np.empty((0, 0))
    saved, streak = room_for(blocks, basis, no_mixture), 0
    n_iter, objective = 0, np.inf
    while True:
        _step(blocks, basis, REVIVAL if streak else 0.0)  # a plain step never raises the objective
        trial, mass = _divergence(blocks, basis)
        settled = abs(objective - trial) <= tol * trial + 1e-12 * mass
        streak = streak + 1 if trial <= objective or streak == 0 else 0
        n_iter, objective = n_iter + 1, trial if streak else objective
        if settled or n_iter == max_iter:
            leap(blocks, basis, no_mixture, saved, min(streak, 1), True)
            return objective, n_iter, settled
        leap(blocks, basis, no_mixture, saved, streak, True)


@compiled
def _step(blocks: Floats, basis: Floats, revival: float) -> None:
    (n_clusters, n_features), width = basis.shape, blocks.shape[2]
    loadings, ratios, factor = transposed(basis), np.empty((n_features, width)), np.empty(width)
    gains, usage = np.zeros(basis.shape), np.zeros(n_clusters)
    shares, boost = np.full(n_clusters, revival), np.empty(width)
    for b in range(len(blocks)):
        block = blocks[b]
        combine(shares, block[n_features:], boost)
        _write_ratios(block, loadings, ratios)
        for i in range(n_clusters):
            combine(basis[i], ratios, factor)
            inverse, used = 1 / basis[i].sum(), 0.0
            for j in range(width):
                growth = factor[j] * inverse
                coefficient = max(block[n_features + i, j] * growth + boost[j] * max(growth - 1, 0.0), FLOOR)
                block[n_features + i, j] = coefficient
                used += coefficient
            usage[i] += used
        _write_ratios(block, loadings, ratios)
        for i in range(n_clusters):
            add_products(ratios, block[n_features + i], gains[i])
    for i in range(n_clusters):
        for f in range(n_features):
            basis[i, f] = max(basis[i, f] * gains[i, f] / usage[i], FLOOR)


@compiled
def _write_ratios(block: Floats, loadings: Floats, ratios: Floats) -> None:
    coefficients = block[len(loadings) :]
    for f in range(len(loadings)):
        combine(loadings[f], coefficients, ratios[f])
        for j in range(ratios.shape[1]):
            ratios[f, j] = block[f, j] / ratios[f, j]


@compiled
def _divergence(blocks: Floats, basis: Floats) -> tuple[float, float]:
    """Σ x log(x/m) − x + m for the model m = WH, and Σ x."""
    loadings, model = transposed(basis), np.empty(blocks.shape[2])
    total = mass = 0.0
    for b in range(len(blocks)):
        for f in range(len(loadings)):
            combine(loadings[f], blocks[b, len(loadings) :], model)
            for j in range(len(model)):
                x = blocks[b, f, j]
                total += x * log(max(x, FLOOR) / model[j]) + (model[j] - x)
                mass += x
    return max(total, 0.0), mass
