"""Fuzzy c-means and its relatives: minimise Σⱼ contextⱼ Σᵢ g(uᵢⱼ)‖xⱼ − vᵢ‖² with Σᵢuᵢⱼ = 1.

A noise cluster is one more i, at the distance δ from every point. It is the last column of the memberships,
and its label is -1. A fit ends when the centres move by at most ``tol`` times the clusters' RMS radius.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.alternating import alternate, reseed
from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked
from algorithms.core.fit import Fit, Floats
from algorithms.core.memberships import TINY
from algorithms.core.noise import Delta, auto_delta
from algorithms.core.seeding import Init, starts
from algorithms.fuzzifiers import FuzzifierLike, as_fuzzifier
from algorithms.fuzzy.blocks import blocked, evaluate, move_centers
from algorithms.fuzzy.context import Context, context_weights


@checked
def fuzzy_cmeans(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means: each point is shared among the clusters."""
    X = as_points(X)
    seeds = starts(X, n_clusters, init, n_init, rng, bounded=False)
    return _fit(X, seeds, "uniform", fuzzifier, None, max_iter, tol)


@checked
def noise_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta = "auto",
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means with a noise cluster at the distance `delta` from every point.

    "auto" takes δ from a robust estimate of the clusters' radius. "mean" is Davé's rule, which sets δ² to the
    mean squared distance between points and centres at every step, and so follows a far outlier.
    """
    X = as_points(X)
    return _fit(X, starts(X, n_clusters, init, n_init, rng), "uniform", fuzzifier, delta, max_iter, tol)


@checked
def context_clustering(
    X: ArrayLike,
    n_clusters: Count,
    *,
    context: Context = "density",
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy c-means with a weight per point; by default, less where points are sparse.

    ``context`` is an array of weights, a function of X that returns them, "density" or "uniform".
    """
    X = as_points(X)
    return _fit(X, starts(X, n_clusters, init, n_init, rng), context, fuzzifier, delta, max_iter, tol)


def _fit(
    X: Floats,
    seeds: Floats,
    context: Context,
    fuzzifier: FuzzifierLike,
    delta: Delta | None,
    max_iter: int,
    tol: float,
) -> Fit:
    n_clusters, g = seeds.shape[1], as_fuzzifier(fuzzifier, X.shape[1])
    weights = context_weights(X, n_clusters, context)
    blocks, mass = blocked(X, weights), np.empty(n_clusters)
    noise = _noise_rule(X, n_clusters, delta)
    memberships, labels = np.empty((len(X), n_clusters + (delta is not None))), np.empty(len(X), np.int64)

    def step(centers: Floats) -> tuple[Floats, float]:
        change = move_centers(blocks, centers, noise(centers), g.kind, g.parameters, mass)
        if change == math.inf:
            reseed(X[weights > 0], centers, mass)
        return centers, change

    def objective(centers: Floats, n_written: int = 0) -> float:
        partition = memberships[:n_written], labels[:n_written]
        return evaluate(blocks, centers, noise(centers), g.kind, g.parameters, *partition)

    centers, n_iter, change = alternate(step, objective, seeds, max_iter, tol)
    return Fit(centers.copy(), labels, memberships, objective(centers, len(X)), n_iter, change <= tol)


def _noise_rule(X: Floats, n_clusters: int, delta: Delta | None) -> Callable[[Floats], float]:
    """δ² as a function of the centres; 0 for no noise cluster."""
    if delta == "mean":
        mean, variance = X.mean(axis=0), float(X.var(axis=0).sum()) + TINY
        return lambda centers: variance + float(np.vdot(away := centers - mean, away)) / n_clusters
    fixed = float(auto_delta(X, n_clusters) if delta == "auto" else delta or 0) ** 2
    return lambda _: fixed
