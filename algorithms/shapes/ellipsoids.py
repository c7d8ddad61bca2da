"""Gustafson-Kessel: d = (x − v)ᵀF⁻¹(x − v), with F the cluster's weighted covariance scaled to det F = 1."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.compiled import compiled
from algorithms.core.distances import transposed
from algorithms.core.eigen import Ratio, bound_each
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.gaussian.ellipsoids import FARTHEST, Ellipsoids, mahalanobis, refit, rounding_distances
from algorithms.gaussian.limits import ShapeLimits, shape_limits
from algorithms.shapes.fitting import Shape, fit_shape

LEAST_VARIANCE = 1e-20  # in squared spreads: a cluster of identical points is round
LONG_RATIO = 10.0  # under a lower bound no cluster is long enough to need starts from subsets


@needs_memory(lambda n, d, k, _: 8.0 * (3 * k * d * d + n * (4 * d + 6 * k)))
@checked
def gustafson_kessel(
    X: ArrayLike,
    n_clusters: Count,
    *,
    ratio: Ratio | Literal["auto"] = "auto",
    fuzzifier: FuzzifierLike = "auto",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into ellipsoids of any orientation and equal volume (Gustafson and Kessel, 1979).

    Parameters
    ----------
    X : (n_points, n_features) array
    n_clusters : int
    ratio : float or "auto"
        The most for the ratio of one cluster's eigenvalues, with each feature divided by its spread within
        clusters. "auto" is (n_points / (n_clusters · n_features))², and at least 1.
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
        ``covariances``, (n_clusters, n_features, n_features), are weighted by g(u) and bounded by ``ratio``.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) * [5, 0.2]
    >>> X[100:, 1] += 3
    >>> np.bincount(gustafson_kessel(X, 2, rng=0).labels)
    array([100, 100])
    """
    points = as_points(X)
    limits, p = shape_limits(points, int(n_clusters), ratio), points.shape[1]
    share = 0.5 if limits.ratio > LONG_RATIO else 0.0
    shape = Shape(
        partial(_refit_on, limits),
        codimension=p,
        minimal=p + 1,
        subset_share=share,
        effort=3,
        settings=(limits.ratio,),
    )
    return fit_shape(shape, points, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def _refit_on(limits: ShapeLimits, columns: Floats, origin: Floats) -> Refit:
    spreads = limits.spreads
    scaled, unit = columns / spreads[:, None], math.exp(2 * np.log(spreads).mean())

    def refit_to(weights: Floats) -> Prototypes:
        ellipsoids = Ellipsoids.at(np.zeros((len(weights), len(columns))))
        distances = np.empty(weights.shape)
        _refit(ellipsoids, scaled, weights, limits.ridge, limits.ratio, unit, distances)
        return Prototypes(
            distances,
            lambda: (origin + spreads * ellipsoids.centers, None),
            measure=lambda: _Measure(ellipsoids, limits, origin, unit),
            covariances=lambda: ellipsoids.covariances() * np.outer(spreads, spreads),
        )

    return refit_to


@dataclass(frozen=True, eq=False)
class _Measure:
    ellipsoids: Ellipsoids
    limits: ShapeLimits
    origin: Floats
    unit: float

    def __call__(self, points: Floats) -> Floats:
        distances = np.empty((len(self.ellipsoids.centers), len(points)))
        scaled = transposed((points - self.origin) / self.limits.spreads)
        _measure(self.ellipsoids, scaled, self.limits.ridge, self.unit, distances)
        return distances


@compiled
def _refit(
    ellipsoids: Ellipsoids,
    columns: Floats,
    weights: Floats,
    ridge: Floats,
    ratio: float,
    unit: float,
    out: Floats,
) -> None:
    masses = np.empty(len(weights))
    for i in range(len(weights)):
        mass = 0.0
        for j in range(weights.shape[1]):
            mass += weights[i, j]
        masses[i] = mass
    refit(ellipsoids, columns, weights, masses, ridge, ratio == 1, np.bool_(True))
    bound_each(ellipsoids.variances, ratio, LEAST_VARIANCE)
    _measure(ellipsoids, columns, ridge, unit, out)


@compiled
def _measure(ellipsoids: Ellipsoids, columns: Floats, ridge: Floats, unit: float, out: Floats) -> None:
    """Write d = unit · (det C)^(1/p) · (D + tr C⁻¹R), with D the Mahalanobis distance under the covariance C.

    The trace is what rounding, with the variances R, adds to D on average.
    """
    mahalanobis(ellipsoids, columns, out)
    p, traces = len(columns), rounding_distances(ellipsoids, ridge)
    for i in range(len(out)):
        log_det, trace = 0.0, traces[i]
        for a in range(p):
            log_det += math.log(ellipsoids.variances[i, a])
        volume = unit * math.exp(log_det / p)
        for j in range(out.shape[1]):
            out[i, j] = min(volume * (out[i, j] + trace), FARTHEST)
