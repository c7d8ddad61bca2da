"""Adaptive volumes: d = ‖x − v‖²/τˡ, with a size τ for each cluster and the mean of the τ held at 1.

For given weights the best τ is proportional to (Σ weight·‖x − v‖²)^(1/(l + 1)). The ratio of the
sizes is bounded. Otherwise a cluster that shrinks to one point would give its size to the others, which with
many features gains more than finding the clusters does.
"""

import math
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Positive, Rng, as_points, checked
from algorithms.core.compiled import compiled
from algorithms.core.distances import squared_distances
from algorithms.core.eigen import Ratio
from algorithms.core.fit import Fit, Floats
from algorithms.core.memberships import TINY
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Shape, fit_shape
from algorithms.shapes.moments import BLOCK, means_and_masses

LOG_LARGEST_RATIO = 100.0


@checked
def adaptive_volumes(
    X: ArrayLike,
    n_clusters: Count,
    *,
    exponent: Positive | Literal["auto"] = "auto",
    volume_ratio: Ratio = 1000.0,
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into round clusters that each find their own size.

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    exponent : float or "auto"
        The l of d = ‖x − v‖²/τˡ, where τ is a cluster's size. Near 0 this is fuzzy c-means. The larger it
        is, the more the sizes matter. "auto" is 1 up to four features, and 2/(n_features − 2) beyond, where
        τ is then about a volume. With a larger l there, one cluster gains by taking nearly all points.
    volume_ratio : float
        The most by which one cluster's volume, τ^(l·n_features/2), may exceed another's.
    fuzzifier : str, Fuzzifier or callable
        The g of the objective Σ g(u)·d. See `algorithms.fuzzifiers`.
    delta : float, "auto", "mean" or None
        The distance from every point to a noise cluster, if there is one.
    init : "robust", "kmeans++", "random" or (n_clusters, n_features) array
        How the starting centres are drawn, or the centres themselves.
    n_init : int
        The number of starts.
    max_iter : int
        The most steps from one start.
    tol : float
        A start ends when the weights g(u) change by at most this share.
    rng : Generator, int or None

    Returns
    -------
    Fit
        ``predict`` goes by d, so a large cluster reaches farther than a small one.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 1)) * np.repeat([[2], [0.1]], 200, axis=0)
    >>> X[200:] += 10
    >>> fit = adaptive_volumes(X, 2, init=[[0], [10]])
    >>> fit.predict([[6.0], [9.5]])
    array([0, 1])
    """
    X = as_points(X)
    exponent = 2 / max(X.shape[1] - 2, 2) if exponent == "auto" else exponent
    size_ratio = math.exp(min(2 * math.log(volume_ratio) / (exponent * X.shape[1]), LOG_LARGEST_RATIO))
    shape = Shape(partial(_refit_on, float(exponent), size_ratio), codimension=X.shape[1], subset_share=0)
    return fit_shape(shape, X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _refit_on(exponent: float, size_ratio: float, columns: Floats, origin: Floats) -> Refit:
    def refit(weights: Floats) -> Prototypes:
        means, factors, distances = _refit(columns, weights, exponent, size_ratio)
        return Prototypes(
            distances,
            lambda: (origin + means, None),
            measure=lambda: partial(_distances, origin, means, factors),
        )

    return refit


def _distances(origin: Floats, means: Floats, factors: Floats, points: Floats) -> Floats:
    return factors[:, None] * squared_distances(means, points - origin)


@compiled
def _refit(
    columns: Floats, weights: Floats, exponent: float, size_ratio: float
) -> tuple[Floats, Floats, Floats]:
    """The means, each cluster's 1/τˡ, and d."""
    n_clusters, n = weights.shape
    means, _ = means_and_masses(columns, weights)
    distances, sizes = np.empty(weights.shape), np.full(n_clusters, TINY)
    for first in range(0, n, BLOCK):
        for i in range(n_clusters):
            own, weight, cost = distances[i, first : first + BLOCK], weights[i, first:], 0.0
            for f in range(len(columns)):
                x, mean = columns[f, first:], means[i, f]
                for j in range(len(own)):
                    own[j] = (x[j] - mean) ** 2 + (own[j] if f else 0.0)
            for j in range(len(own)):
                cost += weight[j] * own[j]
            sizes[i] += cost
    for i in range(n_clusters):
        sizes[i] **= 1 / (exponent + 1)
    _bound(sizes, exponent, size_ratio)
    total, factors = 0.0, np.empty(n_clusters)
    for size in sizes:
        total += size
    for i in range(n_clusters):
        factor = factors[i] = (total / (n_clusters * sizes[i])) ** exponent
        for j in range(n):
            distances[i, j] *= factor
    return means, factors, distances


@compiled(inline="always")
def _bound(sizes: Floats, exponent: float, ratio: float) -> None:
    """Clip the best sizes to [m, ratio·m], bisecting for the m at which the objective's slope is 0."""
    low, high = math.inf, 0.0
    for size in sizes:
        low, high = min(low, size), max(high, size / ratio)
    if high <= low:
        return
    while high > low * (1 + 1e-13):
        m, slope = math.sqrt(low) * math.sqrt(high), 0.0
        for size in sizes:
            if size < m:
                slope += 1 - (size / m) ** (exponent + 1)
            elif size > ratio * m:
                slope += ratio * (1 - (size / (ratio * m)) ** (exponent + 1))
        low, high = (low, m) if slope > 0 else (m, high)
    for i in range(len(sizes)):
        sizes[i] = min(max(sizes[i], low), ratio * low)
