"""Probabilistic latent semantic analysis (Hofmann, 1999), as NMF under the Kullback-Leibler divergence.

It minimises Σ x log(x/m) − x + m for the model m = WH. The updates are Lee and Seung's (2001): with R = X/WH,
they multiply W by RHᵀ and H by WᵀR, each normalised.
"""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import cluster_means, transposed
from algorithms.core.elementary import log
from algorithms.core.fit import Fit, Floats, Labels
from algorithms.core.seeding import Init, starts
from algorithms.core.threads import matmul
from algorithms.factorisation.blocks import (
    add_inner_products,
    from_blocks,
    multiply_block,
    over_blocks,
    to_blocks,
)
from algorithms.factorisation.clusters import (
    NO_ROWS,
    as_fit,
    best_descent,
    coefficients_near_start,
    require_non_negative,
    unit_of,
)
from algorithms.factorisation.momentum import Factors, Outcome, descend
from algorithms.kernel_methods.input_space import nearest_partitions, one_hot
from algorithms.kernels import Linear

BACKGROUND = 0.05  # mixed into a start, since a multiplicative update never leaves 0
# A coefficient near 0 would take thousands of steps to grow. It grows as if it had this share of its point's
# total as well (after Lin, 2007).
REVIVAL = 0.1
FLOOR = 1e-60  # keeps the factors away from 0/0 and from slow denormals
FOLDING_STEPS = 30  # updates of a point's coefficients under fixed topics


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
    """PLSA: minimise the Kullback-Leibler divergence of WH from X over W, H ≥ 0.

    Parameters
    ----------
    X : array of shape (n_points, n_features)
        No value may be negative.
    n_clusters : int
    init, n_init, max_iter, rng
        As in `kmeans`. Each start is a partition by the nearest starting centre.
    tol : float
        A fit ends when two steps in a row lower the objective by at most this share.

    Returns
    -------
    Fit
        A point's memberships are its topic probabilities, and centres are membership-weighted means.
        ``predict`` finds a new point's probabilities with the topics fixed. A row of zeros has the label -1.

    Examples
    --------
    >>> fit = plsa([[1, 0], [9, 1], [0, 2], [1, 8]], 2, init=[[1, 0], [0, 1]])
    >>> fit.predict([[50, 2], [0, 1]])
    array([0, 1])
    """
    points = as_points(X)
    require_non_negative(points, "plsa")
    seeds = starts(points, n_clusters, init, n_init, rng, bounded=False)
    unit, partitions = unit_of(points), nearest_partitions(points, seeds)
    counts = points / unit
    blocks, noise = to_blocks(counts.T), 1e-12 * counts.sum()

    def begin(partition: Labels) -> Factors:
        means = np.empty((n_clusters, counts.shape[1]))
        cluster_means(counts, partition, means)
        W = to_blocks(one_hot(partition, n_clusters) + BACKGROUND) + FLOOR
        return Factors(W, means + BACKGROUND * means.mean(axis=0) + FLOOR, NO_ROWS)

    def solve(factors: Factors, max_iter: int, tol: float) -> Outcome:
        W, H = factors.W, factors.H

        def step(bold: bool) -> float:
            revival = REVIVAL if bold else 0.0
            gains, usage, divergence = over_blocks(_step, blocks, W, H, transposed(H), revival, 1)
            return max(divergence + _update_topics(H, gains, usage), 0.0)

        return descend(step, factors, max_iter, tol, noise, positive=True)

    work = n_clusters * blocks.size
    factors, outcome, start = best_descent(
        begin, solve, None, partitions, np.zeros(len(seeds)), work, max_iter, tol
    )
    terms = partial(_probabilities, factors.H / factors.H.sum(axis=1, keepdims=True), seeds[start])
    outcome = outcome._replace(objective=outcome.objective * unit)
    return as_fit(points, terms, outcome, partitions[start], Linear(), "mean")


def _probabilities(topics: Floats, seeds: Floats, X: Floats) -> Floats:
    """(n_clusters, n): each point's mixture of the topics, whose rows sum to 1.

    It starts from the least χ² distance, which is the divergence to second order, so few updates are needed.
    """
    require_non_negative(X, "plsa")
    totals = X.sum(axis=1)
    shares = X.T / np.where(totals > 0, totals, np.inf)
    weighted = topics / np.maximum(topics.mean(axis=0), 1e-12)
    nearest = coefficients_near_start(weighted @ topics.T, matmul(weighted, shares), X, seeds)
    W = to_blocks(nearest) + 1e-3 / len(topics)
    over_blocks(_fold_in, to_blocks(shares), W, topics)
    return from_blocks(W, len(X))


def _fold_in(X: Floats, W: Floats, H: Floats) -> tuple[()]:
    _step(X, W, H, transposed(H), REVIVAL, FOLDING_STEPS - 5)
    _step(X, W, H, transposed(H), 0.0, 5)
    return ()


@compiled
def _step(
    X: Floats, W: Floats, H: Floats, loadings: Floats, revival: float, n_updates: int
) -> tuple[Floats, Floats, float]:
    """Update W. Returns WᵀR, the sums of W's columns, and Σ x log(x/m) − x + m. ``loadings`` is Hᵀ."""
    gains, usage, divergence = np.zeros(H.shape), np.zeros(len(H)), 0.0
    R = np.empty(X.shape[1:])
    for b in range(len(X)):
        for _ in range(n_updates):
            _update_coefficients(X[b], W[b], H, loadings, R, revival)
        multiply_block(loadings, W[b], R)
        for f in range(len(R)):
            for j in range(X.shape[2]):
                x, model = X[b, f, j], R[f, j]
                R[f, j] = x / model
                divergence += x * log(max(R[f, j], FLOOR)) + (model - x)
        add_inner_products(W[b], R, gains)
        for i in range(len(H)):
            for j in range(X.shape[2]):
                usage[i] += W[b, i, j]
    return gains, usage, divergence


@compiled(inline="always")
def _update_coefficients(
    X: Floats, W: Floats, H: Floats, loadings: Floats, R: Floats, revival: float
) -> None:
    """Wⱼᵢ ← Wⱼᵢ · (RHᵀ)ⱼᵢ / Σ Hᵢ, for one block. R is scratch."""
    boost, gains = np.zeros(W.shape[1]), np.empty(W.shape)
    multiply_block(loadings, W, R)
    for f in range(len(R)):
        for j in range(R.shape[1]):
            R[f, j] = X[f, j] / R[f, j]
    for i in range(len(W)):
        for j in range(len(boost)):
            boost[j] += revival * W[i, j]
    multiply_block(H, R, gains)
    for i in range(len(W)):
        mass = 0.0
        for f in range(len(R)):
            mass += H[i, f]
        for j in range(len(boost)):
            growth = gains[i, j] * (1 / mass)
            W[i, j] = max(W[i, j] * growth + boost[j] * max(growth - 1, 0.0), FLOOR)


@compiled
def _update_topics(H: Floats, gains: Floats, usage: Floats) -> float:
    """H ← H ∘ WᵀR / usage. Returns the change of the divergence's upper bound, which this minimises."""
    change = 0.0
    for i in range(len(H)):
        for f in range(H.shape[1]):
            old = H[i, f]
            H[i, f] = max(old * gains[i, f] / usage[i], FLOOR)
            change += usage[i] * (H[i, f] - old) - old * gains[i, f] * log(H[i, f] / old)
    return change
