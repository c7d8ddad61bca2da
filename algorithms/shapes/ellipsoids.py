"""Gustafson-Kessel: d = (x − v)ᵀF⁻¹(x − v), with F the cluster's weighted covariance scaled to det F = 1."""

from numpy.typing import ArrayLike

from algorithms.core.checks import Count, NonNegative, Rng, as_points, checked, needs_memory
from algorithms.core.fit import Fit, Floats
from algorithms.core.noise import Delta
from algorithms.core.seeding import Init
from algorithms.fuzzifiers import FuzzifierLike
from algorithms.fuzzy.prototypes import Prototypes, Refit
from algorithms.shapes.fitting import Shape, fit_shape
from algorithms.shapes.moments import moments, squared_projections, typical_variances, whitening


@needs_memory(lambda n, d, k, _: 8.0 * (3 * k * d * d + n * (3 * d + 6 * k)))
@checked
def gustafson_kessel(
    X: ArrayLike,
    n_clusters: Count,
    *,
    fuzzifier: FuzzifierLike = "power",
    delta: Delta | None = None,
    init: Init = "robust",
    n_init: Count = 10,
    max_iter: Count = 1000,
    tol: NonNegative = 1e-8,
    rng: Rng = None,
) -> Fit:
    """Fuzzy clustering into ellipsoids of any orientation and equal volume."""
    X = as_points(X)
    return fit_shape(ellipsoid(X.shape[1]), X, n_clusters, fuzzifier, delta, init, n_init, max_iter, tol, rng)


def ellipsoid(n_features: int) -> Shape:
    return Shape(_refit_on, codimension=n_features, minimal=n_features + 1, subset_share=0.5, effort=3)


def _refit_on(columns: Floats, origin: Floats) -> Refit:
    typical = typical_variances(columns)

    def refit(weights: Floats) -> Prototypes:
        means, covariances = moments(columns, weights)
        distances = squared_projections(columns, means, whitening(covariances, typical))
        return Prototypes(distances, lambda: (origin + means, None))

    return refit
